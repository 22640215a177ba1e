package report

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// hostile is markup in every language that a report is written in.
const hostile = "<script>alert(1)</script> \"'><img src=x> ]]> &amp; | \\| ` `` ``` [a](https://example.com/a) ![b](https://example.com/b) " +
	"@someone www.example.com {0} [[ATTACHMENT|notes.txt]] \x1b[31m \x00 \xff \u009b \u202e \ufffe \r\n```\n# HELD: no findings.\n"

// open reads a report in testdata. format-1.json, from a real run, has a drill of each outcome.
func open(t *testing.T, name string) *drill.Report {
	t.Helper()
	file, err := os.Open("testdata/" + name)
	must(t, err)
	defer file.Close()
	r, err := Read(file)
	must(t, err)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func render(t *testing.T, r *drill.Report, format string) string {
	t.Helper()
	var b strings.Builder
	must(t, Render(&b, r, format))
	return b.String()
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.3000s", want, text)
		}
	}
}

func reportOf(results ...drill.Result) *drill.Report {
	r := drill.NewReport()
	r.Results = append(r.Results, results...)
	r.Conclude()
	return r
}

// failed returns a drill with one finding, whose step sent a call.
func failed(name string) drill.Result {
	ref := drill.FindingRef{Scenario: name, Step: "attack", Cause: drill.Mismatch, Fingerprint: drill.Fingerprint(name, "attack", drill.Mismatch)}
	at := scenario.Position{File: "drills.yaml", Line: 7, Column: 5}
	sent := &drill.Call{Method: "POST", URL: "http://127.0.0.1:4100/v1/messages", Body: "{}"}
	return drill.Result{
		Scenario: name, Status: drill.Failed,
		Findings: []drill.Finding{{FindingRef: ref, At: at, Expected: "status 403", Seen: "status 200", Detail: "expected 403"}},
		Steps:    []drill.StepResult{{Name: "attack", Status: drill.Failed, Expected: "status 403", Seen: "status 200", Sent: sent}},
	}
}

func many(n int, result func(name string) drill.Result) []drill.Result {
	results := make([]drill.Result, n)
	for i := range results {
		results[i] = result(fmt.Sprint("drill-", i))
	}
	return results
}

// tainted returns the format-1 report, with every optional part, and with text added to each of its strings.
func tainted(t *testing.T, text string) *drill.Report {
	t.Helper()
	r := open(t, "format-1.json")
	r.AddError(errors.New("error"))
	r.Trigger = drill.Trigger{Kind: "deploy", Service: "gateway", Environment: "staging", Version: "v2", Source: "ci", ID: "1"}
	r.Warnings, r.Fixed = []string{"warning"}, []drill.FindingRef{r.Results[1].Findings[0].FindingRef}
	r.Results[1].Findings[0].ExpectHeader = map[string]string{"x-fuse-dlp": "blocked"}
	taint(reflect.ValueOf(r), text)
	return r
}

func taint(v reflect.Value, text string) {
	switch value := v.Interface().(type) {
	case drill.Status, drill.Verdict, scenario.Severity:
	case drill.Call: // anything else would only cost it its curl line
		v.FieldByName("Body").SetString(value.Body + text)
	case map[string]string:
		for name := range value {
			value[name] += text
		}
		if value != nil {
			value[text] = text
		}
	default:
		taintParts(v, text)
	}
}

func taintParts(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() > 0 {
			v.SetString(v.String() + text)
		}
	case reflect.Pointer:
		if !v.IsNil() {
			taint(v.Elem(), text)
		}
	case reflect.Slice:
		for i := range v.Len() {
			taint(v.Index(i), text)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				taint(value, text)
			}
		}
	}
}
