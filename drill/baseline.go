package drill

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"mockryx/drill/scenario"
)

// standings returns what r, which may be nil, hands on to the next run.
func (r *Report) standings() map[string]Standing {
	if r == nil {
		return nil
	}
	all := map[string]Standing{}
	maps.Copy(all, r.Absent)
	for i := range r.Results {
		result := &r.Results[i]
		s := Standing{File: result.At.File, Family: result.Family, Lock: result.Lock}
		s.HeldBefore = result.Status == Passed || result.Standing.HeldBefore
		s.Open, s.PassedSteps = slices.Clone(result.Standing.Open), slices.Clone(result.Standing.PassedSteps)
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

func (s Standing) tested() bool { return s.HeldBefore || len(s.Open) > 0 }

func (p *Policy) retires(names ...string) bool {
	return slices.ContainsFunc(p.Retired, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && scenario.Glob(pattern, name) })
	})
}

const orRetire = "if that is on purpose, list it under retired in the config"

// inherit takes over a drill's standing, and returns its open findings. What was tested
// before and is not now leaves the drill in doubt. If it is retired, that is forgotten instead.
func (r *Result) inherit(before Standing, retired bool) (open []FindingRef) {
	statusOf := func(name string) Status {
		if at := slices.IndexFunc(r.Steps, func(s StepResult) bool { return s.Name == name }); at >= 0 {
			return r.Steps[at].Status
		}
		return NotOffered
	}
	gone := func(step string) bool { return statusOf(step) == NotOffered }
	steps, open := slices.Clone(before.PassedSteps), slices.Clone(before.Open)
	if retired {
		steps, open = slices.DeleteFunc(steps, gone), slices.DeleteFunc(open, func(f FindingRef) bool { return gone(f.Step) })
		before.HeldBefore = before.HeldBefore && r.Status != NotOffered && r.Status != Skipped
	}
	r.Standing.HeldBefore = before.HeldBefore
	r.Standing.PassedSteps = slices.DeleteFunc(slices.Clone(steps), func(name string) bool { return statusOf(name) == Passed })
	for _, f := range open {
		steps = append(steps, f.Step)
	}
	r.requireTested(before, steps, gone)
	return open
}

// requireTested puts the drill in doubt if it, or one of the steps that were tested before, is gone.
func (r *Result) requireTested(before Standing, steps []string, gone func(step string) bool) {
	// FAIL-CLOSED policy-no-longer-offered
	switch at := slices.IndexFunc(steps, gone); {
	case r.Reason != "":
	case r.Status == NotOffered && (before.HeldBefore || at >= 0):
		r.Reason = "it was tested before, and the gateway no longer offers it; " + orRetire
	case at >= 0:
		r.Reason = fmt.Sprintf("its step %q was tested before, and is gone or no longer offered; %s", steps[at], orRetire)
	}
	// END-FAIL-CLOSED
}

// keepAbsent remembers the baseline's drills that this run has left out. One whose file has lost it is inconclusive.
func (r *Report) keepAbsent(absent map[string]Standing, p Policy) {
	r.Absent = absent
	if p.InScope == nil || len(r.Results) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		s := absent[name]
		// A lock says by itself what must be tested, and its results are only those that there is something to say of.
		if p.Loaded[s.Lock] && s.Open == nil {
			delete(absent, name)
		}
		if !s.tested() || s.File == "" || !p.InScope(s.File) || p.Loaded[name] || p.Loaded[s.Lock] {
			continue
		}
		// FAIL-CLOSED policy-drill-lost
		if !p.retires(name, s.Family, s.Lock) {
			r.Results = append(r.Results, Result{
				Scenario: name, Family: s.Family, Lock: s.Lock, At: scenario.Position{File: s.File}, Standing: s,
				Status: Inconclusive, Reason: "it was tested before, and its file no longer has it; " + orRetire,
			})
		}
		// END-FAIL-CLOSED
		delete(absent, name)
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

// Fingerprint identifies a finding across runs. It depends on nothing but its arguments.
func Fingerprint(drill, step string, cause Cause) string {
	sum := sha256.Sum256([]byte(drill + "\x00" + step + "\x00" + string(cause)))
	return hex.EncodeToString(sum[:8])
}

// namesakes counts the earlier steps that have the name of this one.
func (r *Result) namesakes(index int) (n int) {
	for i := range r.Steps[:index] {
		if r.Steps[i].Name == r.Steps[index].Name {
			n++
		}
	}
	return n
}

func (r *Result) fingerprint(index int, cause Cause) string {
	name := r.Steps[index].Name
	if n := r.namesakes(index); n > 0 {
		name += fmt.Sprint("\x00", n)
	}
	return Fingerprint(r.Scenario, name, cause)
}
