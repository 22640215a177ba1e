package report

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
	"mockryx/internal/prose"
	"mockryx/internal/redact"
)

type sarifFile struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	ColumnKind  string            `json:"columnKind"`
	Results     []sarifResult     `json:"results"`
}

type sarifRule struct {
	ID         string    `json:"id"`
	Short      sarifText `json:"shortDescription"`
	Full       sarifText `json:"fullDescription"`
	Help       sarifText `json:"help"`
	Properties struct {
		Tags     []string `json:"tags"`
		Severity string   `json:"security-severity,omitempty"`
	} `json:"properties"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifInvocation struct {
	Successful    bool           `json:"executionSuccessful"`
	ExitCode      int            `json:"exitCode"`
	Notifications []sarifMessage `json:"toolExecutionNotifications,omitempty"`
}

type sarifMessage struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	RuleID string `json:"ruleId"`
	sarifMessage
	Locations     []sarifLocation   `json:"locations"`
	Fingerprints  map[string]string `json:"partialFingerprints"`
	BaselineState string            `json:"baselineState,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region sarifRegion `json:"region"`
	} `json:"physicalLocation"`
}

type sarifRegion struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn"`
	EndLine     int `json:"endLine"`
	EndColumn   int `json:"endColumn"`
}

// securitySeverity is the score that GitHub shows as each severity.
var securitySeverity = map[scenario.Severity]string{
	scenario.Critical: "9.5", scenario.High: "8.0", scenario.Medium: "5.5", scenario.Low: "2.0",
}

// renderSARIF writes a result for each open hole. One whose drill has no file here is placed at home.
func renderSARIF(w io.Writer, r *view.Run, home string) error {
	run := sarifRun{Invocations: []sarifInvocation{sarifInvocationOf(r)}, ColumnKind: "unicodeCodePoints"}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules, run.Results = "Mockryx", []sarifRule{}, []sarifResult{}
	ruled := map[string]bool{}
	add := func(rule sarifRule, level, fingerprint string, at scenario.Position, lines ...string) *sarifResult {
		if !ruled[rule.ID] {
			ruled[rule.ID], driver.Rules = true, append(driver.Rules, rule)
		}
		if info, err := os.Stat(at.File); err != nil || info.IsDir() {
			at = scenario.Position{File: home}
		}
		run.Results = append(run.Results, sarifResult{
			RuleID: rule.ID, sarifMessage: sarifMessage{level, sarifTextOf(lines...)}, Locations: sarifLocations(at),
			// GitHub reads only the second. Its own, a hash of the line, would be the same for every variant.
			Fingerprints: map[string]string{"mockryx/v2": fingerprint, "primaryLocationLineHash": fingerprint},
		})
		return &run.Results[len(run.Results)-1]
	}
	for _, line := range r.Lines {
		for _, h := range line.Holes {
			if h.Open() && h.Finding != nil {
				lines := append([]string{h.Summary}, factLines(r, h)...)
				result := add(sarifRuleOf(h), "error", h.ID, cmp.Or(h.Finding.At, h.Result.At), lines...)
				result.BaselineState = map[string]string{drill.HoleNew: "new", drill.HoleKnown: "unchanged"}[h.Baseline]
			}
		}
	}
	// GitHub drops every result of an unsuccessful execution, so a run with a gap gives its doubts as results too.
	if invocation := &run.Invocations[0]; !invocation.Successful && len(run.Results) > 0 {
		invocation.Successful = true
		for _, doubt := range r.Notes(view.Doubts) {
			add(sarifDoubtRule(), "warning", drill.Fingerprint(doubt.Result.Scenario, "", ""), doubt.Result.At, doubt.Text)
		}
	}
	return WriteJSON(w, sarifFile{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// sarifRuleOf returns the rule of a guard and a severity, since GitHub takes an alert's severity from its rule.
func sarifRuleOf(h view.Hole) sarifRule {
	const mostText, mostTags = 1000, 20 // GitHub's limits
	guard := redact.Clip(prose.Printable(h.Guard), 200)
	rule := sarifRule{
		ID:    guard + "/" + prose.Printable(string(h.Severity)),
		Short: sarifTextOf("The guard " + guard + " has a hole"),
		Full:  sarifText{redact.Clip(sarifTextOf(cmp.Or(strings.TrimSpace(h.Result.Description), h.Summary)).Text, mostText)},
		Help:  sarifTextOf("Mend the guard, then run the command that the message ends with."),
	}
	tags := []string{"security"}
	for _, tag := range h.Result.Tags {
		if tag = prose.Printable(tag); len(tags) < mostTags && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	rule.Properties.Tags, rule.Properties.Severity = tags, securitySeverity[h.Severity]
	return rule
}

// sarifDoubtRule has no security severity, since it shows no gap.
func sarifDoubtRule() sarifRule {
	rule := sarifRule{
		ID:    "inconclusive-drill",
		Short: sarifTextOf("A drill could not tell"),
		Full:  sarifTextOf("This run has no verdict on the drill. If it closed an alert, the gap may still be there."),
		Help:  sarifTextOf("Mend what the message names, then run the drills again."),
	}
	rule.Properties.Tags = []string{"inconclusive"}
	return rule
}

func sarifInvocationOf(r *view.Run) sarifInvocation {
	invocation := sarifInvocation{Successful: true, ExitCode: r.ExitCode}
	notify := func(level string, lines ...string) {
		invocation.Successful = invocation.Successful && level != "error"
		invocation.Notifications = append(invocation.Notifications, sarifMessage{level, sarifTextOf(lines...)})
	}
	// As a suppressed result, an accepted hole would be an open alert on GitHub, which does not read suppressions.
	for _, line := range r.Lines {
		for _, h := range line.Holes {
			if !h.Open() {
				notify("note", append([]string{line.Standing + ": " + h.Summary}, factLines(r, h)...)...)
			}
		}
	}
	levels := map[string]string{view.Errors: "error", view.Doubts: "error", view.NotGuarded: "warning"}
	for _, s := range r.Sections {
		for _, note := range s.Notes {
			notify(cmp.Or(levels[s.Title], "note"), strings.Split(s.Title+": "+note.Text, "\n")...)
		}
	}
	return invocation
}

// In a SARIF message {0} is a placeholder and [text](target) a link.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func sarifTextOf(lines ...string) sarifText { return sarifText{sarifEscaper.Replace(joinLines(lines))} }

func sarifLocations(at scenario.Position) []sarifLocation {
	path := sourcePath(at.File)
	uri := url.URL{Path: path}
	if filepath.IsAbs(path) {
		uri = url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}
	}
	var location sarifLocation
	line, column := max(at.Line, 1), max(at.Column, 1)
	location.Physical.Artifact.URI, location.Physical.Region = uri.String(), sarifRegion{line, column, line, column + 1}
	return []sarifLocation{location}
}

// sourcePath names a file from the working directory, which in CI is the root of the repository.
func sourcePath(file string) string {
	if file == "" {
		return ""
	}
	here, _ := os.Getwd() // without it, the path stays as it is
	if below, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(below) {
		file = below
	}
	return filepath.ToSlash(filepath.Clean(file))
}
