package scan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mockryx/config"
	"mockryx/drill/scenario"
)

func TestWritingALockKeepsAllElse(t *testing.T) {
	const own = "name: mine\ndescription: >\n  Folded,\n    and indented.\n\n\nsteps: [{name:   a, http: {path: /}, expect: {status: 200}}]\n"
	const lock = "# Ours.\nname: scan\nscan:\n  guards: [email] # Ask first.\n  accept:\n    # Why.\n" +
		"    - {guard: email, when: {stream: true}, reason: known, until: 2999-01-01} # Ticket 7.\n"
	for name, saved := range map[string]func(string) string{
		"as it is":   func(text string) string { return text },
		"on Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		dir, before := t.TempDir(), []byte(saved(own+"--- # next\n"+lock+"---\n"+strings.Replace(own, "mine", "yours", 1)))
		if err := os.MkdirAll(filepath.Dir(LockPath(dir)), 0o755); err != nil || os.WriteFile(LockPath(dir), before, 0o600) != nil {
			t.Fatal(err)
		}
		next, err := lockIn("scan.yaml", before, nil)
		if err != nil {
			t.Fatal(err)
		}
		next.Guards = append(next.Guards, scenario.Guard{Name: "odd", Hit: "a: b # ${{ c }}\n\"d\" ", Miss: "null"})
		next.Models = []scenario.Routes{{Model: "*odd: [1]", APIs: []string{"chat"}}}
		if err := Write(dir, before[1:], next, config.Settings{}); err == nil || !strings.Contains(err.Error(), "changed during the scan") {
			t.Errorf("%s: a file that has changed gives %v", name, err)
		}
		if err := Write(dir, before, next, config.Settings{}); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		after, _ := os.ReadFile(LockPath(dir))
		for _, kept := range []string{own, own[10:] + "--- # next\n", "# Ours.\n", "# Ask first.\n", "# Why.\n", "# Ticket 7.\n", "name: yours" + own[10:]} {
			if !strings.Contains(string(after), strings.TrimPrefix(saved(kept), "\ufeff")) {
				t.Errorf("%s: %q is lost:\n%s", name, kept, after)
			}
		}
	}
}
