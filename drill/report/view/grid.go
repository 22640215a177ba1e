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
	Mixed         bool                        // its cells do not all have one mark
	cells         map[[2]string]*drill.Result // by row and column
}

// transport names the values of the axis stream.
var transport = map[string]string{"true": "stream", "false": "json"}

// cellOf returns a variant's place in its grid.
func cellOf(v scenario.Variant) (row, column string) {
	side := []string{v.Model, v.Caller, v.Payload, v.Place, v.Spelling, v.Depth, v.Split, v.Path, v.Wire, v.Beside, v.Switch}
	side = slices.DeleteFunc(side, func(s string) bool { return s == "" })
	return strings.Join(side, " "), strings.TrimSpace(v.API + " " + transport[v.Stream])
}

// grid also reports whether it is worth showing: one that holds throughout says no more than the tally.
func (f Family) grid() (g Grid, worthShowing bool) {
	g = Grid{Name: f.Name, cells: map[[2]string]*drill.Result{}}
	rows, marks := map[string]bool{}, map[string]bool{}
	for _, result := range f.Results {
		row, column := cellOf(result.Variant)
		if !rows[row] {
			rows[row], g.Rows = true, append(g.Rows, row)
		}
		if !slices.Contains(g.Columns, column) {
			g.Columns = append(g.Columns, column)
		}
		g.cells[[2]string{row, column}], marks[Mark(result)] = result, true
	}
	g.Mixed = len(marks) > 1
	return g, f.Results[0].Family != "" && (g.Mixed || !marks["held"])
}

// Grids returns those of a report that are worth showing. Those that spoil the verdict come first.
func Grids(r *drill.Report) []Grid {
	var urgent, others []Grid
	for _, f := range Families(r) {
		switch g, worthShowing := f.grid(); {
		case !worthShowing:
		case f.Mark() != strings.ToLower(f.Mark()):
			urgent = append(urgent, g)
		default:
			others = append(others, g)
		}
	}
	return append(urgent, others...)
}

// Cell is nil where a variant was not selected.
func (g Grid) Cell(row, column string) *drill.Result { return g.cells[[2]string{row, column}] }
