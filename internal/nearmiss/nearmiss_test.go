package nearmiss

import "testing"

func TestNearest(t *testing.T) {
	choices := []string{"status", "stats", "id", "tags", "tag"}
	tests := []struct{ name, word, want string }{
		{"another case", "STATUS", "status"},
		{"swapped letters", "tsatus", "status"},
		{"the closest wins", "stat", "stats"},
		{"the first wins a tie", "tagz", "tags"},
		{"three edits", "statusxyz", ""},
		{"over half of a short name", "no", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got, ok := Nearest(tt.word, choices); got != tt.want || ok != (tt.want != "") {
				t.Errorf("got %q, %v; want %q", got, ok, tt.want)
			}
		})
	}
}

func TestWithinOneEdit(t *testing.T) {
	for word, want := range map[string]bool{"MOCKRYX_REPORTS": true, "MOCKRYX_PORT": false, "MOCKRYX_report": false} {
		if _, ok := Within(1, word, []string{"MOCKRYX_REPORT"}); ok != want {
			t.Errorf("%s: got %v, want %v", word, ok, want)
		}
	}
}
