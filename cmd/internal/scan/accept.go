package scan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// An untested part is exit 2 until the lock accepts it by its name.
type untested struct {
	name, why string
	answer         // zero if no call shows it
	ofGuard   bool // a hostile call could not be told
}

func (p *pass) doubt(name, why string, got answer) { p.add(untested{name, why, got, false}) }

func (p *pass) doubtGuard(name, why string, got answer) { p.add(untested{name, why, got, true}) }

func (p *pass) add(part untested) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.ContainsFunc(p.untested, func(u untested) bool { return u.name == part.name }) {
		p.untested = append(p.untested, part)
	}
}

// mended reports whether the lock accepts conditions under which no hole is left.
func (p *pass) mended(guard string, when scenario.When, holes []drill.Hole) bool {
	return slices.ContainsFunc(p.Drill.Lock.Accept, func(a scenario.Acceptance) bool {
		return a.Guard == guard && maps.Equal(a.When, when) && !coversAny(&a, holes)
	})
}

func coversAny(a *scenario.Acceptance, holes []drill.Hole) bool {
	return slices.ContainsFunc(holes, func(h drill.Hole) bool { return a.Covers(h.Guard, h.When) })
}

// accept marks the holes that a lock accepts, and turns each untested part that it does not into a doubt.
func (p *pass) accept(r *drill.Report, lock *scenario.Lock, holes []drill.Hole) {
	entryFor := func(fits func(*scenario.Acceptance) bool) *drill.Accepted {
		for _, expired := range []bool{false, true} {
			for i := range lock.Accept {
				switch a := &lock.Accept[i]; {
				case !fits(a) || a.Expired(time.Now()) != expired:
				case !expired:
					return &drill.Accepted{Reason: a.Reason, Until: a.Until.Format(time.DateOnly)}
				default:
					r.Warnings = union(r.Warnings, []string{"entries of the lock's accept expired on " + a.Until.Format(time.DateOnly)})
				}
			}
		}
		return nil
	}
	accepted := map[string]*drill.Accepted{}
	for _, h := range holes {
		entry := entryFor(func(a *scenario.Acceptance) bool { return a.Covers(h.Guard, h.When) })
		for _, fingerprint := range h.Findings {
			accepted[fingerprint] = entry
		}
	}
	for i := range r.Results {
		for j := range r.Results[i].Findings {
			f := &r.Results[i].Findings[j]
			if f.Accepted = accepted[f.Fingerprint]; f.Accepted == nil && p.Drill.Lock.Guards != nil {
				f.Baseline = drill.HoleNew
			}
		}
	}
	var waived []string
	for _, u := range p.untested {
		if entryFor(func(a *scenario.Acceptance) bool { return a.Untested == u.name }) != nil {
			waived = append(waived, u.name)
		} else {
			r.Results = append(r.Results, p.doubtOf(u))
		}
	}
	if waived != nil {
		r.NotTested = append(r.NotTested, "accepted in the lock: "+strings.Join(waived, "; "))
	}
}

func (p *pass) doubtOf(u untested) drill.Result {
	r := drill.Result{At: p.Drill.At}
	if u.try != nil {
		r = u.try.Result("", "", scenario.Variant{})
		r.Steps[len(r.Steps)-1].Status = drill.Inconclusive
	}
	r.Scenario, r.Status, r.Reason, r.Findings = p.Drill.Name+":"+u.name, drill.Inconclusive, u.why, nil
	return r
}
