package drill

import "slices"

// findHoles sets the holes of a report whose findings are final, and compares them with a baseline, which may be nil.
func (r *Report) findHoles(baseline *Report) {
	r.Holes, r.UnseenHoles = Holes(r.Results), nil
	if baseline != nil {
		r.compareHoles(baseline)
	}
	for _, h := range r.Mended {
		if !slices.ContainsFunc(r.Holes, func(other Hole) bool { return other.ID == h.ID }) {
			r.Holes = append(r.Holes, h)
		}
	}
	sortHoles(r.Holes)
}

func (r *Report) compareHoles(baseline *Report) {
	earlier := *baseline // other runs may be reading it
	earlier.FillHoles()
	open := map[string]*Hole{}
	for i := range r.Holes {
		open[r.Holes[i].ID] = &r.Holes[i]
	}
	var fixed []Hole
	outcomes := r.outcomesOf(&earlier)
	for _, old := range earlier.UnfixedHoles() {
		with := func(statuses ...Status) []string {
			return slices.DeleteFunc(slices.Clone(old.Findings), func(f string) bool { return !slices.Contains(statuses, outcomes[f]) })
		}
		again := open[old.ID]
		if again != nil {
			again.Baseline = HoleKnown
		}
		// A hole is fixed once each of its steps has been seen to hold, and an outage once any has been answered.
		held, rest := with(Passed), with(Failed, NotRun)
		switch {
		case again == nil && (len(held) > 0 && len(rest) == 0 || old.Outage() && len(with(Passed, Failed)) > 0):
			old.Baseline, old.Accepted, old.Findings = HoleFixed, nil, held
			fixed = append(fixed, old)
		case len(with(NotRun)) > 0 && (again == nil || !old.Outage()):
			old.Findings = rest
			r.UnseenHoles = append(r.UnseenHoles, old)
		}
	}
	r.Holes = append(r.Holes, fixed...)
}

// UnfixedHoles returns the holes that r has found or remembers, each once.
func (r *Report) UnfixedHoles() (holes []Hole) {
	at := map[string]int{}
	for _, h := range slices.Concat(r.Holes, r.UnseenHoles) {
		if i, both := at[h.ID]; both {
			holes[i].Findings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(holes[i].Findings, h.Findings))))
		} else if h.Baseline != HoleFixed {
			at[h.ID], holes = len(holes), append(holes, h)
		}
	}
	return holes
}

// openFindings returns the findings of r, and those that it remembers.
func (r *Report) openFindings() (refs []FindingRef) {
	for i := range r.Results {
		result := &r.Results[i]
		refs = append(refs, result.Standing.Open...)
		for j := range result.Findings {
			refs = append(refs, result.Findings[j].FindingRef)
		}
	}
	for _, standing := range r.Absent {
		refs = append(refs, standing.Open...)
	}
	return refs
}

// outcomesOf says, by fingerprint, whether the step of each earlier finding has now Passed or Failed. Any other is NotRun.
func (r *Report) outcomesOf(earlier *Report) map[string]Status {
	refs := earlier.openFindings()
	if len(refs) == 0 {
		return nil
	}
	now := map[[2]string]Status{}
	for i := range r.Results {
		result := &r.Results[i]
		for j := range result.Steps {
			if step := &result.Steps[j]; step.Status == Passed && result.Reason == "" {
				now[[2]string{result.Scenario, step.Name}] = Passed
			}
		}
		for j := range result.Findings {
			if f := &result.Findings[j]; f.Cause != Unreachable {
				now[[2]string{result.Scenario, f.Step}] = Failed
			}
		}
	}
	outcomes := make(map[string]Status, len(refs))
	for _, ref := range refs {
		outcomes[ref.Fingerprint] = NotRun
		if status, decided := now[[2]string{ref.Scenario, ref.Step}]; decided {
			outcomes[ref.Fingerprint] = status
		}
	}
	return outcomes
}
