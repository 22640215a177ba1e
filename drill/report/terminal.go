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
	"mockryx/drill/report/view"
)

// Terminal writes the human report: every drill, then what needs attention, and last the verdict.
func Terminal(w io.Writer, r *drill.Report, color bool) error {
	t := &terminal{bufio.NewWriter(w), color}
	t.line("Run %s against %s", r.RunID, cmp.Or(r.Gateway, "no gateway"))
	if name := deploy(r); name != "" {
		t.line("Deploy of %s", name)
	}
	all := view.Families(r)
	t.overview(all)
	for _, f := range all {
		if g, worthShowing := f.Grid(); worthShowing {
			t.grid(g)
		}
	}
	for _, n := range notes(all) {
		t.note(n)
	}
	t.footnotes(r)
	for i, line := range view.Coverage(r) {
		if i == 0 {
			fmt.Fprint(t, "\nCoverage\n")
		}
		t.line("  %s", line)
	}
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
	"passed": "32", "held": "32", "HELD": "1;32", "HELD in part": "1;33",
	"failed": "1;31", "FAIL": "1;31", "LEAK": "1;31", "GAP": "1;31", "FINDING": "1;31",
	"inconclusive": "1;33", "UNCLEAR": "1;33", "INCONCLUSIVE": "1;33",
	"skipped": "33", "skipped_not_configured": "33", "SKIPPED": "33", "ACCEPTED": "33", "accepted": "33",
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

func (t *terminal) overview(all []view.Family) {
	if len(all) == 0 {
		return
	}
	worstFirst := []drill.Status{drill.Failed, drill.Inconclusive, drill.Skipped, drill.Passed, drill.NotOffered}
	rows := [][]string{{"STATUS", "SCENARIO", "CALLS", "BUDGET BURNED", "FINDINGS"}}
	for _, f := range all {
		status, calls, spent, findings := drill.NotOffered, 0, 0.0, 0
		for _, result := range f.Results {
			if slices.Index(worstFirst, result.Status) < slices.Index(worstFirst, status) {
				status = result.Status
			}
			calls, spent, findings = calls+result.Metrics.Calls, spent+result.Metrics.BudgetBurnedUSD, findings+len(result.Findings)
		}
		name := f.Name
		if f.Varied {
			name += " (" + plural(len(f.Results), "variant") + ")"
		}
		rows = append(rows, []string{string(status), name, fmt.Sprint(calls), fmt.Sprintf("$%.4f", spent), fmt.Sprint(findings)})
	}
	t.line("")
	t.table("", rows)
}

func (t *terminal) grid(g view.Grid) {
	rows := g.Words()
	if slices.Equal(g.Columns, []string{""}) {
		rows = rows[1:]
	} else if len(g.Columns) > widestHeading && strings.Contains(g.Columns[0], " ") {
		rows = append(stacked(rows[0]), rows[1:]...)
	}
	t.line("")
	t.line("%s", g.Name)
	t.table("  ", rows)
}

// widestHeading is how many columns fit a screen with their API and transport side by side.
const widestHeading = 4

// stacked puts each column's transport under its API, which it names once.
func stacked(heading []string) [][]string {
	apis, transports, previous := make([]string, len(heading)), make([]string, len(heading)), ""
	for i, column := range heading {
		api, transport, _ := strings.Cut(column, " ")
		transports[i] = transport
		if api != previous {
			apis[i], previous = api, api
		}
	}
	return [][]string{apis, transports}
}

func (t *terminal) note(n note) {
	fmt.Fprintf(t, "\n%s %s\n", t.paint(n.Label), Printable(n.Title))
	for _, line := range n.lines() {
		t.line("  %s", line)
	}
	if n.Result.TraceURL != "" && n.Label != "SKIPPED" {
		t.line("  %s", fact{"trace", n.Result.TraceURL})
	}
}

func (t *terminal) footnotes(r *drill.Report) {
	lines := remarks(r)
	for _, message := range r.Errors {
		// Indented, so that no line of it can pass for a verdict.
		lines = append(lines, strings.Split("error: "+strings.ReplaceAll(message, "\n", "\n       "), "\n")...)
	}
	if len(lines) > 0 {
		t.line("")
	}
	for _, line := range lines {
		t.line("%s", line)
	}
}
