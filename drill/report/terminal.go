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
	"mockryx/internal/prose"
)

// Terminal writes the human report: the holes, what else there is to know, the evidence, and last the verdict.
func Terminal(w io.Writer, r *drill.Report, color bool) error {
	return renderTerminal(w, view.Of(r), color, false)
}

// Summary is [Terminal] on one screen: without the coverage, the evidence and the grids.
func Summary(w io.Writer, r *drill.Report, color bool) error {
	return renderTerminal(w, view.Of(r), color, true)
}

func renderTerminal(w io.Writer, r *view.Run, color, brief bool) error {
	buffer := bufio.NewWriter(w)
	t := &terminal{buffer, color}
	t.line("Run %s against %s", r.RunID, cmp.Or(r.Gateway, "no gateway"))
	if r.Deploy != "" {
		t.line("Deploy of %s", r.Deploy)
	}
	t.holes(r)
	for _, s := range r.Sections {
		if s.Title != view.Reactions && (!brief || s.Title != view.Covered) {
			t.line("\n%s", s.Title)
			for _, note := range s.Notes {
				for _, line := range noteLines(s, note, !brief) {
					t.line("  %s", line) // indented, so that none can pass for a verdict
				}
			}
		}
	}
	if !brief {
		t.details(r)
	} else if len(r.Lines) > 0 {
		t.line("\nWith --report scan.html you get the evidence of each hole. To repeat the first:")
		t.line("  %s", r.Repeat(r.Lines[0].Holes[0].Evidence).Command)
	}
	cost := r.Cost()
	t.line("\n%s %s, $%.4f burned.", r.Tally, prose.Plural(cost.Calls, "call"), cost.BudgetBurnedUSD)
	fmt.Fprintln(t, t.paint(r.Headline()))
	return buffer.Flush()
}

// details gives the evidence of each line that is not accepted, and then the grids that say more than one word could.
func (t *terminal) details(r *view.Run) {
	for _, line := range r.Lines {
		if h := line.Holes[0]; h.Finding != nil && line.Standing != "accepted" {
			t.line("\nHOLE %s", h.Summary)
			for _, fact := range factLines(r, h) {
				t.line("  %s", fact)
			}
		}
	}
	for _, g := range view.Grids(r.Report) {
		if g.Mixed && r.ExitCode != 0 {
			t.grid(g)
		}
	}
}

// factLines ends with the command that repeats the hole. No line starts with text from outside.
func factLines(r *view.Run, h view.Hole) (lines []string) {
	for _, fact := range h.Facts() {
		lines = append(lines, fact.String())
	}
	if h.Result != nil {
		lines = append(lines, view.Fact{Name: "repeat", Value: r.Repeat(h.Evidence).Command}.String())
	}
	return lines
}

type terminal struct {
	io.Writer
	color bool
}

// line keeps the line breaks of its format, and spells out those of its texts.
func (t *terminal) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = prose.Printable(text)
		}
	}
	fmt.Fprintf(t, format+"\n", args...)
}

var colors = map[string]string{
	"held": "32", "fixed": "32", "HELD": "1;32",
	"FAIL": "1;31", "LEAK": "1;31", "GAP": "1;31", "new": "1;31", "critical": "1;31", "high": "31",
	"UNCLEAR": "1;33", "INCONCLUSIVE": "1;33", "SKIPPED": "33", "skipped": "33", "accepted": "33", "medium": "33",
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
			row[i] = prose.Printable(row[i])
			widths[i] = max(widths[i], min(utf8.RuneCountInString(row[i]), widest))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			if widths[i] > 0 {
				line += t.paint(cell) + strings.Repeat(" ", max(widths[i]-utf8.RuneCountInString(cell), 0)+2)
			}
		}
		fmt.Fprintln(t, strings.TrimRight(line, " "))
	}
}

func (t *terminal) holes(r *view.Run) {
	var rows [][]string
	for _, line := range r.Lines {
		rows = append(rows, []string{line.Standing, string(line.Severity), line.Summary})
		if line.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + line.Fix})
		}
	}
	if rows != nil {
		fmt.Fprintf(t, "\n%s\n\n", t.paint(r.Headline()))
		t.table("", rows)
	}
}

func noteLines(s view.Section, note view.Note, withFacts bool) []string {
	lines := []string{note.Text}
	if s.Title == view.Errors {
		lines = strings.Split(note.Text, "\n")
	}
	for _, fact := range note.Facts() {
		if withFacts && fact.Name != "drill" { // the text names it
			lines = append(lines, "  "+fact.String())
		}
	}
	return lines
}

// grid puts each column's transport under its API, so that eight columns fit a screen.
func (t *terminal) grid(g view.Grid) {
	rows := [][]string{{""}, {""}}
	for _, column := range g.Columns {
		api, transport, _ := strings.Cut(column, " ")
		rows[0], rows[1] = append(rows[0], api), append(rows[1], transport)
	}
	rows = slices.DeleteFunc(rows, func(heading []string) bool { return strings.Join(heading, "") == "" })
	for _, name := range g.Rows {
		row := []string{name}
		for _, column := range g.Columns {
			row = append(row, view.Mark(g.Cell(name, column)))
		}
		rows = append(rows, row)
	}
	t.line("\nGrid of %s", g.Name)
	t.table("  ", rows)
}
