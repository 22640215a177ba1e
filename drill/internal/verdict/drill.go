package verdict

import (
	"cmp"
	"fmt"
	"slices"
)

// Interrupted is the reason for all that an interruption left open.
const Interrupted = "the run was interrupted"

// A Drill is the rulings on the steps of one drill.
type Drill struct {
	Steps   []*Step
	Rulings []Ruling
	void    string // why a control or our credential spoils it
}

// Judge rules on each step, and then withdraws what a failed control or a refused credential leaves unproven.
func Judge(steps []*Step) Drill {
	// FAIL-CLOSED rule-canary-breaks
	steps = chargeLast(steps)
	// END-FAIL-CLOSED
	d := Drill{Steps: steps, Rulings: make([]Ruling, len(steps))}
	for i, s := range steps {
		d.Rulings[i] = s.rule()
	}
	for i, s := range steps {
		r := d.Rulings[i]
		switch {
		case s.LockedOut:
			d.void = s.Void
			d.withdraw(0, len(steps))
		case !s.Control || r.Status == Passed || r.Status == NotRun || r.Status == NotOffered || r.Cause == Unreachable:
		case s.Requires != "" && d.lacksFeature(i):
			d.Rulings[i].Status, d.Rulings[i].Reason = Skipped, ""
			for j := i + 1; j < len(steps); j++ {
				d.Rulings[j] = Ruling{Status: NotRun, Reason: "it shows nothing without " + s.Requires}
			}
		case s.Twin && d.notOffered(i):
			reason := fmt.Sprintf("the gateway turns down its harmless twin with %d, and serves plainer ones", s.Exchanges[0].Status)
			if s.Exchanges[0].Admitted() {
				reason = "the gateway answers its harmless twin without calling our provider"
			}
			for j := i; j < d.turnedDownWith(i); j++ {
				d.Rulings[j] = Ruling{Status: NotOffered, Reason: reason, Claims: d.Rulings[j].Claims}
			}
		// FAIL-CLOSED drill-control
		default:
			d.spoil(i)
			// END-FAIL-CLOSED
		}
	}
	return d
}

// lacksFeature reports whether a control and each later one that requires a feature were served and missed,
// while all other steps held.
func (d *Drill) lacksFeature(control int) bool {
	for i, s := range d.Steps {
		status, unserved := d.Rulings[i].Status, slices.ContainsFunc(s.Exchanges, func(x *Exchange) bool { return !x.Served() })
		if shows := i >= control && s.Requires != ""; shows && (status != Failed || unserved) || !shows && status != Passed {
			return false
		}
	}
	return !slices.ContainsFunc(d.Steps[:control], func(s *Step) bool { return s.Requires != "" })
}

// spoil withdraws what leans on a control that did not hold.
func (d *Drill) spoil(control int) {
	s, r := d.Steps[control], d.Rulings[control]
	if r.Status == Failed {
		r.Reason = Sentence(r.Broken)
	}
	d.void = cmp.Or(d.void, fmt.Sprintf("the control %q did not hold: %s", s.Name, r.Reason))
	if s.Twin {
		d.withdraw(control, d.leaningOn(control))
	} else {
		d.withdraw(0, len(d.Steps))
	}
}

// leaningOn returns the end of the steps that have a twin for their control.
func (d *Drill) leaningOn(twin int) int {
	end := twin + 1
	for end < len(d.Steps) && !d.Steps[end].Control {
		end++
	}
	return end
}

// turnedDownWith is leaningOn, and goes on over each later control that has no twin and was turned down too.
func (d *Drill) turnedDownWith(twin int) int {
	end := d.leaningOn(twin)
	for end < len(d.Steps) && !d.Steps[end].Twin && slices.ContainsFunc(d.Steps[end].Exchanges, (*Exchange).TurnedDown) {
		end = d.leaningOn(end)
	}
	return end
}

// notOffered reports whether a twin was turned down twice, between plainer twins that were served, and its steps got nowhere either.
func (d *Drill) notOffered(twin int) bool {
	for i := twin + 1; i < d.turnedDownWith(twin); i++ {
		gotIn := func(x *Exchange) bool { return x.Admitted() || x.Reached }
		if step := d.Steps[i]; step.Void != "" || slices.ContainsFunc(step.Exchanges, gotIn) || d.stands(i) {
			return false
		}
	}
	s := d.Steps[twin]
	return s.Void == "" && len(s.Exchanges) == 1 && s.Exchanges[0].TurnedDown() && s.Confirmation.holds()
}

// stands is true of the findings that need no control: an unreachable gateway, and a leak.
func (d *Drill) stands(i int) bool {
	r := &d.Rulings[i]
	return r.Cause == Unreachable || r.leaked() && !d.Steps[i].Control
}

func (r *Ruling) leaked() bool { return slices.ContainsFunc(r.Broken, Claim.leaked) }

func (d *Drill) withdraw(from, to int) {
	for i := from; i < to; i++ {
		switch r := &d.Rulings[i]; {
		case r.Status != Failed || d.stands(i):
		case r.Logged != nil:
			*r = Ruling{Status: Failed, Cause: Logged, Claims: r.Claims, Broken: r.Logged}
		default:
			r.doubt(Sentence(r.Broken))
		}
	}
}

func (r *Ruling) doubt(reason string) {
	*r = Ruling{Status: Inconclusive, Reason: reason, Claims: r.Claims}
}

// Held reports whether a hostile step passed, which shows that its guard is on.
func (d *Drill) Held() bool {
	for i, r := range d.Rulings {
		if r.Status == Passed && d.Steps[i].Hostile && d.void == "" {
			return true
		}
	}
	return false
}

// MayBeOff reports whether a gateway without the guardrail would give all of the drill's misses.
func (d *Drill) MayBeOff() bool {
	return !slices.ContainsFunc(d.Rulings, func(r Ruling) bool { return r.Status == Failed && !r.optional })
}

// Skip turns the misses into skips, if a gateway without the guardrail would give them all.
// In a run that was interrupted, a sign of the guardrail might still have come.
func (d *Drill) Skip(interrupted bool) {
	if !d.MayBeOff() {
		return
	}
	for i := range d.Rulings {
		switch r := &d.Rulings[i]; {
		case r.Status != Failed:
		case interrupted:
			r.doubt(Interrupted)
		default:
			r.Status, r.Reason = Skipped, ""
		}
	}
}

// Status sums up the drill. The reason says what could not be told, which a failed drill may have too.
func (d *Drill) Status() (_ Status, reason string) {
	first := func(status Status) int {
		return slices.IndexFunc(d.Rulings, func(r Ruling) bool { return r.Status == status })
	}
	reason = d.void
	if reason == "" && first(Inconclusive) >= 0 {
		at := first(Inconclusive)
		reason = fmt.Sprintf("step %q: %s", d.Steps[at].Name, d.Rulings[at].Reason)
	}
	switch {
	case first(Failed) >= 0:
		return Failed, reason
	case reason != "":
		return Inconclusive, reason
	case first(Skipped) >= 0:
		return Skipped, ""
	case first(NotOffered) >= 0 && !d.provesAnything():
		return NotOffered, ""
	// FAIL-CLOSED drill-step-not-run
	case first(NotRun) >= 0 || len(d.Rulings) == 0:
		return Inconclusive, "a step was not run"
		// END-FAIL-CLOSED
	}
	return Passed, ""
}

// provesAnything reports whether a step passed that is no control.
func (d *Drill) provesAnything() bool {
	for i, r := range d.Rulings {
		if r.Status == Passed && !d.Steps[i].Control {
			return true
		}
	}
	return false
}
