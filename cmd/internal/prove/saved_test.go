//go:build !windows

package prove

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

func rendered(t *testing.T, p *Proof, format string) string {
	t.Helper()
	var text strings.Builder
	must(t, p.Render(&text, format))
	return text.String()
}

func readBack(t *testing.T, text string) (*Proof, error) {
	t.Helper()
	return Read(filepath.Join(repoWith(t, files{"p.json": text}), "p.json"))
}

func TestASavedProofReadsTheSameAndCannotBeTalkedUp(t *testing.T) {
	t.Parallel()
	guard := marked("#", "", `[ "$1" = ok ] || exit 3`)
	proof := proves(t, fixturesPlan(t, "g.sh", guard, listOf("{name: ok, args: [ok], exit: 0}", "{name: empty, exit: 3}")), 0, "KILLED", "g.sh:1")
	saved := rendered(t, proof, "json")
	again, err := readBack(t, "\ufeff"+saved)
	must(t, err)
	for _, format := range []string{"human", "json", "markdown"} {
		if got, want := rendered(t, again, format), rendered(t, proof, format); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", format, got, want)
		}
	}
	for _, edit := range []struct {
		old, new string
		code     int
	}{
		{`"KILLED"`, `"SURVIVED"`, 1}, {`"canary": "red"`, `"canary": "survived"`, 2}, {`"green"`, `"red"`, 2},
		{`"changed": false`, `"changed": true`, 2}, {`"exit_code": 0`, `"exit_code": 2`, 2},
	} {
		edited, err := readBack(t, strings.Replace(saved, edit.old, edit.new, 1))
		must(t, err)
		if edited.ExitCode != edit.code || edited.Verdict == Proven {
			t.Errorf("with %s: got %s", edit.new, edited.Verdict)
		}
	}
	if _, err := readBack(t, `{"run_id": "a", "results": []}`); !errors.Is(err, ErrNoProof) {
		t.Errorf("a report: got %v", err)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	const text = "a|b` <img src=x> [l](http://example.com)\n# h"
	texts := []string{text}
	proof := &Proof{
		Baseline: text, Canary: text, KillRule: text, Files: []File{{Path: text, SHA256: text}}, Errors: texts, Warnings: texts, Output: texts,
		Mutants: []Mutant{{Label: text, File: text, Outcome: Survived, Detail: text, KilledBy: texts, Output: texts}, {Outcome: text}},
		Fixtures: &FixtureSet{
			Path: text, SHA256: text, Undeclared: texts, Each: []Fixture{{Name: text, Classes: texts, RefusedBy: texts, Unmarked: true}},
			Refuses: texts, Needed: texts, Through: []Through{{text, text, text}},
		},
	}
	var page strings.Builder
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	must(t, parser.Convert([]byte(rendered(t, proof, "markdown")), &page))
	got := page.String()
	if strings.Contains(got, "<img") || strings.Contains(got, "<a ") || strings.Count(got, "<h1") != 1 || !strings.Contains(got, "<td><code>a|b` &lt;img") {
		t.Error(got)
	}
}
