package scenario

import (
	"os"
	"testing"
)

func TestPathsCoverWhatALoadWouldRead(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("drills/sub", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("drills/b.yaml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("drills", "link"); err != nil {
		t.Skip(err)
	}
	for _, tt := range []struct {
		path, file string
		want       bool
	}{
		{"drills", "drills/deleted.yaml", true},
		{"./drills/", "drills/deleted.json", true},
		{"link", "drills/deleted.yaml", true},
		{"drills", "drills/sub/a.yaml", false},
		{"drills", "drills/.hidden.yaml", false},
		{"drills", "drills/a.txt", false},
		{"drills", "drills2/a.yaml", false},
		{"drills", "", false},
		{"drills/...", "drills/deleted/too/a.yaml", true},
		{"drills/...", "drills/.git/a.yaml", false},
		{"drills/sub/...", "drills/a.yaml", false},
		{"...", "drills/a.yaml", true},
		{"drills/a.yaml", "./drills/a.yaml", true},
		{"drills/a.yaml", "drills/deleted.yaml", true},
		{"drills/a.yaml", "drills/b.yaml", false},
		{"drills/a.yaml", "drills/sub/deleted.yaml", false},
	} {
		if got := (Paths{tt.path}).Cover(tt.file); got != tt.want {
			t.Errorf("%s covers %s: %v, want %v", tt.path, tt.file, got, tt.want)
		}
	}
}
