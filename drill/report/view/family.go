package view

import (
	"cmp"
	"slices"

	"mockryx/drill"
)

// A Family is a drill with its variants. A drill without vary is a family of one.
type Family struct {
	Name    string
	Results []*drill.Result
}

// Families returns the drills of a report, in its order.
func Families(r *drill.Report) []Family {
	var all []Family
	for i := range r.Results {
		result := &r.Results[i]
		name := cmp.Or(result.Family, result.Scenario)
		if last := len(all) - 1; result.Family != "" && last >= 0 && all[last].Name == name {
			all[last].Results = append(all[last].Results, result)
		} else {
			all = append(all, Family{name, []*drill.Result{result}})
		}
	}
	return all
}

// Mark is a drill's outcome in a word. Only what needs attention is in capitals.
func Mark(result *drill.Result) string {
	switch {
	case result == nil:
		return "-"
	case slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return Unaccepted(f) && f.Leak() }):
		return "LEAK"
	case slices.ContainsFunc(result.Findings, Unaccepted):
		return "FAIL"
	case Doubt(result) != "":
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

// Mark is that of the worst variant.
func (f Family) Mark() string {
	worstFirst := []string{"LEAK", "FAIL", "UNCLEAR", "accepted", "skipped", "held", "n/a"}
	worst := len(worstFirst) - 1
	for _, result := range f.Results {
		worst = min(worst, slices.Index(worstFirst, Mark(result)))
	}
	return worstFirst[worst]
}

// Unaccepted reports whether a finding counts against the verdict.
func Unaccepted(f drill.Finding) bool { return f.Accepted == nil }
