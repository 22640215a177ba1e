package drill

import "slices"

// findHoles sets the holes of a report whose findings are final, and compares them with a baseline, which may be nil.
func (r *Report) findHoles(baseline *Report) {
	r.Holes, r.UnseenHoles = Holes(r.Results), nil
	if baseline == nil {
		return
	}
	earlier := *baseline // other runs may be reading it
	earlier.FillHoles()
	open := map[string]*Hole{}
	for i := range r.Holes {
		open[r.Holes[i].ID] = &r.Holes[i]
	}
	var gone []Hole
	for _, old := range slices.Concat(earlier.Holes, earlier.UnseenHoles) {
		switch h := open[old.ID]; {
		case old.Baseline == HoleFixed:
		case h != nil:
			h.Baseline = HoleKnown
		default:
			gone = append(gone, old)
		}
	}
	if len(gone) > 0 {
		outcomes := r.outcomesOf(earlier.openFindings())
		for _, old := range gone {
			r.settleHole(old, outcomes)
		}
	}
	sortHoles(r.Holes)
}

// settleHole decides about a hole of the baseline that this run does not have. It is fixed once each of its steps has
// been seen to hold, and kept for the next run until then. If one still fails, a hole of this run has taken its place.
func (r *Report) settleHole(old Hole, outcomes map[string]Status) {
	with := func(status Status) []string {
		return slices.DeleteFunc(slices.Clone(old.Findings), func(f string) bool { return outcomes[f] != status })
	}
	held, unseen, fails := with(Passed), with(NotRun), len(with(Failed)) > 0
	fixed := len(held) > 0 && len(unseen) == 0 && !fails
	switch {
	case old.Outage():
		fixed = len(held) > 0 || fails
	case old.Off() && len(held) > 0 && held[0] == old.Findings[0]:
		// The guard is on again, whatever holes it has.
		fixed = !slices.ContainsFunc(r.Holes, func(h Hole) bool { return h.Guard == old.Guard && h.Open() && h.Off() })
	}
	switch {
	case fixed:
		old.Baseline, old.Accepted, old.Findings = HoleFixed, nil, held
		r.Holes = append(r.Holes, old)
	case len(unseen) > 0 && !fails:
		old.Findings = unseen
		r.UnseenHoles = append(r.UnseenHoles, old)
	}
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

// outcomesOf says, by fingerprint, whether the step of each finding has now Passed or Failed. Any other is NotRun.
func (r *Report) outcomesOf(refs []FindingRef) map[string]Status {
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
