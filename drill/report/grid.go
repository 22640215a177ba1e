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
	rows, columns []string
	cells         map[[2]string]*drill.Result // by row and column; nil where a variant was not selected
}

func (f family) grid() grid {
	g := grid{cells: map[[2]string]*drill.Result{}}
	transport := map[string]string{"true": "stream", "false": "json"}
	for _, result := range f.results {
		v := result.Variant
		row, column := strings.TrimSpace(v.Place+" "+v.Spelling), strings.TrimSpace(v.API+" "+transport[v.Stream])
		if !slices.Contains(g.rows, row) {
			g.rows = append(g.rows, row)
		}
		if !slices.Contains(g.columns, column) {
			g.columns = append(g.columns, column)
		}
		g.cells[[2]string{row, column}] = result
	}
	return g
}

// mark is a cell's word. Only what needs attention is in capitals.
func mark(result *drill.Result) string {
	switch {
	case result == nil:
		return "-"
	case hasCause(result, drill.Forwarded):
		return "LEAK"
	case len(result.Findings) > 0:
		return "FAIL"
	case result.Status == drill.Passed:
		return "held"
	case result.Status == drill.Skipped:
		return "skipped"
	default:
		return "UNCLEAR"
	}
}

func hasCause(result *drill.Result, cause drill.Cause) bool {
	return slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.Cause == cause })
}
