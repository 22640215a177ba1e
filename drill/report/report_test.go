package report

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"mockryx/drill"
	"mockryx/drill/report/view"
)

func TestEveryFormatHasTheCoverage(t *testing.T) {
	r := drill.NewReport()
	r.Coverage = []drill.Coverage{{Topic: "APIs", Drilled: []string{"chat"}, NotOffered: []string{"gemini"}, NotDrilled: []string{"embeddings"}}}
	for _, format := range []string{"human", "json", "junit", "sarif", "markdown", "html"} {
		var text strings.Builder
		if err := Render(&text, r, format); err != nil || !strings.Contains(text.String(), "gemini") || !strings.Contains(text.String(), "embeddings") {
			t.Errorf("%s: %v\n%s", format, err, text.String())
		}
	}
}

func TestFormatOf(t *testing.T) {
	for path, want := range map[string]string{"a.json": "json", "a.xml": "junit", "a.b.SARIF": "sarif", "out/a.md": "markdown", "a.html": "html"} {
		if got, err := FormatOf(path); got != want || err != nil {
			t.Errorf("FormatOf(%q) = %q, %v, want %q", path, got, err, want)
		}
	}
	if _, err := FormatOf("report"); err == nil || !strings.Contains(err.Error(), ".json .xml .sarif .md .html") {
		t.Errorf("a name without an ending gave %v", err)
	}
	if err := CheckFormat("pdf"); err == nil || !strings.Contains(err.Error(), "human, json, junit, sarif, markdown, html") {
		t.Errorf("an unknown format gave %v", err)
	}
}

func TestEveryFormat(t *testing.T) {
	for _, f := range formats {
		t.Run(f.name+" lists every drill", func(t *testing.T) {
			wantAll(t, render(t, open(t, "format-1.json"), f.name), "held", "secret[api=messages]", "secret[api=chat]", "optional", "unclear", "reaction",
				"status 403", "status 200", "the chat filter is being rolled out", "did not hold")
		})
		t.Run(f.name+" shows the original's report", func(t *testing.T) {
			wantAll(t, render(t, open(t, "original.json"), f.name), "holds", "optional", "wanted 402 and got 200", "the tool was allowed")
		})
		t.Run(f.name+" shows a load error", func(t *testing.T) {
			r := reportOf()
			r.Errors = []string{"a.yaml:4:7: unknown key\n  4 | stauts: 402"}
			wantAll(t, render(t, r, f.name), "a.yaml:4:7: unknown key", "4 | stauts: 402")
		})
		t.Run(f.name+" has no control character", func(t *testing.T) {
			text := render(t, tainted(t, hostile), f.name)
			if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 || !utf8.ValidString(text) {
				t.Errorf("not plain text: %.80q", text[max(at-40, 0):])
			}
		})
	}
}

func TestTerminal(t *testing.T) {
	r := open(t, "format-1.json")
	plain := render(t, r, "human")
	wantAll(t, plain, "STATUS                  SCENARIO             CALLS  BUDGET BURNED  FINDINGS\n", "    FAIL      accepted\n",
		"  step      key, at drills.yaml:12:5\n  expected  status 403\n  got       status 200\n", "  trace     https://traces.example.com/search?run=mockryx-secret",
		"--require dlp makes this a finding")
	if want := "2 passed, 2 failed, 1 skipped, 1 inconclusive; 1 accepted finding.\nGAP: 1 finding.\n"; !strings.HasSuffix(plain, want) {
		t.Errorf("the report does not end in %q:\n%s", want, plain)
	}

	var colored strings.Builder
	must(t, Terminal(&colored, r, true))
	wantAll(t, colored.String(), "\x1b[1;31mGAP: 1 finding.\x1b[0m")
	if diff := cmp.Diff(plain, regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored.String(), "")); diff != "" {
		t.Errorf("colour changed the text:\n%s", diff)
	}

	if forged := regexp.MustCompile(`(?m)^# HELD`); forged.MatchString(render(t, tainted(t, hostile), "human")) {
		t.Error("hostile text started a line")
	}
}

func TestNotesMergeVariantsAndPutFindingsFirst(t *testing.T) {
	results := append([]drill.Result{{Scenario: "unclear", Status: drill.Inconclusive, Reason: "the bus was lost"}}, many(3, failed)...)
	for i, place := range []string{"user", "system", "tool_result"} {
		results[i+1].Family, results[i+1].Variant.API, results[i+1].Variant.Place = "secret", "chat", place
	}
	results[2].Findings[0].Seen = "status 500"
	var got []string
	for _, n := range notes(view.Families(reportOf(results...))) {
		got = append(got, n.Label+" "+n.Variants())
	}
	if diff := cmp.Diff([]string{"FINDING 2 variants: chat", "FINDING 1 variant: chat, system", "INCONCLUSIVE 1 variant"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTimings(t *testing.T) {
	step := drill.StepResult{Reactions: []drill.ReactionResult{{Source: "qryx", Type: "scan"}, {Source: "idryx", Type: "finding"}}}
	for _, ms := range []float64{90, 10, 30, 20} {
		step.Reactions = append(step.Reactions, drill.ReactionResult{Source: "idryx", Type: "finding", Count: 1, AfterMS: ms})
	}
	want := []timing{{"idryx finding", 5, 4, 25, 90}, {"qryx scan", 1, 0, 0, 0}}
	if diff := cmp.Diff(want, timings(reportOf(drill.Result{Steps: []drill.StepResult{step}}))); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyWebAddressesAreLinks(t *testing.T) {
	tests := map[string]string{
		"https://traces.example.com/?a=1&amp;b=2": "https://traces.example.com/?a=1&amp;b=2",
		`http://example.com/a)"<b> [c](d)`:        "http://example.com/a%29%22%3Cb%3E%20[c]%28d%29",
		"javascript://example.com/%0aalert(1)":    "",
		"data:text/html,x":                        "",
		"//example.com":                           "",
		"https:x":                                 "",
	}
	outward := regexp.MustCompile(`href="([^#][^"]*)"`)
	brackets := strings.NewReplacer("%5B", "[", "%5D", "]")
	for address, want := range tests {
		result := failed("secret")
		result.TraceURL = address
		r := reportOf(result)
		for format, page := range map[string]string{"html": render(t, r, "html"), "markdown": markdownAsHTML(t, r)} {
			var got string
			if match := outward.FindStringSubmatch(page); match != nil {
				got = brackets.Replace(html.UnescapeString(match[1]))
			}
			if got != want {
				t.Errorf("%s links %q to %q, want %q", format, address, got, want)
			}
		}
	}
}
