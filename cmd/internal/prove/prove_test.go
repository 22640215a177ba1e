//go:build !windows

package prove

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mockryx/internal/costly"
	"mockryx/internal/process"
)

type files = map[string]string

func repoWith(t *testing.T, content files) string {
	t.Helper()
	repo := t.TempDir()
	for name, text := range content {
		path := filepath.Join(repo, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o700))
	}
	return repo
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

func marked(comment, label, code string) string {
	return comment + " FAIL-CLOSED " + label + "\n" + code + "\n" + comment + " END-FAIL-CLOSED\n"
}

// proves runs a plan, and checks the exit code, each mutant's outcome, and that the printed proof holds each text.
func proves(t *testing.T, plan Plan, code int, outcomes string, texts ...string) *Proof {
	t.Helper()
	proof := Run(t.Context(), plan)
	var printed strings.Builder
	must(t, proof.Print(&printed))
	var got []string
	for _, m := range proof.Mutants {
		got = append(got, string(m.Outcome))
	}
	if proof.ExitCode != code || strings.Join(got, " ") != outcomes {
		t.Fatalf("got exit %d with %v, want %d with %s:\n%s", proof.ExitCode, got, code, outcomes, &printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed.String(), text) {
			t.Errorf("the proof lacks %q:\n%s", text, &printed)
		}
	}
	return proof
}

// The specimens hold every outcome of a test command, and stale Python bytecode.
func TestSpecimens(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	repo := repoWith(t, specimenFiles)
	for _, s := range specimens(repo) {
		t.Run(s.name, func(t *testing.T) {
			need(t, s.needs)
			must(t, s.run(t.Context(), repo))
		})
	}
}

var policy = files{"p.yaml": "open: true\n" + marked("#", "deny", "deny: true")}

// onMutant is a test of policy that runs a command only when the guard is gone.
func onMutant(command string) string {
	return "grep -q open p.yaml || exit 1; grep -q deny: p.yaml || { echo not ok; " + command + "; }"
}

// asserting makes a silent test fail as a test runner does.
func asserting(test string) Command {
	return Command{Test: "{ " + test + "; } || { code=$?; echo not ok; exit $code; }"}
}

func TestCommandOutcomes(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name, test, expect, check string
		code                      int
		outcome, shows            string
	}{
		{name: "killed", test: onMutant("exit 1"), outcome: "KILLED", shows: "1/1 killed"},
		{name: "killed as expected", test: onMutant("echo let in >&2; exit 1"), expect: "let in", outcome: "KILLED"},
		{name: "survived", test: onMutant("true"), code: 1, outcome: "SURVIVED", shows: "survivor  deny at p.yaml:2\nNOT PROVEN\n"},
		{name: "signal", test: onMutant("kill -9 $$"), code: 2, outcome: "KILLED-ELSEWHERE", shows: "signal: killed"},
		{name: "signal in a child", test: onMutant("sh -c 'kill -9 $$'; exit $?"), code: 2, outcome: "KILLED-ELSEWHERE"},
		{name: "not found", test: onMutant("./absent"), expect: ".", code: 2, outcome: "KILLED-ELSEWHERE", shows: "127"},
		{name: "not executable", test: onMutant("/"), code: 2, outcome: "KILLED-ELSEWHERE"},
		{name: "own timeout", test: onMutant("exit 124"), code: 2, outcome: "TIMEOUT"},
		{name: "another failure on the replay", test: onMutant("mkdir $STATE/once && exit 1; exit 3"), code: 2, outcome: "FLAKY"},
		{name: "red for good", test: "test ! -d $STATE/lock || { echo not ok; exit 1; }; " + onMutant("mkdir $STATE/lock; exit 1"), code: 2, outcome: "KILLED", shows: "red after the mutants"},
		{name: "fails --check", test: onMutant("exit 1"), check: "grep deny: {file}", code: 2, outcome: "INVALID", shows: "fails --check"},
		{name: "original fails --check", test: onMutant("exit 1"), check: "false", code: 2, outcome: "NOT-RUN", shows: "baseline is red"},
		{name: "--check cannot kill the canary", test: "true", check: "grep open {root}/p.yaml", code: 2, outcome: "NOT-RUN", shows: "canary survived"},
		{name: "canary times out", test: "grep -q open p.yaml || exit 124", code: 2, outcome: "NOT-RUN", shows: "did not go red"},
		{name: "original changed", test: "echo >>$STATE/p.yaml; " + onMutant("exit 1"), code: 2, outcome: "KILLED", shows: "p.yaml CHANGED"},
		{name: "original changed, with a survivor", test: "echo >>$STATE/p.yaml; " + onMutant("true"), code: 2, outcome: "SURVIVED"},
		{name: "output stays text", test: `printf 'a\033[2Jb s3cret-key nats://u:pw@h'; false`, code: 2, outcome: "NOT-RUN", shows: `a\x1b[2Jb *** nats://***@h`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			repo := repoWith(t, policy)
			trial := Command{Test: "STATE=" + process.Quote(repo) + "; " + tt.test}
			if tt.expect != "" {
				trial.Expect = regexp.MustCompile(tt.expect)
			}
			plan := Plan{Repo: repo, Files: []string{"p.yaml"}, Check: tt.check, Trial: trial, Secrets: []string{"s3cret-key"}}
			proves(t, plan, tt.code, tt.outcome, tt.shows)
		})
	}
}

func TestAKillNeedsASyntaxCheckOrExpect(t *testing.T) {
	t.Parallel()
	const test = "grep -q deny p.* || { echo not ok: let in; exit 1; }"
	plan := Plan{Repo: repoWith(t, files{"p.conf": marked("#", "a", "deny")}), Files: []string{"p.conf"}, Trial: Command{Test: test}}
	proves(t, plan, 2, "NOT-RUN", "pass --check COMMAND or --expect REGEX")
	plan.Trial = Command{Test: test, Expect: regexp.MustCompile("let in")}
	proves(t, plan, 0, "KILLED")

	plan = Plan{Repo: repoWith(t, files{"p.json": `{"deny": 1}`}), Files: []string{"p.json"}, Trial: Command{Test: test}}
	plan.Subs = []Sub{{`"deny": 1`, ""}, {`"deny"`, ""}}
	proves(t, plan, 2, "KILLED INVALID")
}

func TestAMarkerIsPassedOverOnlyInARealString(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	need(t, "node")
	plan := func(around string) Plan {
		text := marked("//", "a", "a = 'deny'") + around + marked("//", "b", "b = 1") + around
		return Plan{Repo: repoWith(t, files{"g.js": text}), Files: []string{"g.js"}, Trial: asserting("grep -q deny g.js && ! grep -q canary g.js")}
	}
	proves(t, plan("`\n"), 0, "KILLED")
	proves(t, plan("if (a) /`/.test(a)\n"), 2, "NOT-RUN", "g.js:5: cannot tell whether this marker is inside a string")
}

func TestLanguages(t *testing.T) {
	t.Parallel()
	tests := []struct{ name, needs, file, text, test, outcomes string }{
		{
			"YAML", "sh", "g.yaml", marked("#", "a", "a: 1") + marked("#", "anchor", "b: &b 1") + "c: *b\n",
			"grep -q a: g.yaml && grep -q b: g.yaml", "KILLED INVALID",
		},
		{
			"TOML", "sh", "g.toml", marked("#", "a", "a = 1") + "b = 1\n" + marked("#", "table", "[t]") + "b = 2\n",
			"grep -q 'a =' g.toml && grep -qF '[t]' g.toml", "KILLED INVALID",
		},
		{
			"shell", "sh", "g", "#!/bin/sh\nif [ $1 = a ]; then\n" + marked("#", "body", "exit 1") + "fi\ncase $1 in\n" + marked("#", "arm", "b) exit 1;;") + "esac\n",
			"./g ok && ! ./g a && ! ./g b", "KILLED KILLED",
		},
		{
			"Python", "python3", "g.py",
			"def ok(x):\n  if x == 'a':\n" + marked("#", "body", "    return False") + marked("#", "clause", "  elif x == 'b':\n    return False") +
				"  else:\n" + marked("#", "name", "    y = 1") + "    return y\n  return True\n",
			`python3 -S -c "from g import ok; assert ok('') and not ok('a') and not ok('b')"`, "KILLED KILLED KILLED-ELSEWHERE",
		},
		{
			"Python that stumbles", "python3", "g.py",
			"def ok(x):\n" + marked("#", "empty", "  if not x: return False") + "  return x[0] != '-'\n",
			`python3 -S -c "from g import ok; assert ok('a') and not ok('')"`, "KILLED-ELSEWHERE",
		},
		{
			"Python that stumbles and lets through", "python3", "g.py",
			"import unittest\ndef ok(x):\n" + marked("#", "short", "  if len(x) < 2: return False") + "  return x[0] != '-'\nclass T(unittest.TestCase):\n" +
				"  def test_empty(self): assert not ok('')\n  def test_short(self): assert not ok('a')\n",
			`python3 -S -m unittest g`, "KILLED",
		},
		{
			"JavaScript that stumbles", "node", "g.js",
			"exports.ok = x => {\n" + marked("//", "null", "if (!x) return false") + "return x.length > 0 }\n",
			`node -e "const {ok} = require('./g'); assert(ok('a') && !ok(null))"`, "KILLED-ELSEWHERE",
		},
		{
			"JavaScript", "node", "g.js",
			"exports.ok = x => {\nif (x == 'a')\n" + marked("//", "body", "return false") + "switch (x) {\n" + marked("//", "clause", "case 'b': return false") +
				"}\nreturn true\n" + marked("//", "brace", "}"),
			`node -e "const {ok} = require('./g'); assert(ok('') && !ok('a') && !ok('b'))"`, "KILLED KILLED INVALID",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if tt.needs == "node" { // it is slow to start
				costly.Skip(t)
			}
			t.Parallel()
			need(t, tt.needs)
			code := 0
			if !strings.HasSuffix(tt.outcomes, "KILLED") {
				code = 2
			}
			proves(t, Plan{Repo: repoWith(t, files{tt.file: tt.text}), Files: []string{tt.file}, Trial: asserting(tt.test)}, code, tt.outcomes)
		})
	}
}

// A no-op that is no statement where it stands would break harmless input, and pass for a kill.
func TestAGuardThatIsPartOfAStatement(t *testing.T) {
	t.Parallel()
	const redact, harmless = "sed s/key/x/", `test "$(echo a:b | sh g.sh)" = a:b`
	tests := []struct{ name, needs, file, text, test string }{
		{"a stage of a pipeline", "sh", "g.sh", "cat |\n" + marked("#", "a", redact+" | # next") + "cat\n", harmless},
		{"its last stage", "sh", "g.sh", "cat |\n" + marked("#", "a", redact), harmless},
		{"after a pipe that is quoted", "sh", "g.sh", "while read -r x; do\nx=$(echo $x | sed 's|#.*||')\n" + marked("#", "a", "[ $x = key ] && exit 1") + "read -r y; echo $x$y; done\n", `test "$(printf 'a\nb\n' | sh g.sh)" = ab`},
		{"a line of a here-document", "sh", "g.sh", "grep -vFf /dev/fd/3 3<<END\n" + marked("#", "a", "key") + "END\n", harmless},
		{"an item of an array", "bash", "g.sh", "w=(-e x\n" + marked("#", "a", "-ekey") + ")\ngrep -v \"${w[@]}\"\n", strings.Replace(harmless, "| sh", "| bash", 1)},
		{"a term of a sum", "node", "g.js", "exports.wrap = x => {\nreturn '<'\n" + marked("//", "a", "+ '!'") + "+ x }\n", `node -e "assert(require('./g').wrap('a').includes('a'))"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			need(t, tt.needs)
			proves(t, Plan{Repo: repoWith(t, files{tt.file: tt.text}), Files: []string{tt.file}, Trial: Command{Test: tt.test}}, 1, "SURVIVED")
		})
	}
}

func TestGo(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	need(t, "go")
	guards := "package main\n\nimport \"unicode/utf8\"\n\nfunc ok(x string) bool {\nswitch x {\n" +
		marked("//", "clause", `case "a": return false`) + marked("//", "bounds", `case "": return false`) + "}\n" +
		marked("//", "import", `if !utf8.ValidString(x) { return false }`) + marked("//", "return", "return x[0] != '-'") + "}\n"
	repo := repoWith(t, files{
		"go.mod": "module g\n", "g.go": guards,
		"main.go": "package main\n\nimport \"syscall\"\n\nfunc main() { if !ok(\"z\") || ok(\"a\") || ok(\"\") { syscall.Exit(1) } }\n",
	})
	// The compiler's words are hidden, so that the verdict cannot rest on them.
	trial := asserting("go build -o g . 2>/dev/null && { ./g || false; }")
	proves(t, Plan{Repo: repo, Files: []string{"g.go"}, Trial: trial}, 2, "KILLED KILLED-ELSEWHERE INVALID INVALID", "imported and not used", "missing return")
}

func TestGoFileThatOnlyTheTestCompiles(t *testing.T) {
	t.Parallel()
	need(t, "go")
	text := "//go:build special\n\npackage g\n\nfunc F() int {\n" + marked("//", "return", "return 1") + "}\n"
	repo := repoWith(t, files{"go.mod": "module g\n", "doc.go": "package g\n\nvar doc int\n", "g.go": text + "\nvar _ = doc\n"})
	plan := Plan{Repo: repo, Files: []string{"g.go"}}
	plan.Trial = Command{Test: "go build -tags special ."}
	proves(t, plan, 2, "NOT-RUN", "nothing here can check the syntax of g.go")
	plan.Trial = Command{Test: "go build -tags special .", Expect: regexp.MustCompile(".")}
	proves(t, plan, 2, "INVALID")
}

func TestEachFileHasACanary(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, files{"p.yaml": policy["p.yaml"], "unread.yaml": marked("#", "other", "a: 1")})
	plan := Plan{Repo: repo, Files: []string{"p.yaml", "unread.yaml"}, Trial: Command{Test: onMutant("exit 1")}}
	proves(t, plan, 2, "NOT-RUN NOT-RUN", "green with unread.yaml broken")
}

func TestASurvivorIsAGapWhateverElseWentWrong(t *testing.T) {
	t.Parallel()
	plan := Plan{Repo: repoWith(t, policy), Files: []string{"p.yaml"}, Subs: []Sub{{"open: true", "open: ["}}, Trial: Command{Test: onMutant("true")}}
	proves(t, plan, 1, "SURVIVED INVALID")
}

func TestEachRunHasAFreshCopy(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, files{"p.yaml": policy["p.yaml"], "a/__pycache__/x": "", ".git/HEAD": "", "a/big.log": "", "b/c/d": "", "b/kept": ""})
	roots := filepath.Join(t.TempDir(), "roots")
	test := `set -e; echo {root} >>` + process.Quote(roots) + `; test "$PYTHONDONTWRITEBYTECODE" = 1; rmdir "$PYTHONPYCACHEPREFIX"
		test "$(find . ! -type d | sort | xargs)" = "./b/kept ./p.yaml"; mkdir locked; touch locked/left; chmod 500 locked; ` + onMutant("exit 1")
	proves(t, Plan{Repo: repo, Files: []string{"p.yaml"}, Ignore: []string{"*.log", "b/c/"}, Trial: Command{Test: test}}, 0, "KILLED")

	text, err := os.ReadFile(roots)
	must(t, err)
	distinct := map[string]bool{}
	for root := range strings.FieldsSeq(string(text)) {
		distinct[root] = true
		if _, err := os.Stat(filepath.Join(root, "..", "..", "..")); err == nil {
			t.Errorf("the folder above %s is left", root)
		}
	}
	if len(distinct) != 5 {
		t.Errorf("got %d copies, want 5: baseline, canary, mutant, replay, baseline", len(distinct))
	}
	proves(t, Plan{Repo: repo, Files: []string{"p.yaml"}, Ignore: []string{"*.yaml"}, Trial: Command{Test: test}}, 2, "NOT-RUN", "left out of the copy")
}

func TestSymlinks(t *testing.T) {
	t.Parallel()
	outside, repo := repoWith(t, policy), repoWith(t, files{"real/p.yaml": policy["p.yaml"], "log": ""})
	for link, target := range map[string]string{
		"p.yaml": filepath.Join(repo, "real/p.yaml"), "to-log": "../" + filepath.Base(repo) + "/log", "dangling": filepath.Join(repo, "new"),
		"out": "../" + filepath.Base(outside), "out.yaml": filepath.Join(outside, "p.yaml"),
	} {
		must(t, os.Symlink(target, filepath.Join(repo, link)))
	}
	trial := Command{Test: "echo x >to-log && echo x >dangling && test -f out/p.yaml || exit 1; " + onMutant("exit 1")}
	proves(t, Plan{Repo: repo, Files: []string{"p.yaml"}, Trial: trial}, 0, "KILLED")
	for _, name := range []string{"out.yaml", "out/p.yaml", filepath.Join(outside, "p.yaml")} {
		proves(t, Plan{Repo: repo, Files: []string{name}, Trial: trial}, 2, "", "outside --repo")
	}

	got := files{}
	for name, path := range map[string]string{"log": repo + "/log", "new": repo + "/new", "real": repo + "/p.yaml", "outside": outside + "/p.yaml"} {
		if text, err := os.ReadFile(path); err == nil {
			got[name] = string(text)
		}
	}
	if diff := cmp.Diff(files{"log": "", "real": policy["p.yaml"], "outside": policy["p.yaml"]}, got); diff != "" {
		t.Error(diff)
	}
}
