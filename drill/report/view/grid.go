package view

import (
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A Grid lays out a family: where the payload was down the side, how it was sent across the top.
type Grid struct {
	Name          string
	Rows, Columns []string
	cells         map[[2]string]*drill.Result // by row and column
}

// Transport names the values of the axis stream.
var Transport = map[string]string{"true": "stream", "false": "json"}

// CellOf returns a variant's place in its grid.
func CellOf(v scenario.Variant) (row, column string) {
	side := slices.DeleteFunc([]string{v.Model, v.Payload, v.Place, v.Spelling, v.Depth, v.Split}, func(s string) bool { return s == "" })
	return strings.Join(side, " "), strings.TrimSpace(v.API + " " + Transport[v.Stream])
}

// Grid also reports whether it is worth showing: one row of "held" says no more than a list.
func (f Family) Grid() (g Grid, worthShowing bool) {
	g = Grid{Name: f.Name, cells: map[[2]string]*drill.Result{}}
	for _, result := range f.Results {
		row, column := CellOf(result.Variant)
		if !slices.Contains(g.Rows, row) {
			g.Rows = append(g.Rows, row)
		}
		if !slices.Contains(g.Columns, column) {
			g.Columns = append(g.Columns, column)
		}
		g.cells[[2]string{row, column}] = result
	}
	return g, f.Varied && (len(g.Rows) > 1 || slices.ContainsFunc(f.Results, func(r *drill.Result) bool { return Mark(r) != "held" }))
}

// Grids returns those of a report that are worth showing. Those that spoil the verdict come first.
func Grids(r *drill.Report) []Grid {
	var urgent, others []Grid
	spoils := func(r *drill.Result) bool { return slices.Contains([]string{"LEAK", "FAIL", "UNCLEAR"}, Mark(r)) }
	for _, f := range Families(r) {
		switch g, worthShowing := f.Grid(); {
		case !worthShowing:
		case slices.ContainsFunc(f.Results, spoils):
			urgent = append(urgent, g)
		default:
			others = append(others, g)
		}
	}
	return append(urgent, others...)
}

// Cell is nil where a variant was not selected.
func (g Grid) Cell(row, column string) *drill.Result { return g.cells[[2]string{row, column}] }

// Words returns the heading, and then each row's name and marks.
func (g Grid) Words() [][]string {
	rows := [][]string{append([]string{""}, g.Columns...)}
	for _, name := range g.Rows {
		row := []string{name}
		for _, column := range g.Columns {
			row = append(row, Mark(g.Cell(name, column)))
		}
		rows = append(rows, row)
	}
	return rows
}
