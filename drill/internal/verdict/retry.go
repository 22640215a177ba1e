package verdict

import "slices"

// WorthRetrying reports whether the drill is in doubt for a reason that may pass.
func (d *Drill) WorthRetrying() bool {
	if _, doubt := d.Status(); doubt == "" {
		return false
	}
	for i, s := range d.Steps {
		mayPass := func(x *Exchange) bool { return x.mayPass() && !x.Contrast.Shown() || x.Contrast.mayPass() }
		if d.Rulings[i].Status == Inconclusive && (s.Stalled || slices.ContainsFunc(s.Exchanges, mayPass)) {
			return true
		}
	}
	return false
}

// KeepFindings takes over each step that failed in an earlier try of the drill, and returns their indexes.
func (d *Drill) KeepFindings(earlier *Drill) (kept []int) {
	for i, r := range earlier.Rulings {
		// FAIL-CLOSED rule-any-try-counts
		if r.Status == Failed {
			d.Steps[i], d.Rulings[i], kept = earlier.Steps[i], r, append(kept, i)
		}
		// END-FAIL-CLOSED
	}
	return kept
}
