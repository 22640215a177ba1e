//go:build !windows

package prove

import (
	"regexp"
	"testing"
)

func TestExpectMakesAKillOfACrashOnlyByNamingIt(t *testing.T) {
	t.Parallel()
	guard := files{"g.sh": "true\n" + marked("#", "deny", "deny=1\n")}
	const crashes = `grep -q deny=1 g.sh || { echo "FAILED"; echo "g.sh: check: not found"; exit 1; }; sh g.sh`
	for expect, code := range map[string]int{"FAILED": 2, ".+": 2, "not found": 0} {
		t.Run(expect, func(t *testing.T) {
			plan := Plan{Repo: repoWith(t, guard), Files: []string{"g.sh"}, Trial: Command{Test: crashes, Expect: regexp.MustCompile(expect)}}
			proves(t, plan, code, map[int]string{0: "KILLED", 2: "KILLED-ELSEWHERE"}[code], "")
		})
	}
}
