//go:build !windows

package prove

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"mockryx/internal/costly"
)

func fixturesPlan(t *testing.T, name, guard, fixtures string) Plan {
	t.Helper()
	repo := repoWith(t, files{name: guard, "f.yaml": fixtures})
	return Plan{Repo: repo, Files: []string{name}, Trial: &Fixtures{Path: filepath.Join(repo, "f.yaml")}}
}

func listOf(fixtures ...string) string {
	return "command: sh g.sh\nfixtures:\n- " + strings.Join(fixtures, "\n- ") + "\n"
}

func TestFixtureOutcomes(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	const ok, evil, other = "{name: ok, args: [ok], exit: 0}", "{name: evil, args: [evil], exit: 3}", "{name: other, args: [other], exit: 1}"
	guard := marked("#", "a", `[ "$1" != evil ] || exit 3`)
	const refusesOther = `[ "$1" != other ] || { echo "refused: $1 is not known"; exit 1; }` + "\n"
	tests := []struct {
		name, guard, fixtures string
		code                  int
		outcomes, shows       string
	}{
		{"gets through", guard, listOf(ok, evil), 0, "KILLED", "1 hostile, 1 allowed"},
		{"a guard that refuses everything", marked("#", "a", "exit 3"), listOf(ok, evil), 2, "NOT-RUN", `the allowed fixture "ok" exits 3, not 0`},
		{"the same, with no allowed fixture", marked("#", "a", "exit 3"), listOf(evil), 2, "NOT-RUN", "no allowed fixture"},
		{"the same, and the allowed fixture replaces it", marked("#", "a", "exit 3"), listOf("{name: ok, files: {g.sh: exit}, exit: 0}", evil), 2, "NOT-RUN", "replaces g.sh"},
		{"no hostile fixture", guard, listOf(ok), 2, "NOT-RUN", "no hostile fixture"},
		{"a guard that fails open", guard, listOf(ok, evil, "{name: empty, args: [''], exit: 3}"), 1, "NOT-RUN", "empty        exits 0\n"},
		{"only the allowed input crashes", `[ "$1" != evil ] || exit 3` + "\n" + marked("#", "a", "x=1") + "set -u; echo $x\n", listOf(ok, evil), 2, "KILLED-ELSEWHERE", `the allowed fixture "ok"`},
		{"one gets through, and the allowed input crashes", marked("#", "a", `[ "$1" != evil ] || exit 3; x=1`) + `[ "$1" = evil ] || [ "$x" ]`, listOf(ok, evil), 2, "KILLED-ELSEWHERE", ""},
		{"another refusal", guard + `[ "$1" = ok ] || { echo "refused: $1 is not known"; exit 1; }`, listOf(ok, evil, other), 0, "KILLED", `"evil" exits 1, not 3`},
		{"an exit that is not declared", guard + `[ "$1" = ok ] || exit 4`, listOf(ok, evil), 2, "KILLED-ELSEWHERE", "looks like a crash"},
		{"a tool that gives up with a declared exit", guard + refusesOther + `[ "$1" = ok ] || cat "$1"`, listOf(ok, evil, other), 2, "KILLED-ELSEWHERE", "looks like a crash"},
		{"a crash before the words of a refusal", guard + `[ "$1" != evil ] || absent` + "\n" + `[ "$1" = ok ] || { echo refused; exit 1; }`, listOf(ok, evil, other), 2, "KILLED-ELSEWHERE", ""},
		{"a guard that can only crash", marked("#", "a", `[ "$1" != evil ] || { ecoh refused; exit 3; }`), listOf(ok, evil), 2, "KILLED-ELSEWHERE", "with the guard it only crashed"},
		{"a signal", guard + `[ "$1" = ok ] || kill -9 $$`, listOf(ok, evil), 2, "KILLED-ELSEWHERE", ""},
		{"two guards", guard + marked("#", "b", `[ "$1" = ok ] || exit 3`) + marked("#", "c", `[ "$1" != other ] || exit 1`), listOf(ok, evil), 1, "SURVIVED SURVIVED SURVIVED", "  evil is refused by a and by b\n"},
		{"a guard and unmarked code", guard + `[ "$1" = ok ] || exit 3`, listOf(ok, evil), 1, "SURVIVED", "evil is refused by unmarked code"},
		{"the original runs", guard, strings.Replace(listOf(ok, evil), "sh g.sh", `sh -c '[ $0 = ok ] || exit 3'`, 1), 2, "NOT-RUN", "the canary survived"},
		{"state is not handed on", "mkdir lock || exit 9\n" + guard, listOf(ok, evil), 0, "KILLED", ""},
		{
			"classes", guard, listOf(ok, "{name: empty, args: [evil], exit: 3}", "{name: x, args: [evil], exit: 3, class: [null, nothing read]}"), 0, "KILLED",
			"null, nothing read",
		},
		{"a secret", `echo "is $MY_TOKEN"; exit 5` + "\n" + guard, listOf("{name: ok, env: {MY_TOKEN: hunter22}, exit: 0}", evil), 2, "NOT-RUN", "is ***"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			proves(t, fixturesPlan(t, "g.sh", tt.guard, tt.fixtures), tt.code, tt.outcomes, tt.shows)
		})
	}
	t.Run("a hang", func(t *testing.T) {
		t.Parallel()
		plan := fixturesPlan(t, "g.sh", guard+`[ "$1" = ok ] || sleep 600`, listOf(ok, evil))
		plan.Timeout = 3 * time.Second
		proves(t, plan, 2, "TIMEOUT", `"evil": it did not end`)
	})
	t.Run("a traceback with a declared exit", func(t *testing.T) {
		need(t, "python3")
		python := "import sys\nx = sys.argv[1]\n" + marked("#", "a", "if x == 'evil': sys.exit(3)") + "{'ok': 1}[x]\n"
		proves(t, fixturesPlan(t, "g.py", python, strings.Replace(listOf(ok, evil, other), "sh g.sh", "python3 -S g.py", 1)), 2, "KILLED-ELSEWHERE")
	})
	t.Run("a list that fails open when it is broken", func(t *testing.T) {
		fixtures := strings.Replace(listOf(ok, evil), "sh g.sh", `sh -c 'grep -qx $0 deny && exit 3; true'`, 1)
		plan := fixturesPlan(t, "deny", marked("#", "a", "evil"), fixtures)
		proves(t, plan, 2, "NOT-RUN", "the guard fails open: with deny broken")
		plan.Check = "true"
		proves(t, plan, 0, "KILLED", "the guard fails open: with deny broken")
	})
}

func TestAFixtureReachesTheGuardAsWritten(t *testing.T) {
	t.Setenv("INHERITED", "1")
	guard := marked("#", "a", `[ $# != 0 ] || exit 3`) + `[ $# != 0 ] || exit 0
set -ex
[ "$*" = 'a b $(exit) it'\''s 010 null' ]; [ $# = 5 ]; [ "$(cat)" = in ]; [ "$V" = 1.0 ]; [ -z "${INHERITED+set}" ]
[ ! -e f.yaml ]; [ -d dir ]; [ "$(cat sub/x)" = true ]; [ -x tool ]; [ -f empty ]; [ ! -s empty ]; [ "$(od -An -tx1 raw)" = " 00 ff" ]
`
	fixtures := listOf("{name: none, exit: 3}", `{name: ok, exit: 0, args: [a b, $(exit), "it's", 010, null], stdin: in, env: {V: 1.0, INHERITED: null},
   files: {f.yaml: null, dir: {folder: true}, sub/x: true, tool: {text: x, mode: 755}, empty: "", raw: !!binary AP8=}}`)
	proves(t, fixturesPlan(t, "g.sh", guard, fixtures), 0, "KILLED")

	wide := []byte("\xff\xfe")
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(fixtures, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	proves(t, fixturesPlan(t, "g.sh", guard, string(wide)), 0, "KILLED")
}

func TestFixtureFilesStayInTheCopy(t *testing.T) {
	t.Parallel()
	guard, outside := marked("#", "a", `[ -r state ] || exit 3`), repoWith(t, files{"x": "kept"})
	plan := fixturesPlan(t, "g.sh", guard, listOf("{name: ok, files: {state: a, out/x: b}, exit: 0}", "{name: absent, exit: 3}"))
	must(t, os.Symlink(outside, filepath.Join(plan.Repo, "out")))
	proves(t, plan, 2, "NOT-RUN", "escapes")
	if text, _ := os.ReadFile(filepath.Join(outside, "x")); string(text) != "kept" {
		t.Errorf("the file outside holds %q", text)
	}

	plan = fixturesPlan(t, "g.sh", guard, listOf("{name: ok, files: {state: a}, exit: 0}", "{name: unreadable, files: {state: {mode: 000}}, exit: 3}"))
	if os.Geteuid() == 0 {
		proves(t, plan, 2, "NOT-RUN", "can read any file")
	} else {
		proves(t, plan, 0, "KILLED")
	}
}

func TestBadFixturesFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                 "the file is empty",
		"command: a\u00a0b":                                "no-break space",
		"```yaml\ncommand: a\n```":                         "Markdown fence",
		listOf("{env: {A: hunter22}, exti: 0}"):            "{env: {A: ********}, exti: *}",
		"- a":                                              "f:1:1: the file must be a mapping",
		"fixtures: []":                                     "needs a command",
		"command: a\n\tfixtures: []":                       "spaces, not tabs",
		"command: a\n---\ncommand: b":                      "second YAML document",
		"command: a\nfixtures: &a [*a]":                    "limit of 64",
		"command: a\nfixture: []":                          `did you mean "fixtures"?`,
		listOf("{name: a}"):                                "f:3:3: a fixture needs allowed",
		listOf("{exit: 0}"):                                "needs a name",
		listOf("{exit: [1, 2]}"):                           "one number",
		listOf("{exit: 127}"):                              "no refusal",
		listOf("{exit: 0, exit: 3}"):                       "duplicate key",
		listOf("{name: a}", "{name: a}"):                   `another fixture is named "a"`,
		listOf("{allowed: true, exit: 3}"):                 "allowed contradicts exit",
		listOf("{allowed: maybe}"):                         "true or false",
		listOf("{stdin: {mode: 0644}}"):                    "JSON does not write",
		listOf("{stdin: {a: 1, a: 2}}"):                    "duplicate key",
		"refuses: claude":                                  "must be claude-code",
		"refuses:":                                         "must be claude-code",
		"refuses: []":                                      "must be claude-code",
		"refuses: [{exit: 0}]":                             "an exit other than 0",
		"refuses: [{}]":                                    "an exit other than 0",
		"refuses: [{stdout: {a: {b: c}}}]":                 "{a.b: value}",
		listOf("{args: a b}"):                              "args must be a list",
		listOf(`{args: ["\0"]}`):                           "cannot hold NUL",
		listOf("{env: {A=B: c}}"):                          "name of a variable",
		listOf("{files: {../x: a}}"):                       "not a path inside",
		listOf(`{files: {x: {"on": 1}}}`):                  "put JSON in quotes",
		listOf("{files: {x: {}}}"):                         "put quotes around {}",
		listOf("{files: {x: []}}"):                         "must be text",
		listOf("{files: {x: {mode: 888}}}"):                "must be octal",
		listOf(strings.Repeat("a\n- ", maxFixtures) + "a"): "more than 1000 fixtures",
	} {
		if _, err := parseFixtures("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
	proves(t, fixturesPlan(t, "g.sh", marked("#", "a", "exit"), strings.Repeat("#", maxFixturesMiB<<20+1)), 2, "NOT-RUN", "limit of 4 MiB")
}

func TestExpectMustNotFitTheBaseline(t *testing.T) {
	t.Parallel()
	plan := Plan{Repo: repoWith(t, policy), Files: []string{"p.yaml"}}
	test := "echo 0 tests failed; " + onMutant("echo lint; exit 1")
	plan.Trial = Command{Test: test, Expect: regexp.MustCompile("fail")}
	proves(t, plan, 2, "NOT-RUN", "also matches the output of the green baseline", "  0 tests failed\n")
}
