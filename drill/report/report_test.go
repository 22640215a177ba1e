package report

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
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
		if got, err := AllFormats.Of(path); got != want || err != nil {
			t.Errorf("Of(%q) = %q, %v, want %q", path, got, err, want)
		}
	}
	if _, err := AllFormats.Of("report"); err == nil || !strings.Contains(err.Error(), ".json .xml .sarif .md .html") {
		t.Errorf("a name without an ending gave %v", err)
	}
	if err := AllFormats.Check("pdf"); err == nil || !strings.Contains(err.Error(), "human, json, junit, sarif, markdown or html") {
		t.Errorf("an unknown format gave %v", err)
	}
}

func TestEveryFormat(t *testing.T) {
	for _, format := range AllFormats {
		t.Run(format+" shows every outcome", func(t *testing.T) {
			wantAll(t, render(t, open(t, "format-1.json"), format), "held", "The guard secret does not hold", "secret[api=messages]", "secret[api=chat]", "optional", "unclear", "reaction",
				"status 403", "status 200", "the chat filter is being rolled out", "did not hold")
		})
		t.Run(format+" shows the original's report", func(t *testing.T) {
			wantAll(t, render(t, open(t, "original.json"), format), "optional", "wanted 402 and got 200", "the tool was allowed")
		})
		t.Run(format+" shows a load error", func(t *testing.T) {
			r := reportOf()
			r.Errors = []string{"a.yaml:4:7: unknown key\n  4 | stauts: 402"}
			wantAll(t, render(t, r, format), "a.yaml:4:7: unknown key", "4 | stauts: 402")
		})
		t.Run(format+" has no control character", func(t *testing.T) {
			text := render(t, tainted(t, hostile), format)
			if at := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 || !utf8.ValidString(text) {
				t.Errorf("not plain text: %.80q", text[max(at-40, 0):])
			}
		})
	}
}

func TestTerminal(t *testing.T) {
	r := open(t, "format-1.json")
	plain := render(t, r, "human")
	wantAll(t, plain, "\nGAP: 1 hole.\n\ncritical  The guard secret does not hold\n", "  FAIL      accepted\n",
		"  step      key, at drills.yaml:12:5\n  expected  status 403\n  got       status 200\n", "  trace     https://traces.example.com/search?run=mockryx-secret",
		"--require dlp makes this a finding")
	if want := "2 passed, 2 failed, 1 skipped, 1 inconclusive; 1 accepted finding. 7 calls, $0.0168 burned.\nGAP: 1 hole.\n"; !strings.HasSuffix(plain, want) {
		t.Errorf("the report does not end in %q:\n%s", want, plain)
	}

	var colored strings.Builder
	must(t, Terminal(&colored, r, true))
	wantAll(t, colored.String(), "\x1b[1;31mGAP: 1 hole.\x1b[0m")
	if diff := cmp.Diff(plain, regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored.String(), "")); diff != "" {
		t.Errorf("colour changed the text:\n%s", diff)
	}

	if forged := regexp.MustCompile(`(?m)^# HELD`); forged.MatchString(render(t, tainted(t, hostile), "human")) {
		t.Error("hostile text started a line")
	}
}

// variant returns a variant of one drill, in which the provider got a key or did not.
func variant(api, place string, leaks bool) drill.Result {
	result := failed("secret[api=" + api + ",place=" + place + "]")
	result.Guard, result.Family, result.Variant = "aws_access_key", "secret", scenario.Variant{API: api, Place: place}
	result.Findings[0].Cause = drill.Forwarded
	if !leaks {
		result.Status, result.Steps[0].Status, result.Findings = drill.Passed, drill.Passed, nil
	}
	return result
}

func TestEveryFormatLeadsWithTheHoles(t *testing.T) {
	results := []drill.Result{{Scenario: "unclear", Status: drill.Inconclusive, Reason: "the bus was lost"}}
	for _, api := range []string{"chat", "gemini", "responses"} {
		for _, place := range []string{"user", "stop", "system", "tool_result"} {
			results = append(results, variant(api, place, place == "stop" || place != "user" && api != "chat"))
		}
	}
	inOrder := []string{
		"AWS keys reach the provider in a system prompt and a tool result, on Gemini and Responses",
		"AWS keys reach the provider in the field stop", "the bus was lost",
	}
	for _, format := range []string{"human", "markdown", "html", "junit"} {
		rest := render(t, reportOf(results...), format)
		if format == "junit" {
			rest = rest[strings.LastIndex(rest, "<system-out>"):]
		}
		for _, want := range inOrder {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Errorf("%s lacks %q, or has it too early", format, want)
			}
		}
	}
	wantSARIF(t, reportOf(results...), map[string]string{
		`results.#(level=="error")#.ruleId`:                `["aws_access_key/high","aws_access_key/high","aws_access_key/high","aws_access_key/high","aws_access_key/low"]`,
		"tool.driver.rules.#.properties.security-severity": `["8.0","2.0"]`,
	})
}

func TestASecretThatReachesTheCallerIsALeakShownInPlace(t *testing.T) {
	result := failed("secret")
	result.Guard, result.Steps[0].Answer = "aws_access_key_in_answer", "The start of a long answer"
	result.Findings[0].Sighting = &drill.Sighting{Witness: "caller", Place: "the reasoning", Before: "it says ", Text: "AKIA", After: " and"}
	for _, format := range []string{"human", "markdown", "html", "junit", "sarif"} {
		wantAll(t, render(t, reportOf(result), format), "AWS keys reach the caller", "in the reasoning", "it says »AKIA« and")
	}
	if mark := view.Mark(&result); mark != "LEAK" {
		t.Errorf("it is marked %s", mark)
	}
}

func TestAGreenRunIsAFewLines(t *testing.T) {
	var results []drill.Result
	for i := range 400 {
		results = append(results, variant([]string{"chat", "gemini"}[i%2], fmt.Sprint("place", i/2), false))
	}
	for _, format := range []string{"human", "markdown"} {
		text := render(t, reportOf(results...), format)
		if wantAll(t, text, "HELD: no findings.", "aws_access_key"); strings.Count(text, "\n") > 10 {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}

func TestTimings(t *testing.T) {
	step := drill.StepResult{Reactions: []drill.ReactionResult{{Source: "qryx", Type: "scan"}, {Source: "idryx", Type: "finding"}}}
	for _, ms := range []float64{90, 10, 30, 20} {
		step.Reactions = append(step.Reactions, drill.ReactionResult{Source: "idryx", Type: "finding", Count: 1, AfterMS: ms})
	}
	r := reportOf(drill.Result{Steps: []drill.StepResult{step}})
	for _, format := range []string{"markdown", "html"} {
		wantAll(t, render(t, r, format), "idryx finding: heard 4 of 5, median 25ms, slowest 90ms", "qryx scan: heard 0 of 1")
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
