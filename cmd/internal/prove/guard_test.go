package prove

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sourceOf(name, text string) *source {
	return &source{name: name, text: []byte(text), language: languageOf(name, []byte(text))}
}

func TestMarkers(t *testing.T) {
	const hashed = "# FAIL-CLOSED real\nx\n# END-FAIL-CLOSED\n"
	const slashed = "// FAIL-CLOSED real\nx\n// END-FAIL-CLOSED\n"
	tests := []struct{ name, file, text, want string }{
		{"hash", "a.yaml", "a: 1\n" + hashed, "real:2"},
		{"label of several words", "a.toml", "  #FAIL-CLOSED: no shell  \nx\n## END-FAIL-CLOSED no shell", "no shell:1"},
		{"block comment", "a.js", "/* FAIL-CLOSED a */\r\nx\r\n/* END-FAIL-CLOSED */\r\n", "a:1"},
		{"markup", "a.xml", "<!-- FAIL-CLOSED a -->\nx\n<!-- END-FAIL-CLOSED -->\n", "a:1"},
		{"dashes and semicolon", "a.conf", "-- FAIL-CLOSED a\nx\n; END-FAIL-CLOSED\n", "a:1"},
		{"after a byte order mark", "a.yaml", "\uFEFF" + hashed, "real:1"},
		{"prose", "a.yaml", "# Guards are FAIL-CLOSED blocks.\n" + hashed, "real:2"},
		{"after code", "a.py", "x = 1 # FAIL-CLOSED a\ny = 2 # END-FAIL-CLOSED\n" + hashed, "a.py:1: this seems meant to mark a block"},
		{"alone after code", "a.yaml", hashed + "x: 1 # FAIL-CLOSED a\n", "a.yaml:4: this seems meant to mark a block"},
		{"in an unknown comment", "a.m4", hashed + "dnl FAIL-CLOSED a\nx\ndnl END-FAIL-CLOSED\n", "a.m4:6: this seems meant to mark a block"},
		{"after a quote", "a.vb", hashed + "' FAIL-CLOSED a\nx\n' END-FAIL-CLOSED\n", "a.vb:6: this seems meant to mark a block"},
		{"as a value", "a.yaml", hashed + "mode: FAIL-CLOSED\n", "real:1"},
		{"cut short", "a.yaml", hashed + "# FAIL-CLOSE a\nx\n# END-FAIL-CLOSE\n", "a.yaml:6: this seems meant to mark a block"},
		{"with en dashes", "a.yaml", hashed + "# FAIL–CLOSED a\nx\n# END–FAIL–CLOSED\n", "a.yaml:6: this seems meant to mark a block"},
		{"misspelt", "a.yaml", hashed + "# Fail_Closed a\nx\n# End Fail_Closed a\n", "a.yaml:6: this seems meant to mark a block"},
		{"prose about both", "a.yaml", "# From FAIL-CLOSED to END-FAIL-CLOSED.\n# We end fail-closed.\n" + hashed, "real:3"},
		{"in a string, after code", "a.py", "x = '# END-FAIL-CLOSED'\n" + hashed, "real:2"},
		{"docstring", "a.py", "# it's\n'''\n" + hashed + "'''\n" + hashed, "real:7 quoted:2"},
		{"raw string", "a.go", "var q = '`'\nvar s = `\n" + slashed + "`\n" + slashed, "real:7 quoted:2"},
		{"template, after a regexp", "a.js", "r = /`/\n" + slashed + "s = `\n" + slashed + "`\n", "real:2 quoted:2"},
		{"config within config", "a.yaml", "data: |\n  # FAIL-CLOSED a\n  x\n  # END-FAIL-CLOSED\n", "a:2"},
		{"never closed", "a.yaml", hashed + "# FAIL-CLOSED b\nx\n", `a.yaml:4: unbalanced markers: the block "b" has no END`},
		{"never opened", "a.yaml", hashed + "# END-FAIL-CLOSED\n", "a.yaml:4: unbalanced markers"},
		{"nested", "a.yaml", "# FAIL-CLOSED outer\n" + hashed + "# END-FAIL-CLOSED\n", "a.yaml:2: unbalanced markers: line 1"},
		{"no label", "a.js", "/* FAIL-CLOSED */\nx\n/* END-FAIL-CLOSED */\n", "a.js:1:1"},
		{"empty", "a.py", "# FAIL-CLOSED a\n\n  # soon\n# END-FAIL-CLOSED\n", `a.py:1: the block "a" is empty`},
		{"label used twice", "a.yaml", hashed + hashed, "real (a.yaml:1):1 real (a.yaml:4):4"},
		{"UTF-16", "a.yaml", "\xff\xfe#\x00 \x00F\x00", "a.yaml is UTF-16"},
		{"no blocks", "a.yaml", "a: 1\n", "a.yaml has no blocks"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := sourceOf(tt.file, tt.text)
			guards, err := s.blocks()
			if err == nil {
				err = (&prover{proof: &Proof{}, sources: []*source{s}, guards: guards}).checkGuards()
			}
			if err != nil {
				if !strings.HasPrefix(err.Error(), tt.want) {
					t.Errorf("got %q, want %q", err, tt.want)
				}
				return
			}
			nameApart(guards)
			var got []string
			for _, g := range guards {
				got = append(got, fmt.Sprint(g.label, ":", g.line))
			}
			if len(s.quoted) > 0 {
				got = append(got, fmt.Sprint("quoted:", len(s.quoted)))
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestMutantAndCanaryKeepTheOtherBytes(t *testing.T) {
	const head = "\uFEFF#!/usr/bin/env python3\r\n"
	const before, after = "def f(x):\r\n# FAIL-CLOSED a\r\n", "# END-FAIL-CLOSED\r\n# \xff"
	const block = "\r\n  #why\r\n\tif x:\r\n\t\traise E\r\n"
	s := sourceOf("script", head+before+block+after)
	guards, err := s.blocks()
	if err != nil {
		t.Fatal(err)
	}
	got := []string{string(guards[0].mutant(guards[0].replacements[0])), string(s.canary())}
	want := []string{head + before + "\tpass\r\n" + after, head + junk + "\r\n" + before + block + after}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSubMatchesExactlyOnce(t *testing.T) {
	sources := []*source{sourceOf("a", "one\naaa two\n"), sourceOf("b", "one\n")}
	for old, want := range map[string]string{"one": "2 times", "aa": "2 times", "three": "0 times", "": "not empty", "new": "differs"} {
		if _, err := (Sub{old, "new"}).locate(sources, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("OLD %q: got %v, want %q", old, err, want)
		}
	}
	g, err := Sub{"two", "2"}.locate(sources, 1)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(g.mutant(g.replacements[0])); got != "one\naaa 2\n" || g.line != 2 {
		t.Errorf("got %q at line %d", got, g.line)
	}
}
