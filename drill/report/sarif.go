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
	// The drills are listed here, since a reader may take any result for an alert, even one of kind "pass".
	Properties struct {
		RunID    string           `json:"runId"`
		Gateway  string           `json:"gateway"`
		Verdict  drill.Verdict    `json:"verdict"`
		Drills   []sarifDrill     `json:"drills"`
		Coverage []drill.Coverage `json:"coverage,omitempty"`
	} `json:"properties"`
}

type sarifDrill struct {
	Name   string   `json:"name"`
	Status string   `json:"status"`
	Steps  []string `json:"steps,omitempty"`
	Trace  string   `json:"trace,omitempty"`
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
	Level     string          `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifResult struct {
	RuleID string `json:"ruleId"`
	sarifMessage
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

// renderSARIF writes a rule for each family and a result for each finding that is not accepted.
func renderSARIF(w io.Writer, r *drill.Report) error {
	run := sarifRun{Invocations: []sarifInvocation{sarifInvocationOf(r)}, ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	driver, about := &run.Tool.Driver, &run.Properties
	driver.Name, driver.Rules = "Mockryx", []sarifRule{}
	about.RunID, about.Gateway, about.Verdict, about.Drills = Printable(r.RunID), Printable(r.Gateway), r.Verdict, []sarifDrill{}
	about.Coverage = r.Coverage
	ids := prose.Numberer{}
	for _, f := range view.Families(r) {
		id := ids.Unique(cmp.Or(redact.Clip(Printable(f.Name), 200), "unnamed"), "%s-%d")
		driver.Rules = append(driver.Rules, sarifRuleOf(id, f.Results[0]))
		for _, result := range f.Results {
			listed := sarifDrill{Name: Printable(result.Scenario), Status: Printable(string(result.Status)), Trace: webLink(result.TraceURL)}
			for _, step := range result.Steps {
				listed.Steps = append(listed.Steps, Printable(account(step)))
			}
			about.Drills = append(about.Drills, listed)
			for _, finding := range result.Findings {
				if finding.Accepted == nil {
					run.Results = append(run.Results, sarifResultOf(id, result, finding))
				}
			}
		}
	}
	// GitHub drops every result of an unsuccessful execution, so a run with a gap gives its doubt as results too.
	if invocation := &run.Invocations[0]; !invocation.Successful && len(run.Results) > 0 {
		invocation.Successful = true
		id := ids.Unique("inconclusive-drill", "%s-%d")
		if doubts := sarifDoubts(id, r); doubts != nil {
			driver.Rules, run.Results = append(driver.Rules, sarifDoubtRule(id)), append(run.Results, doubts...)
		}
	}
	return writeJSON(w, sarifFile{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func sarifRuleOf(id string, first *drill.Result) sarifRule {
	const mostText, mostTags = 1000, 20 // GitHub's limits
	rule := sarifRule{
		ID:    id,
		Short: sarifTextOf("The drill " + id + " found a gap"),
		Full:  sarifText{redact.Clip(sarifTextOf(cmp.Or(strings.TrimSpace(first.Description), "The drill "+id+".")).Text, mostText)},
		Help:  sarifTextOf("The gateway did not do what this step expects. Mend the guardrail, then run the drill again with --only."),
	}
	tags := []string{"security"}
	for _, tag := range first.Tags {
		tag = Printable(tag)
		if len(tags) < mostTags && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	rule.Properties.Tags, rule.Properties.Severity = tags, "8.0" // "high", as in a sim_finding
	return rule
}

func sarifResultOf(rule string, result *drill.Result, f drill.Finding) sarifResult {
	return sarifResult{
		RuleID:        rule,
		sarifMessage:  sarifMessage{"error", sarifTextOf(sarifFinding(result, f)), sarifLocations(cmp.Or(f.At, result.At))},
		Fingerprints:  sarifFingerprints(f.Fingerprint),
		BaselineState: map[string]string{"new": "new", "known": "unchanged"}[f.Baseline],
	}
}

func sarifFinding(result *drill.Result, f drill.Finding) string {
	return result.Scenario + ", step " + f.Step + ": " + f.Detail + " (" + findingNote(result, &f).Title + ")"
}

// sarifFingerprints gives two, as GitHub reads only the second. Its own, a hash of the line, would be the same for every variant.
func sarifFingerprints(fingerprint string) map[string]string {
	return map[string]string{"mockryx/v1": fingerprint, "primaryLocationLineHash": fingerprint}
}

// sarifDoubtRule has no security severity, since it shows no gap.
func sarifDoubtRule(id string) sarifRule {
	rule := sarifRule{
		ID:    id,
		Short: sarifTextOf("A drill could not tell"),
		Full:  sarifTextOf("This run has no verdict on the drill. If it closed an alert of that drill, the gap may still be there."),
		Help:  sarifTextOf("Mend what the message names, then run the drills again."),
	}
	rule.Properties.Tags = []string{"inconclusive"}
	return rule
}

// sarifDoubts gives a result for each family that has an inconclusive drill.
func sarifDoubts(rule string, r *drill.Report) (doubts []sarifResult) {
	for _, f := range view.Families(r) {
		i := slices.IndexFunc(f.Results, func(result *drill.Result) bool { return view.Doubt(result) != "" })
		if i >= 0 {
			message := sarifMessage{"warning", sarifTextOf(sarifDoubt(f.Results[i])), sarifLocations(f.Results[i].At)}
			doubts = append(doubts, sarifResult{RuleID: rule, sarifMessage: message, Fingerprints: sarifFingerprints(drill.Fingerprint(f.Name, "", ""))})
		}
	}
	return doubts
}

func sarifDoubt(result *drill.Result) string {
	return result.Scenario + " is inconclusive: " + view.Doubt(result)
}

func sarifInvocationOf(r *drill.Report) sarifInvocation {
	invocation := sarifInvocation{Successful: true, ExitCode: r.ExitCode}
	notify := func(level string, at scenario.Position, lines ...string) {
		invocation.Successful = invocation.Successful && level != "error"
		invocation.Notifications = append(invocation.Notifications, sarifMessage{level, sarifTextOf(lines...), sarifLocations(at)})
	}
	for _, trouble := range troubles(r) {
		notify("error", scenario.Position{}, strings.Split(trouble, "\n")...)
	}
	for i := range r.Results {
		result := &r.Results[i]
		if view.Doubt(result) != "" {
			notify("error", result.At, sarifDoubt(result))
		} else if view.Mark(result) == "skipped" {
			notify("warning", result.At, result.Scenario+" was skipped: "+skipReason(result))
		}
		// As a suppressed result it would be an open alert on GitHub, which does not read suppressions.
		for _, f := range result.Findings {
			if f.Accepted != nil {
				notify("note", cmp.Or(f.At, result.At), sarifFinding(result, f), "accepted "+acceptance(f.Accepted))
			}
		}
	}
	for _, remark := range remarks(r) {
		notify("note", scenario.Position{}, remark)
	}
	return invocation
}

// In a SARIF message {0} is a placeholder and [text](target) a link.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func sarifTextOf(lines ...string) sarifText { return sarifText{sarifEscaper.Replace(joinLines(lines))} }

func sarifLocations(at scenario.Position) []sarifLocation {
	if at.File == "" { // the original's reports have no positions
		return nil
	}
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
