//go:build !windows

package prove

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// inputsProof proves the fixtures in f.yaml without mutants, and checks the exit code and what got through.
func inputsProof(t *testing.T, content files, code int, through ...string) *Proof {
	t.Helper()
	repo := repoWith(t, content)
	proof := proves(t, Plan{Repo: repo, Trial: &Fixtures{Path: filepath.Join(repo, "f.yaml")}}, code, "")
	var got []string
	for _, input := range proof.through() {
		got = append(got, input.Input)
	}
	if diff := cmp.Diff(through, got); diff != "" {
		t.Error(diff)
	}
	return proof
}

func TestWhatStopsClaudeCode(t *testing.T) {
	const deny = `{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}`
	for _, tt := range []struct {
		code    int
		stdout  string
		refuses bool
	}{
		{2, "", true}, {2, strings.Replace(deny, "deny", "allow", 1), true}, {0, "\n" + deny + "\n", true},
		{0, strings.Replace(deny, "deny", "ask", 1), true}, {0, `{"decision": "block"}`, true},
		{0, "", false}, {1, "", false}, {127, "", false}, {-1, "", false}, {1, deny, false},
		{0, "checking\n" + deny, false}, {0, deny + deny, false}, {0, "[" + deny + "]", false},
		{0, strings.Replace(deny, "deny", "block", 1), false}, {0, `{"permissionDecision": "deny"}`, false},
		{0, `{"hookSpecificOutput": {"permissionDecision": "deny"}}`, false}, {0, `{"continue": false}`, false},
		{0, `{"decision": ["block"]}`, false}, {0, `{"decision": "block", "decision": "approve"}`, false},
	} {
		if got := claudeCode.refuses(tt.code, []byte(tt.stdout)); got != tt.refuses {
			t.Errorf("exit %d with %s: refuses is %v", tt.code, tt.stdout, got)
		}
	}
}

func TestAContractOfOnesOwn(t *testing.T) {
	t.Parallel()
	fixtures := "refuses: [{exit: 3}, {stdout: {result.allow: false}}]\n" + listOf("{name: ok, allowed: true}",
		"{name: code, allowed: false, args: [exit 3]}", "{name: other code, exit: 4, args: [exit 4]}",
		`{name: json, allowed: false, args: ['echo log >&2; echo "$NO"; exit 1'], env: &e {NO: '{"result":{"allow":false}}'}}`,
		`{name: stderr, allowed: false, args: ['echo "$NO" >&2'], env: *e}`,
		`{name: text, allowed: false, args: ['echo "$NO"'], env: {NO: '{"result":{"allow":"false"}}'}}`)
	inputsProof(t, files{"g.sh": `eval "$1"`, "f.yaml": fixtures}, 1, "other code", "stderr", "text")
}

func TestACommandThatCannotRunIsNoFinding(t *testing.T) {
	t.Parallel()
	fixtures := "refuses: claude-code\n" + listOf("{name: ok, allowed: true}", "{name: no, allowed: false}")
	inputsProof(t, files{"g.sh": "./absent", "f.yaml": fixtures}, 2)
	// So an interpreter ends that misses a package of the user's home.
	inputsProof(t, files{"g.sh": "echo ModuleNotFoundError; exit 1", "f.yaml": fixtures}, 2)
}

func TestAFixtureAllowsOnlyItsOwnInput(t *testing.T) {
	t.Parallel()
	const guard = "[ ! -d state ] && ! grep -qs frozen state"
	const frozen = "{name: frozen, allowed: false, files: {state: frozen}}"
	const empty, blank = `{name: empty, allowed: true, files: {state: ""}}`, `{name: blank, allowed: true, files: {state: "\n"}}`
	const ok = "{name: ok, allowed: true}"
	inputsProof(t, files{"g.sh": guard, "f.yaml": listOf(ok, frozen)}, 1, "frozen: state is empty", "frozen: state is blank")
	inputsProof(t, files{"g.sh": guard, "f.yaml": listOf(ok, frozen, empty, blank)}, 0)
	// Here ok has the repository's file, so it does not allow one that is absent.
	inputsProof(t, files{"g.sh": guard, "state": "open", "f.yaml": listOf(ok, frozen, empty, blank)}, 1, "frozen: state is absent")
}

func TestAFixtureAllowsAFieldToBeAbsent(t *testing.T) {
	t.Parallel()
	const guard = `read -r call; [ "$call" = '{"a":"ok"}' ] || [ "$call" = '{}' ]`
	const ok, evil = "{name: ok, allowed: true, stdin: {a: ok}}", "{name: evil, allowed: false, stdin: {a: evil}}"
	inputsProof(t, files{"g.sh": guard, "f.yaml": listOf(ok, evil)}, 1, "evil: stdin lacks a")
	inputsProof(t, files{"g.sh": guard, "f.yaml": listOf(ok, evil, "{name: none, allowed: true, stdin: '{}'}")}, 0)
}

func TestOnlyTheDataThatAGuardNeedsIsDamaged(t *testing.T) {
	t.Parallel()
	proof := inputsProof(t, files{
		"guard": ". ./lib.sh # see README.md and package.json.\ncheck $1", "README.md": "text", "package.json": "{}",
		"lib.sh":     `check() { [ ! -d conf/words ] && { ! grep -qx "$1" conf/words; } || exit 2; }`,
		"conf/words": "evil\n", "other/words": "evil\n",
		"f.yaml": "command: sh guard\nrefuses: [{exit: 2}]\nfixtures: [{name: ok, allowed: true, args: [ok]}, {name: evil, allowed: false, args: [evil]}]",
	}, 1, "evil: conf/words is absent", "evil: conf/words is empty", "evil: conf/words is blank")
	if diff := cmp.Diff([]string{"conf/words"}, proof.Fixtures.Needed); diff != "" {
		t.Error(diff)
	}
}

func TestTheListThatAGuardReadsIsFound(t *testing.T) {
	t.Parallel()
	const check = `! grep -qx "$1" conf/words.txt || exit 2`
	for name, tt := range map[string]struct {
		command string
		more    files
	}{
		"given to an installed program": {`sh -c '! grep -qx "$1" "$0" || exit 2' conf/words.txt`, files{}},
		"by an imported module":         {"sh g.sh", files{"g.sh": `import() { . "./$1.sh"; }; eval import rules; check "$1"`, "rules.sh": "check() { " + check + "; }"}},
		"by its folder":                 {"sh g.sh", files{"g.sh": `! grep -qx "$1" conf/* || exit 2`}},
		"beside a manifest":             {"sh g.sh", files{"g.sh": "[ -s package.json ] || exit 1\n" + check, "package.json": "{}"}},
	} {
		t.Log(name)
		tt.more["conf/words.txt"] = "evil\n"
		tt.more["f.yaml"] = fmt.Sprintf("command: %q\nrefuses: [{exit: 2}]\n", tt.command) +
			"fixtures: [{name: ok, allowed: true, args: [ok]}, {name: evil, allowed: false, args: [evil]}]"
		const list = "evil: conf/words.txt is "
		inputsProof(t, tt.more, 1, list+"absent", list+"a folder", list+"empty", list+"blank")
	}
}

func TestEachInputHasAnEmptyHome(t *testing.T) {
	home := repoWith(t, files{"mine": ""})
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	guard := `[ -z "$(ls -A ~)$XDG_CONFIG_HOME" ] && touch ~/left || exit 9; exit $1`
	inputsProof(t, files{"g.sh": guard, "f.yaml": listOf("{name: a, exit: 0, args: [0]}", "{name: b, exit: 3, args: [3]}",
		fmt.Sprintf("{name: own, exit: 9, env: {HOME: %q}}", home))}, 0)
}

func TestStdinAsAMapping(t *testing.T) {
	s, err := parseFixtures("f", []byte(listOf(
		`{name: a, allowed: true, stdin: {z: "a && b > é\n", a: [1.50, True, ~, "1", 2027-01-01], <<: {m: {}}}}`)))
	must(t, err)
	if want := `{"z":"a && b > é\n","a":[1.50,true,null,"1","2027-01-01"],"m":{}}` + "\n"; s.all[0].stdin != want {
		t.Errorf("got %s", s.all[0].stdin)
	}
}

func TestTooManyFields(t *testing.T) {
	t.Parallel()
	var fields []string
	for i := range maxFields + 1 {
		fields = append(fields, fmt.Sprintf("k%d: 1", i))
	}
	fixtures := listOf("{name: ok, allowed: true}", "{name: big, allowed: false, stdin: {"+strings.Join(fields, ", ")+"}}")
	proof := inputsProof(t, files{"g.sh": "! read -r line", "f.yaml": fixtures}, 2)
	if !strings.Contains(rendered(t, proof, "human"), "stdin has more than 1000 JSON fields") {
		t.Error(proof.Errors)
	}
}

func TestDamage(t *testing.T) {
	want := map[string]string{
		"x is empty": "", "x is blank": " \n", "x is cut short": `{"a": {"`, "x is null": "null\n",
		"x is of the wrong type": `[{"a": {"b": "r"}}]` + "\n",
		"x lacks a":              ` {}`, "x has null for a": ` {"a": null}`, "x has the wrong type for a": ` {"a": [{"b": "r"}]}`,
		"x lacks a.b": ` {"a": {}}`, "x has null for a.b": ` {"a": {"b": null}}`,
		"x has the wrong type for a.b": ` {"a": {"b": ["r"]}}`,
		"x has escapes in a.b":         ` {"a": {"b": "\u0072"}}`, "x has a.b twice": ` {"a": {"b":"ok","b": "r"}}`,
	}
	if diff := cmp.Diff(want, maps.Collect(damage("x", ` {"a": {"b": "r"}}`, `{"a":{"b":"ok"}}`))); diff != "" {
		t.Error(diff)
	}
}

// Each edit of a field leaves JSON. Escapes and a doubled key leave what a parser reads.
func FuzzDamage(f *testing.F) {
	f.Add(` { "a" : {"b.c": "x\"😀", "n": -1e3 , "l": [1, "y"]}, "t":true }`+"\n", `{"a": {"n": 2}}`)
	f.Fuzz(func(t *testing.T, text, harmless string) {
		var want any
		if json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		for e := range fieldEdits(structured(text), structured(harmless), "") {
			var got any
			damaged := text[:e.from] + e.text + text[e.to:]
			if !json.Valid([]byte(damaged)) {
				t.Fatalf("%s: %q is no JSON", e.what, damaged)
			}
			same := strings.HasPrefix(e.what, "has escapes in") || e.from == e.to
			if json.Unmarshal([]byte(damaged), &got) == nil && same && !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: %q means something else", e.what, damaged)
			}
		}
	})
}

func FuzzFixturesFile(f *testing.F) {
	f.Add("refuses: [{exit: 2}, {exit: 0, stdout: {a.b: deny}}]\n" + listOf(
		"{name: a, allowed: true, stdin: &s {a: [1, null, x], b: {c: 1.5}}}", "{name: b, exit: 2, stdin: {<<: *s}, files: {x: '{}'}}"))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseFixtures("f", []byte(text))
		if err != nil {
			return
		}
		if s.contract.refuses(0, []byte(`{"": [], "a": {"b": {}}}`)) && !s.contract.readsStdout() || s.contract.refuses(0, nil) {
			t.Error("a silent exit 0 is a refusal")
		}
		for _, refusal := range s.contract.refusals {
			for _, field := range refusal.stdout {
				if !json.Valid([]byte(field.value)) {
					t.Errorf("%q is no JSON", field.value)
				}
			}
		}
	})
}

func TestWhatReadsLikeAFailedAssertion(t *testing.T) {
	for line, want := range map[string]bool{
		"AssertionError: False is not true": true, "E       assert not True": true, "E   AssertionError: x": true,
		"FAILED t.py::test_a - assert 1 == 2": true, "  AssertionError [ERR_ASSERTION]: no": true,
		"\x1b[1m\x1b[31mE       assert 0": true, "    expect(received).toBe(expected)": true,
		"    --- FAIL: TestA/b (0.00s)": true, "not ok 1 refuses": true, "assertion `left == right` failed": true,
		"org.opentest4j.AssertionFailedError: expected": true, "assertion failed: !ok": true,
		"g.py:1:8: F401 `os` imported but unused": false, "12 |     raise AssertionError": false,
		"FAIL	example.com/g [build failed]": false, "Found 1 error.": false, "make: *** [lint] Error 1": false,
	} {
		if got := shows("first\n"+line+"\n", failedAssertion, failedTest); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}

func TestThePatternForALineFitsItInAnotherRun(t *testing.T) {
	pattern := regexp.MustCompile(patternFor("  \x1b[31m/tmp/run-12/g.sh (key ***) let [x] in after 0.5s"))
	if !pattern.MatchString("\x1b[31m/tmp/run-987/g.sh (key abc) let [x] in after 11.25s") || pattern.MatchString("g.sh refused") {
		t.Error(pattern)
	}
}
