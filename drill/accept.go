package drill

import (
	"fmt"
	"slices"
	"time"

	"mockryx/drill/scenario"
)

// An Acceptance keeps a known gap out of the verdict for a time.
type Acceptance struct {
	Drill  string // a name, in which * stands for any text
	Cause  Cause
	Reason string
	Until  time.Time // the last day on which it applies, in UTC
	// Step is a name like Drill. Without it, a step that has passed before is not covered.
	Step string
}

// accept marks the findings that an entry covers. Expiry goes by the time of the run.
func (r *Report) accept(entries []Acceptance) {
	if len(entries) == 0 {
		return
	}
	off := map[string]bool{}
	guards, _ := cellsOf(r.Results)
	for _, g := range guards {
		off[g.name] = g.off() || g.passed == nil && g.shrunk == nil
	}
	for i := range r.Results {
		result := &r.Results[i]
		for j := range result.Findings {
			f, why := &result.Findings[j], ""
			for _, a := range entries {
				if !a.names(result, f) {
					continue
				}
				if refused := a.whyNot(result, f, r.GeneratedAt, off[result.GuardName()]); refused != "" {
					why = refused
				} else {
					f.Accepted = &Accepted{Reason: a.Reason, Until: a.Until.Format(time.DateOnly)}
				}
			}
			if f.Accepted == nil && why != "" && !slices.Contains(r.Warnings, why) {
				r.Warnings = append(r.Warnings, why)
			}
			// FAIL-CLOSED policy-accept-hides-no-doubt
			if doubt := result.Steps[f.StepIndex].Reason; f.Accepted != nil && doubt != "" && result.Reason == "" {
				result.Reason = fmt.Sprintf("step %q: %s", f.Step, doubt)
			}
			// END-FAIL-CLOSED
		}
	}
}

func (a *Acceptance) names(r *Result, f *Finding) bool {
	drill := scenario.Glob(a.Drill, r.Scenario) || r.Family != "" && scenario.Glob(a.Drill, r.Family)
	cause := f.Cause == a.Cause || f.Leaked && a.Cause == Forwarded
	return drill && cause && (a.Step == "" || scenario.Glob(a.Step, f.Step))
}

// whyNot says why an entry does not cover a finding that it names, if it does not.
func (a *Acceptance) whyNot(r *Result, f *Finding, now time.Time, guardIsOff bool) string {
	entry := fmt.Sprintf("the acceptance of %s in %s", a.Cause, a.Drill)
	switch {
	case (&scenario.Acceptance{Until: a.Until}).Expired(now):
		return entry + " expired on " + a.Until.Format(time.DateOnly)
	// FAIL-CLOSED policy-accept-no-whole-guard
	case guardIsOff && (r.Family == "" || a.Drill != r.Scenario): // one that names a single variant still applies
		return fmt.Sprintf("%s does not apply, since the guard %s is wholly off", entry, r.GuardName())
	// END-FAIL-CLOSED
	case f.Leaked && a.Cause == Mismatch:
		return fmt.Sprintf("%s does not cover step %q, which leaked; that takes cause: forwarded", entry, f.Step)
	// A guardrail that vanished has held before by its nature.
	case a.Step == "" && f.Cause != Vanished && slices.Contains(r.Standing.PassedSteps, f.Step):
		return fmt.Sprintf("%s does not cover a step that has passed before; that takes step: %s", entry, f.Step)
	}
	return ""
}
