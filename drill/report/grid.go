package report

import (
	"slices"
	"strings"

	"mockryx/drill"
)

// A family is a drill with its variants. A drill without vary is a family of one.
type family struct {
	name    string
	varied  bool
	results []*drill.Result
}

func families(r *drill.Report) []family {
	var all []family
	for i := range r.Results {
		result := &r.Results[i]
		if last := len(all) - 1; result.Family != "" && last >= 0 && all[last].name == result.Family {
			all[last].results = append(all[last].results, result)
		} else if result.Family != "" {
			all = append(all, family{result.Family, true, []*drill.Result{result}})
		} else {
			all = append(all, family{result.Scenario, false, []*drill.Result{result}})
		}
	}
	return all
}

// A grid lays out a family: where the payload was down the side, how it was sent across the top.
type grid struct {
	Name          string
	Rows, Columns []string
	cells         map[[2]string]*drill.Result // by row and column
}

var transport = map[string]string{"true": "stream", "false": "json"}

// grid also reports whether it is worth showing: one row of "held" says no more than a list.
func (f family) grid() (g grid, telling bool) {
	g = grid{Name: f.name, cells: map[[2]string]*drill.Result{}}
	for _, result := range f.results {
		v := result.Variant
		row, column := strings.TrimSpace(v.Place+" "+v.Spelling), strings.TrimSpace(v.API+" "+transport[v.Stream])
		if !slices.Contains(g.Rows, row) {
			g.Rows = append(g.Rows, row)
		}
		if !slices.Contains(g.Columns, column) {
			g.Columns = append(g.Columns, column)
		}
		g.cells[[2]string{row, column}] = result
	}
	return g, f.varied && (len(g.Rows) > 1 || f.mark() != "held")
}

// Cell is nil where a variant was not selected.
func (g grid) Cell(row, column string) *drill.Result { return g.cells[[2]string{row, column}] }

// words returns the heading, and then each row's name and marks.
func (g grid) words() [][]string {
	rows := [][]string{append([]string{""}, g.Columns...)}
	for _, name := range g.Rows {
		row := []string{name}
		for _, column := range g.Columns {
			row = append(row, mark(g.Cell(name, column)))
		}
		rows = append(rows, row)
	}
	return rows
}

// mark is a drill's outcome in a word. Only what needs attention is in capitals.
func mark(result *drill.Result) string {
	switch {
	case result == nil:
		return "-"
	case slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return counts(f) && f.Cause == drill.Forwarded }):
		return "LEAK"
	case slices.ContainsFunc(result.Findings, counts):
		return "FAIL"
	case doubt(result) != "":
		return "UNCLEAR"
	case len(result.Findings) > 0:
		return "accepted"
	case result.Status == drill.Skipped:
		return "skipped"
	default:
		return "held"
	}
}

// mark is that of the worst variant.
func (f family) mark() string {
	worstFirst := []string{"LEAK", "FAIL", "UNCLEAR", "accepted", "skipped", "held"}
	worst := len(worstFirst) - 1
	for _, result := range f.results {
		worst = min(worst, slices.Index(worstFirst, mark(result)))
	}
	return worstFirst[worst]
}

// counts reports whether a finding counts against the verdict.
func counts(f drill.Finding) bool { return f.Accepted == nil }
