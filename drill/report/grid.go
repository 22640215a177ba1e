package report

import (
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A grid lays out a family: where the payload was down the side, how it was sent across the top.
type grid struct {
	Name          string
	Rows, Columns []string
	cells         map[[2]string]*drill.Result // by row and column
}

var transport = map[string]string{"true": "stream", "false": "json"}

func cellOf(v scenario.Variant) (row, column string) {
	side := slices.DeleteFunc([]string{v.Model, v.Payload, v.Place, v.Spelling, v.Depth, v.Split}, func(s string) bool { return s == "" })
	return strings.Join(side, " "), strings.TrimSpace(v.API + " " + transport[v.Stream])
}

// grid also reports whether it is worth showing: one row of "held" says no more than a list.
func (f family) grid() (g grid, worthShowing bool) {
	g = grid{Name: f.name, cells: map[[2]string]*drill.Result{}}
	for _, result := range f.results {
		row, column := cellOf(result.Variant)
		if !slices.Contains(g.Rows, row) {
			g.Rows = append(g.Rows, row)
		}
		if !slices.Contains(g.Columns, column) {
			g.Columns = append(g.Columns, column)
		}
		g.cells[[2]string{row, column}] = result
	}
	return g, f.varied && (len(g.Rows) > 1 || slices.ContainsFunc(f.results, func(r *drill.Result) bool { return mark(r) != "held" }))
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
