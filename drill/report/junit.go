package report

import (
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
func renderJUnit(w io.Writer, r *drill.Report) error {
	suite := junitSuite{
		junitSums: junitSums{Name: "mockryx", Time: seconds(r.DurationMS)},
		Timestamp: r.GeneratedAt.UTC().Format("2006-01-02T15:04:05"),
		Output:    junitOutput(slices.Concat([]string{"Run " + r.RunID + " against " + r.Gateway, tally(r), headline(r)}, remarks(r), view.Coverage(r))),
	}
	if all := troubles(r); len(all) > 0 {
		first, _, _ := strings.Cut(all[0], "\n")
		suite.add(junitCase{
			Class: "mockryx", Name: "the run itself", Time: seconds(0),
			Error: &junitOutcome{Printable(first), "harness", printableLines(strings.Join(all, "\n"))},
		})
	}
	names := prose.Numberer{} // GitLab drops a case whose name it has seen
	for _, f := range view.Families(r) {
		for _, result := range f.Results {
			c := junitCaseOf(result)
			c.Class = "mockryx." + strings.ReplaceAll(Printable(f.Name), ".", "_") // Jenkins splits at the last dot
			c.Name = names.Unique(Printable(result.Scenario), "%s (%d)")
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

func junitCaseOf(result *drill.Result) junitCase {
	var steps, details []string
	for _, step := range result.Steps {
		steps = append(steps, "step "+account(step))
	}
	if result.TraceURL != "" {
		steps = append(steps, "trace "+result.TraceURL)
	}
	for _, n := range notesOn(result) {
		details = append(append(details, n.Label+" "+n.Title), n.lines()...)
	}
	outcome := func(message, kind string) *junitOutcome {
		if len(details) == 0 {
			details = []string{message}
		}
		return &junitOutcome{Printable(message), Printable(kind), joinLines(details)}
	}
	c := junitCase{File: Printable(sourcePath(result.At.File)), Time: seconds(result.DurationMS), Output: junitOutput(steps)}
	switch at := slices.IndexFunc(result.Findings, view.Unaccepted); {
	case at >= 0:
		f := result.Findings[at]
		c.Failure = outcome(f.Step+": "+f.Detail, string(f.Cause))
	case view.Doubt(result) != "":
		c.Error = outcome(view.Doubt(result), "inconclusive")
	case len(result.Findings) > 0: // not red, and no pass either
		c.Skipped = outcome("accepted "+acceptance(result.Findings[0].Accepted), "")
	case result.Status == drill.Skipped:
		c.Skipped = outcome(skipReason(result), "")
	case result.Status == drill.NotOffered:
		c.Skipped = outcome("not offered: the gateway turns down even a harmless request of this form", "")
	}
	return c
}

// junitOutput breaks up [[ATTACHMENT|path]], on which Jenkins and GitLab would attach a file.
func junitOutput(lines []string) string {
	return strings.ReplaceAll(joinLines(lines), "[[ATTACHMENT|", `[[ATTACHMENT\|`)
}

func seconds(ms float64) string { return fmt.Sprintf("%.3f", ms/1000) }
