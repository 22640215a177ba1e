//go:build unix

package config

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestWhoMayOwnAKeyFile(t *testing.T) {
	const root, us, other = 0, 1000, 1001
	tests := []struct {
		name  string
		owner int
		mode  fs.FileMode
		want  string
	}{
		{"a mounted secret", root, 0o440, "<nil>"},
		{"root's, for all to read", root, 0o444, "has mode 0444; a file of root's may allow group read at most"},
		{"root's, for its group to write", root, 0o660, "has mode 0660"},
		{"another user's", other, 0o600, "is owned by another user"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := fmt.Sprint(checkAccess(us, tt.owner, tt.mode)); !strings.HasPrefix(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
