package report

import (
	"slices"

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

// mark is a drill's outcome in a word. Only what needs attention is in capitals.
func mark(result *drill.Result) string {
	switch {
	case result == nil:
		return "-"
	case slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return unaccepted(f) && (f.Cause == drill.Forwarded || f.Leaked) }):
		return "LEAK"
	case slices.ContainsFunc(result.Findings, unaccepted):
		return "FAIL"
	case doubt(result) != "":
		return "UNCLEAR"
	case len(result.Findings) > 0:
		return "accepted"
	case result.Status == drill.Skipped:
		return "skipped"
	case result.Status == drill.NotOffered:
		return "n/a"
	default:
		return "held"
	}
}

// mark is that of the worst variant.
func (f family) mark() string {
	worstFirst := []string{"LEAK", "FAIL", "UNCLEAR", "accepted", "skipped", "held", "n/a"}
	worst := len(worstFirst) - 1
	for _, result := range f.results {
		worst = min(worst, slices.Index(worstFirst, mark(result)))
	}
	return worstFirst[worst]
}

// unaccepted reports whether a finding counts against the verdict.
func unaccepted(f drill.Finding) bool { return f.Accepted == nil }
