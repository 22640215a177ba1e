package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"mockryx/drill"
)

// Terminal writes the human report: every drill, then what needs attention, and last the verdict.
func Terminal(w io.Writer, r *drill.Report, color bool) error {
	t := &terminal{bufio.NewWriter(w), color}
	t.line("Run %s against %s", r.RunID, cmp.Or(r.Gateway, "no gateway"))
	if name := deploy(r); name != "" {
		t.line("Deploy of %s", name)
	}
	all := families(r)
	t.overview(all)
	for _, f := range all {
		if f.varied {
			t.grid(f)
		}
	}
	for _, f := range all {
		t.attention(f)
	}
	t.footnotes(r)
	t.line("")
	t.line("%s", tally(r))
	fmt.Fprintln(t, t.paint(headline(r)))
	return t.Flush()
}

type terminal struct {
	*bufio.Writer
	color bool
}

func (t *terminal) line(format string, args ...any) {
	fmt.Fprintln(t, Printable(fmt.Sprintf(format, args...)))
}

var colors = map[string]string{
	"passed": "32", "held": "32", "HELD": "1;32",
	"failed": "1;31", "FAIL": "1;31", "LEAK": "1;31", "GAP": "1;31", "FINDING": "1;31",
	"inconclusive": "1;33", "UNCLEAR": "1;33", "INCONCLUSIVE": "1;33",
	"skipped": "33", "skipped_not_configured": "33", "SKIPPED": "33", "ACCEPTED": "33",
}

// paint colours text by its first word.
func (t *terminal) paint(text string) string {
	word, _, _ := strings.Cut(text, ":")
	if code := colors[word]; t.color && code != "" {
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	return text
}

// table aligns by hand, because text/tabwriter would count colour codes as width.
func (t *terminal) table(indent string, rows [][]string) {
	const widest = 60 // one long name must not push every row off the screen
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = Printable(row[i])
			widths[i] = max(widths[i], min(utf8.RuneCountInString(row[i]), widest))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += t.paint(cell) + strings.Repeat(" ", max(widths[i]-utf8.RuneCountInString(cell), 0)+2)
		}
		fmt.Fprintln(t, strings.TrimRight(line, " "))
	}
}

func (t *terminal) overview(all []family) {
	if len(all) == 0 {
		return
	}
	worstFirst := []drill.Status{drill.Failed, drill.Inconclusive, drill.Skipped, drill.Passed}
	rows := [][]string{{"STATUS", "SCENARIO", "CALLS", "BUDGET BURNED", "FINDINGS"}}
	for _, f := range all {
		status, calls, spent, findings := drill.Passed, 0, 0.0, 0
		for _, result := range f.results {
			if slices.Index(worstFirst, result.Status) < slices.Index(worstFirst, status) {
				status = result.Status
			}
			calls, spent, findings = calls+result.Metrics.Calls, spent+result.Metrics.BudgetBurnedUSD, findings+len(result.Findings)
		}
		name := f.name
		if f.varied {
			name += " (" + plural(len(f.results), "variant") + ")"
		}
		rows = append(rows, []string{string(status), name, fmt.Sprint(calls), fmt.Sprintf("$%.4f", spent), fmt.Sprint(findings)})
	}
	t.line("")
	t.table("", rows)
}

func (t *terminal) grid(f family) {
	g := f.grid()
	if len(g.rows) == 1 && !slices.ContainsFunc(f.results, func(r *drill.Result) bool { return r.Status != drill.Passed }) {
		return // one row of "held" says no more than the overview
	}
	rows := [][]string{append([]string{""}, g.columns...)}
	for _, name := range g.rows {
		row := []string{name}
		for _, column := range g.columns {
			row = append(row, mark(g.cells[[2]string{name, column}]))
		}
		rows = append(rows, row)
	}
	if slices.Equal(g.columns, []string{""}) {
		rows = rows[1:]
	}
	t.line("")
	t.line("%s", f.name)
	t.table("  ", rows)
}

// A note is one thing that needs attention, with the variants that share it.
type note struct {
	label, title string
	facts        [][2]string
	example      [][2]string // of the first variant; they differ from one to the next
	drills       []string
}

func (t *terminal) attention(f family) {
	var notes []note
	for _, result := range f.results {
		for _, n := range notesOn(result) {
			at := slices.IndexFunc(notes, func(old note) bool {
				return old.label == n.label && old.title == n.title && slices.Equal(old.facts, n.facts)
			})
			if at < 0 {
				at, notes = len(notes), append(notes, n)
			}
			notes[at].drills = append(notes[at].drills, result.Scenario)
		}
	}
	for _, n := range notes {
		fmt.Fprintf(t, "\n%s %s\n", t.paint(n.label), Printable(n.title))
		t.line("  %-9s %s", "drill", n.drills[0])
		for _, name := range n.drills[1:] {
			t.line("  %-9s %s", "", name)
		}
		for _, fact := range slices.Concat(n.facts, n.example) {
			if fact[1] != "" {
				t.line("  %-9s %s", fact[0], fact[1])
			}
		}
	}
}

func notesOn(result *drill.Result) (notes []note) {
	for i := range result.Findings {
		notes = append(notes, findingNote(result, &result.Findings[i]))
	}
	for i := range result.SkippedFindings {
		n := findingNote(result, &result.SkippedFindings[i])
		n.label, n.example = "SKIPPED", nil
		n.title = fmt.Sprintf("nothing in this run shows that %s is on; --require %[1]s makes this a finding", cmp.Or(result.Requires, "its guardrail"))
		notes = append(notes, n)
	}
	if result.Reason != "" {
		n := note{label: "INCONCLUSIVE", title: result.Reason}
		if at := slices.IndexFunc(result.Steps, func(s drill.StepResult) bool { return s.Status == drill.Inconclusive }); at >= 0 {
			step := result.Steps[at]
			n.facts = [][2]string{{"step", step.Name + ", at " + step.At.String()}}
			n.example = [][2]string{{"answer", step.Answer}}
		}
		notes = append(notes, n)
	}
	return notes
}

func findingNote(result *drill.Result, f *drill.Finding) note {
	n := note{label: "FINDING", title: string(f.Cause) + ": " + advice[f.Cause]}
	if f.Baseline != "" {
		n.title = "(" + f.Baseline + ") " + n.title
	}
	step := f.Step
	if f.At.File != "" {
		step += ", at " + f.At.String()
	}
	n.facts = [][2]string{{"step", step}, {"expected", f.Expected}, {"got", f.Seen}}
	if f.Expected == "" {
		n.facts = append(n.facts, [2]string{"detail", f.Detail})
	}
	if f.Cause == drill.Forwarded && f.GotStatus >= 400 {
		n.facts = append(n.facts, [2]string{"note", fmt.Sprintf("refused but forwarded: the caller got %d", f.GotStatus)})
	}
	if f.Accepted != nil {
		n.label, n.facts = "ACCEPTED", append(n.facts, [2]string{"accepted", "until " + f.Accepted.Until + ": " + f.Accepted.Reason})
	}
	n.example = [][2]string{{"answer", stepOf(result, f).Answer}, {"run id", f.DrillRunID}, {"trace", result.TraceURL}}
	return n
}

func (t *terminal) footnotes(r *drill.Report) {
	var lines []string
	for _, f := range r.Fixed {
		lines = append(lines, fmt.Sprintf("fixed: %s, step %s (%s)", f.Scenario, f.Step, f.Cause))
	}
	for i := range r.Results {
		result := &r.Results[i]
		for _, step := range result.Steps {
			for _, reaction := range step.Reactions {
				if reaction.JoinedBy != "run_id" {
					lines = append(lines, fmt.Sprintf("note: %s: %s was joined by %s", result.Scenario, reaction.Source, reaction.JoinedBy))
				}
			}
		}
		for _, warning := range result.Warnings {
			lines = append(lines, "warning: "+result.Scenario+": "+warning)
		}
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, message := range r.Errors {
		lines = append(lines, strings.Split("error: "+message, "\n")...)
	}
	if len(lines) > 0 {
		t.line("")
	}
	for _, line := range lines {
		t.line("%s", line)
	}
}
