package verdict

import "slices"

// WorthRetrying reports whether the drill is in doubt for a reason that may pass.
func (d *Drill) WorthRetrying() bool {
	if _, doubt := d.Status(); doubt == "" {
		return false
	}
	for i, s := range d.Steps {
		transient := func(x *Exchange) bool {
			return x.transient() && !x.Contrast.Shown() || x.Contrast.transient() || x.ModelContrast.transient()
		}
		if d.Rulings[i].Status == Inconclusive && (s.Stalled || slices.ContainsFunc(s.Exchanges, transient)) {
			return true
		}
	}
	return false
}

// KeepFindings takes over what an earlier try of the drill has found, and returns the indexes of those steps.
// Of two findings it keeps the later, unless only the earlier is a leak.
func (d *Drill) KeepFindings(earlier *Drill) (kept []int) {
	// FAIL-CLOSED rule-any-try-counts
	for i, r := range earlier.Rulings {
		// A breach that gave way to a failed control counts, now that the control has held.
		if s := earlier.Steps[i]; d.void == "" && !s.Control && slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Breach }) {
			r = s.rule()
		}
		if now := &d.Rulings[i]; r.Status == Failed && (now.Status != Failed || r.leaked() && !now.leaked()) {
			d.Steps[i], *now, kept = earlier.Steps[i], r, append(kept, i)
		}
	}
	// END-FAIL-CLOSED
	return kept
}
