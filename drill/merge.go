package drill

import (
	"cmp"
	"slices"

	"mockryx/drill/scenario"
)

// Merge adds what a later part of the same run has found.
func (r *Report) Merge(part *Report) {
	r.Results, r.Mended = append(r.Results, part.Results...), append(r.Mended, part.Mended...)
	r.Errors, r.Warnings = append(r.Errors, part.Errors...), append(r.Warnings, part.Warnings...)
	r.NotGuarded, r.NotTested = append(r.NotGuarded, part.NotGuarded...), append(r.NotTested, part.NotTested...)
	r.DurationMS, r.Interrupted = r.DurationMS+part.DurationMS, r.Interrupted || part.Interrupted
	r.MCPBroker = cmp.Or(r.MCPBroker, part.MCPBroker)
	for _, c := range part.Coverage {
		at := slices.IndexFunc(r.Coverage, func(own Coverage) bool { return own.Topic == c.Topic })
		if at < 0 {
			r.Coverage = append(r.Coverage, c)
			continue
		}
		// Each name stands once, under the best that either part can say of it.
		told := map[string]bool{}
		once := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Concat(a, b), func(name string) (before bool) {
				before, told[name] = told[name], true
				return before
			})
		}
		own := &r.Coverage[at]
		own.Drilled, own.NotOffered = once(own.Drilled, c.Drilled), once(own.NotOffered, c.NotOffered)
		own.NotDrilled = once(own.NotDrilled, c.NotDrilled)
	}
	r.Conclude()
}

// Locate points all of a report's positions at the start of a file.
func (r *Report) Locate(file string) {
	at := scenario.Position{File: file}
	for i := range r.Results {
		result := &r.Results[i]
		result.At = at
		for j := range result.Steps {
			result.Steps[j].At = at
		}
		for j := range result.Findings {
			result.Findings[j].At = at
		}
	}
}
