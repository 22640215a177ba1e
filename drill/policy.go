package drill

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mockryx/drill/scenario"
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

// An Acceptance keeps a known gap out of the verdict for a time.
type Acceptance struct {
	Drill  string // a name, in which * stands for any text
	Cause  Cause
	Reason string
	Until  time.Time // the last day on which it applies, in UTC
	// Step is a name like Drill. Without it, a step that has passed before is not covered.
	Step string
}

// Apply turns skips into findings, compares with the baseline, marks accepted
// findings, and concludes again. Expiry goes by the time of the run.
func (r *Report) Apply(p Policy) {
	earlier := p.Baseline.standings()
	for i := range r.Results {
		result := &r.Results[i]
		before := earlier[result.Scenario]
		delete(earlier, result.Scenario)
		// A drill that has been given vary keeps its past.
		result.Standing.HeldBefore = before.HeldBefore || earlier[result.Family].HeldBefore
		result.Standing.PassedSteps = slices.DeleteFunc(slices.Clone(before.PassedSteps), func(name string) bool {
			return !slices.ContainsFunc(result.Steps, func(s StepResult) bool { return s.Name == name && s.Status != Passed })
		})
		if at := slices.IndexFunc(before.PassedSteps, result.lacksStep); at >= 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("step %q has passed before and is gone; a renamed step starts afresh", before.PassedSteps[at]))
		}
		if result.Status == NotOffered && before.HeldBefore {
			result.Warnings = append(result.Warnings, "this variant has held before, and the gateway no longer offers it")
		}
		result.promoteSkip(p)
		if p.Baseline != nil {
			r.Fixed = append(r.Fixed, result.compare(slices.Clone(before.Open))...)
		}
	}
	r.Absent = earlier
	r.noteDropped(p.Baseline)
	for _, acceptance := range p.Accept {
		r.accept(acceptance)
	}
	r.LeftOut = append(r.LeftOut, p.LeftOut...)
	if p.FailOnSkip && len(p.LeftOut) > 0 {
		r.Errors = append(r.Errors, "--fail-on-skip, and the drills leave out: "+strings.Join(p.LeftOut, ", ")+"; scan again, or delete left_out from the config")
	}
	r.findHoles(p.Baseline)
	r.Conclude()
}

func (r *Result) lacksStep(name string) bool {
	return !slices.ContainsFunc(r.Steps, func(s StepResult) bool { return s.Name == name })
}

// standings returns what r, which may be nil, hands on to the next run.
func (r *Report) standings() map[string]Standing {
	if r == nil {
		return nil
	}
	all := map[string]Standing{}
	maps.Copy(all, r.Absent)
	for i := range r.Results {
		result := &r.Results[i]
		s := Standing{HeldBefore: result.Status == Passed || result.Standing.HeldBefore, Open: slices.Clone(result.Standing.Open)}
		s.PassedSteps = slices.Clone(result.Standing.PassedSteps)
		for _, step := range result.Steps {
			if step.Status == Passed && !slices.Contains(s.PassedSteps, step.Name) {
				s.PassedSteps = append(s.PassedSteps, step.Name)
			}
		}
		for _, f := range result.Findings {
			s.HeldBefore, s.Open = s.HeldBefore || f.Cause == Vanished, append(s.Open, f.FindingRef)
		}
		all[result.Scenario] = s
	}
	return all
}

// noteDropped warns once about drills that passed or failed in the baseline and were not run now.
func (r *Report) noteDropped(baseline *Report) {
	if baseline == nil || len(r.Results) == 0 {
		return
	}
	var dropped []string
	for i := range baseline.Results {
		old := &baseline.Results[i]
		if left := r.Absent[old.Scenario]; left.HeldBefore || len(left.Open) > 0 {
			dropped = append(dropped, old.Scenario)
		}
	}
	if len(dropped) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("drills that have passed or failed in the baseline and are not in this run: %d, such as %s", len(dropped), dropped[0]))
	}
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

// compare marks each finding new or known, and returns the earlier ones that are fixed.
func (r *Result) compare(open []FindingRef) (fixed []FindingRef) {
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Baseline = "new"
		if at := slices.IndexFunc(open, func(old FindingRef) bool { return old.Fingerprint == f.Fingerprint }); at >= 0 {
			f.Baseline, open = "known", slices.Delete(open, at, at+1)
		}
	}
	unclear := r.Reason != "" || r.Status == NotOffered || slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Cause == Unreachable })
	for _, old := range open {
		stillMisses := slices.ContainsFunc(r.Steps, func(s StepResult) bool { return s.Name == old.Step && s.Status != Passed })
		switch {
		case unclear:
			r.Standing.Open = append(r.Standing.Open, old)
		case !stillMisses:
			fixed = append(fixed, old)
		}
	}
	return fixed
}

func (r *Report) accept(a Acceptance) {
	until := a.Until.Format(time.DateOnly)
	expired := !r.GeneratedAt.Before(a.Until.AddDate(0, 0, 1))
	matched := false
	for i := range r.Results {
		result := &r.Results[i]
		if !scenario.Glob(a.Drill, result.Scenario) && (result.Family == "" || !scenario.Glob(a.Drill, result.Family)) {
			continue
		}
		for j := range result.Findings {
			switch f := &result.Findings[j]; {
			case f.Cause != a.Cause && (!f.Leaked || a.Cause != Forwarded) || a.Step != "" && !scenario.Glob(a.Step, f.Step):
			case expired:
				matched = true
			case f.Leaked && a.Cause == Mismatch:
				result.Warnings = append(result.Warnings, fmt.Sprintf("step %q leaked, which only an accept entry with cause: forwarded covers", f.Step))
			// A guardrail that vanished has held before by its nature.
			case a.Step == "" && f.Cause != Vanished && slices.Contains(result.Standing.PassedSteps, f.Step):
				result.Warnings = append(result.Warnings, fmt.Sprintf("step %q has passed before, so only an accept entry with step: %[1]s covers it", f.Step))
			default:
				if f.Accepted == nil && f.Baseline == "new" && slices.Contains(result.Standing.PassedSteps, f.Step) {
					result.Warnings = append(result.Warnings, fmt.Sprintf("step %q has passed before, and an accept entry now covers its failure", f.Step))
				}
				f.Accepted = &Accepted{Reason: a.Reason, Until: until}
			}
		}
	}
	if matched && expired {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the acceptance of %s in %s expired on %s", a.Cause, a.Drill, until))
	}
}

// Fingerprint identifies a finding across runs. It depends on nothing but its arguments.
func Fingerprint(drill, step string, cause Cause) string {
	sum := sha256.Sum256([]byte(drill + "\x00" + step + "\x00" + string(cause)))
	return hex.EncodeToString(sum[:8])
}

// fingerprint numbers a step whose name an earlier step has too.
func (r *Result) fingerprint(index int, cause Cause) string {
	name, namesakes := r.Steps[index].Name, 0
	for _, step := range r.Steps[:index] {
		if step.Name == name {
			namesakes++
		}
	}
	if namesakes > 0 {
		name += fmt.Sprint("\x00", namesakes)
	}
	return Fingerprint(r.Scenario, name, cause)
}
