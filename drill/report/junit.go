package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitSums
	Suites []junitSuite `xml:"testsuite"`
}

type junitSums struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitSums
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
	Output    string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

// Some readers show only the message, others only the text.
type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// renderJUnit writes a case for each drill. Some case is red exactly when the exit code is not 0.
func renderJUnit(w io.Writer, r *view.Run) error {
	var summary strings.Builder
	_ = renderTerminal(&summary, r, false, false) // a Builder takes everything
	suite := junitSuite{
		junitSums: junitSums{Name: "mockryx", Time: seconds(r.DurationMS)},
		Timestamp: r.GeneratedAt.UTC().Format("2006-01-02T15:04:05"),
		Output:    junitOutput(strings.Split(summary.String(), "\n")),
	}
	if all := r.Notes(view.Errors); all != nil {
		var lines []string
		for _, note := range all {
			lines = append(lines, strings.Split(note.Text, "\n")...)
		}
		failure := &junitOutcome{prose.Printable(lines[0]), "harness", joinLines(lines)}
		suite.add(junitCase{Class: "mockryx", Name: "the run itself", Time: seconds(0), Error: failure})
	}
	holeOf := map[string]string{}
	for i := range r.Holes {
		for _, fingerprint := range r.Holes[i].Findings {
			holeOf[fingerprint] = fmt.Sprintf("%s: %s", r.Holes[i].Severity, r.Holes[i].Summary)
		}
	}
	names := prose.Numberer{} // GitLab drops a case whose name it has seen
	for _, f := range view.Families(r.Report) {
		for _, result := range f.Results {
			c := junitCaseOf(r, result, holeOf)
			c.Class = "mockryx." + strings.ReplaceAll(prose.Printable(f.Name), ".", "_") // Jenkins splits at the last dot
			c.Name = names.Unique(prose.Printable(result.Scenario), "%s (%d)")
			suite.add(c)
		}
	}
	text, err := xml.MarshalIndent(junitFile{junitSums: suite.junitSums, Suites: []junitSuite{suite}}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (s *junitSuite) add(c junitCase) {
	s.Tests, s.Cases = s.Tests+1, append(s.Cases, c)
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func junitCaseOf(r *view.Run, result *drill.Result, holeOf map[string]string) junitCase {
	var details []string
	explain := func(title string, e view.Evidence) {
		details = slices.Concat(details, []string{title}, factLines(r, view.Hole{Hole: &drill.Hole{}, Evidence: e}))
	}
	for i := range result.Findings {
		explain(holeOf[result.Findings[i].Fingerprint], view.EvidenceOf(result, &result.Findings[i]))
	}
	if doubt := view.Doubt(result); doubt != "" {
		explain(doubt, view.DoubtedStep(result))
	}
	outcome := func(message, kind string) *junitOutcome {
		return &junitOutcome{prose.Printable(message), prose.Printable(kind), cmp.Or(joinLines(details), prose.Printable(message))}
	}
	c := junitCase{File: prose.Printable(sourcePath(result.At.File)), Time: seconds(result.DurationMS)}
	c.Output = junitOutput(accounts(result))
	switch at, skip := slices.IndexFunc(result.Findings, view.Unaccepted), view.Skip(result)+view.NotOffered(result); {
	case at >= 0:
		f := result.Findings[at]
		c.Failure = outcome(holeOf[f.Fingerprint]+"; step "+f.Step+": "+f.Detail, string(f.Cause))
	case view.Doubt(result) != "":
		c.Error = outcome(view.Doubt(result), "inconclusive")
	case len(result.Findings) > 0: // not red, and no pass either
		c.Skipped = outcome("accepted "+view.Acceptance(result.Findings[0].Accepted), "")
	case skip != "":
		c.Skipped = outcome(skip, "")
	}
	return c
}

// accounts says what each step of a drill expected, and what happened.
func accounts(result *drill.Result) (lines []string) {
	for i := range result.Steps {
		s := &result.Steps[i]
		expected, got := cmp.Or(s.Expected, "nothing"), cmp.Or(s.Seen, s.Reason, "nothing")
		lines = append(lines, fmt.Sprintf("%s: %s; expected %s; got %s", s.Name, s.Status, expected, got))
	}
	return lines
}

// junitOutput breaks up [[ATTACHMENT|path]], on which Jenkins and GitLab would attach a file.
func junitOutput(lines []string) string {
	return strings.ReplaceAll(joinLines(lines), "[[ATTACHMENT|", `[[ATTACHMENT\|`)
}

func seconds(ms float64) string { return fmt.Sprintf("%.3f", ms/1000) }
