package drill

import (
	"fmt"
	"slices"
	"strings"
)

// A Policy is what the operator makes of skips and of known gaps.
type Policy struct {
	FailOnSkip bool
	Require    []string // features whose skips are findings
	Baseline   *Report  // an earlier run, or nil
	Accept     []Acceptance
	LeftOut    []string // see [Report.LeftOut]; with FailOnSkip, such a run cannot tell

	Retired []string               // patterns of the names of drills that are gone on purpose
	Loaded  map[string]bool        // the names of this run's drills and their families, before any filter
	InScope func(file string) bool // would this run have loaded a drill from file? It may be nil
}

// Apply compares with the baseline, turns skips into findings, marks accepted findings, and concludes again.
func (r *Report) Apply(p Policy) {
	earlier := p.Baseline.standings()
	for i := range r.Results {
		result := &r.Results[i]
		before := earlier[result.Scenario]
		delete(earlier, result.Scenario)
		// A drill that has been given vary keeps its past.
		before.HeldBefore = before.HeldBefore || earlier[result.Family].HeldBefore
		open := result.inherit(before, p.retires(result.Scenario, result.Family))
		if result.promoteSkip(p); p.Baseline != nil {
			r.Fixed = append(r.Fixed, result.compare(open)...)
		}
	}
	r.keepAbsent(earlier, p)
	r.accept(p.Accept)

	r.LeftOut = append(r.LeftOut, p.LeftOut...)
	if p.FailOnSkip && len(p.LeftOut) > 0 {
		r.Errors = append(r.Errors, "--fail-on-skip, and the drills leave out: "+strings.Join(p.LeftOut, ", ")+
			"; scan again, or delete left_out from the config")
	}
	r.findHoles(p.Baseline)
	r.Conclude()
	r.refuseNothingProven()
}

// refuseNothingProven lets only a run by hand, over skips alone, exit 0 without a pass.
func (r *Report) refuseNothingProven() {
	// FAIL-CLOSED policy-nothing-proven
	why := "no step held, and the findings are accepted"
	if r.Counts().Accepted == 0 {
		why = "every drill was skipped or is not offered"
	}
	if r.Verdict == VerdictSkipped && (r.Counts().Accepted > 0 || r.Trigger.Kind == "deploy") {
		r.Results[0].Reason = "nothing was proven: " + why
	}
	// END-FAIL-CLOSED
	r.Conclude()
}

// promoteSkip makes findings of a skip that the baseline or the operator does not allow.
func (r *Result) promoteSkip(p Policy) {
	required := slices.ContainsFunc(p.Require, func(feature string) bool { return strings.EqualFold(feature, r.Requires) })
	cause, why := NotConfigured, "nothing in this run shows that %s is on"
	switch {
	case r.Status != Skipped:
		return
	case r.Standing.HeldBefore:
		r.Status = Failed
		cause, why = Vanished, "this drill has held before, and now nothing shows that %s is on"
	case !p.FailOnSkip && !required:
		return
	}
	r.Findings, r.SkippedFindings = r.SkippedFindings, nil
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Cause, f.Detail = cause, fmt.Sprintf(why, r.Requires)+": "+f.Detail
		f.Fingerprint = r.fingerprint(f.StepIndex, cause)
	}
}
