package decode

import "testing"

func TestText(t *testing.T) {
	tests := []struct{ name, raw, want string }{
		{"empty", "", ""},
		{"UTF-8 with a mark", Mark + "é", "é"},
		{"little-endian", "\xff\xfea\x00", "a"},
		{"big-endian", "\xfe\xff\x00a", "a"},
		{"half a unit", "\xff\xfea\x00b", "a\ufffd"},
		{"half a surrogate pair", "\xff\xfea\x00\x00\xd8", "a\ufffd"},
		{"no mark, so no guess", "a\x00\xe9\x00", "a\x00\xe9\x00"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := string(Text([]byte(tt.raw))); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
