package report

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// A readCase is what a CI system makes of a testcase.
type readCase struct {
	Name     string `xml:"name,attr"`
	Children []struct {
		XMLName xml.Name
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	} `xml:",any"`
}

func (c readCase) outcome() string {
	if len(c.Children) == 0 || c.Children[0].XMLName.Local == "system-out" {
		return "pass"
	}
	return c.Children[0].XMLName.Local
}

func readJUnit(t *testing.T, r *drill.Report) []readCase {
	t.Helper()
	var file struct {
		Cases []readCase `xml:"testsuite>testcase"`
	}
	must(t, xml.Unmarshal([]byte(render(t, r, "junit")), &file))
	return file.Cases
}

func TestJUnitOutcomes(t *testing.T) {
	r := open(t, "format-1.json")
	promoted := failed("optional") // a namesake, as the original allows
	promoted.Status = drill.Skipped
	r.Results = append(r.Results, promoted)
	r.AddError(errors.New("publish the result: no bus"))

	got := map[string]string{}
	for _, c := range readJUnit(t, r) {
		got[c.Name] = c.outcome()
		if c.outcome() != "pass" && (c.Children[0].Message == "" || c.Children[0].Text == "") {
			t.Errorf("%s lacks a message or a text: %+v", c.Name, c.Children[0])
		}
	}
	want := map[string]string{
		"the run itself": "error", "held": "pass", "secret[api=messages]": "failure", "secret[api=chat]": "skipped",
		"optional": "skipped", "unclear": "error", "reaction": "pass", "optional (2)": "failure",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	wantAll(t, render(t, r, "junit"), `tests="8" failures="2" errors="2"`, `skipped="2"`, `file="drills.yaml"`)
}

func TestJUnitAndSARIFAreRedExactlyWhenTheExitCodeIs(t *testing.T) {
	statuses := []drill.Status{drill.Passed, drill.Passed, drill.Failed, drill.Skipped, drill.Inconclusive, "unheard_of"}
	findings := []drill.Finding{{}, {Accepted: &drill.Accepted{Reason: "known"}}}
	rarely := rapid.SampledFrom([]string{"", "", "", "", "trouble"})
	result := rapid.Custom(func(t *rapid.T) drill.Result {
		return drill.Result{
			Status: rapid.SampledFrom(statuses).Draw(t, "status"), Reason: rarely.Draw(t, "reason"),
			Findings: rapid.SliceOfN(rapid.SampledFrom(findings), 0, 2).Draw(t, "findings"),
		}
	})
	check := func(rt *rapid.T) {
		r := reportOf(rapid.SliceOfN(result, 0, 2).Draw(rt, "results")...)
		r.Errors, r.Interrupted = strings.Fields(rarely.Draw(rt, "error")), rarely.Draw(rt, "interrupted") != ""
		r.Conclude()

		seen := map[string]bool{}
		for _, c := range readJUnit(t, r) {
			seen[c.outcome()] = true
		}
		if got := exitCodeOf(seen["failure"], seen["error"]); got != r.ExitCode {
			rt.Errorf("the JUnit file reads as exit %d, want %d", got, r.ExitCode)
		}
		run := gjson.Get(render(t, r, "sarif"), "runs.0")
		if got := exitCodeOf(run.Get(`results.#(level=="error")`).Exists(), !run.Get("invocations.0.executionSuccessful").Bool()); got != r.ExitCode {
			rt.Errorf("the SARIF file reads as exit %d, want %d", got, r.ExitCode)
		}
	}
	for range 10 { // the rare cases need more than the default hundred
		rapid.Check(t, check)
	}
}

func exitCodeOf(gap, doubt bool) int {
	switch {
	case gap:
		return 1
	case doubt:
		return 2
	default:
		return 0
	}
}

func TestJUnitKeepsHostileTextAsText(t *testing.T) {
	cases := readJUnit(t, tainted(t, hostile))
	secret := cases[2]
	if len(cases) != 7 || secret.Name != prose.Printable("secret[api=messages]"+hostile) || secret.outcome() != "failure" {
		t.Fatalf("got %+v", cases)
	}
	wantAll(t, secret.Children[0].Text, prose.Printable("status 200"+hostile))
	if output := secret.Children[1].Text; strings.Contains(output, "[[ATTACHMENT|") {
		t.Errorf("the output attaches a file: %s", output)
	}
}
