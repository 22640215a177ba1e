package prose

import "testing"

func TestClip(t *testing.T) {
	for s, want := range map[string]string{"abc": "abc", "abcd": "abc…", "abé": "ab?…", "a\xffc": "a?c"} {
		if got := Clip(s, 3, "?"); got != want {
			t.Errorf("%q: got %q, want %q", s, got, want)
		}
	}
}
