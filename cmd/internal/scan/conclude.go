package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
	"mockryx/internal/redact"
)

// list keeps a line short.
func list(words []string) string { return view.List(words, 8) }

func sentence(format string, args ...any) string {
	return redact.Clip(fmt.Sprintf(format, args...), 240)
}

// conclude adds what the pass has found to a report. whole is set if the pass has come to its end.
func (p *pass) conclude(r *drill.Report, whole bool) {
	if p.guardsKnown {
		p.noteGuards(r)
	}
	p.cleared = slices.DeleteFunc(p.cleared, func(held finding) bool {
		return slices.ContainsFunc(p.findings, func(f finding) bool { return p.nameOf(f) == p.nameOf(held) })
	})
	slices.SortStableFunc(p.findings, func(a, b finding) int { return cmp.Compare(p.nameOf(a), p.nameOf(b)) })
	slices.SortStableFunc(p.cleared, func(a, b finding) int { return cmp.Compare(p.nameOf(a), p.nameOf(b)) })
	slices.SortStableFunc(p.untested, func(a, b untested) int { return cmp.Compare(a.name, b.name) })
	for _, g := range p.guardsOn() {
		if p.only.has(g) && !p.only.narrows(g.Name) && !p.only.narrows(g.holesName()) {
			r.Results = append(r.Results, p.result(finding{g, g.Name, nil, g.proof}))
		}
	}
	for _, f := range p.findings {
		r.Results = append(r.Results, p.hole(f))
	}
	for _, f := range p.cleared {
		r.Results = append(r.Results, p.result(f))
	}
	if whole {
		p.noteSkipped(r)
	}
	p.narrow(r, whole)

	lock, holes := p.Drill.Lock, drill.Holes(r.Results)
	for _, f := range p.cleared {
		if p.mended(f.name, f.when, holes) {
			r.Mended = append(r.Mended, drill.MendedHole(f.name, f.when, f.guard.cause()))
		}
	}
	if p.Renewal != nil && whole {
		lock = p.renew(holes)
	}
	p.accept(r, lock, holes)
	for i := range r.Results {
		r.Results[i].Lock = p.Drill.Name
	}
	if whole && p.only == nil {
		r.NotTested = append(r.NotTested, p.outOfScope()...)
		p.requirePromise(r)
		if loose := p.where(func(g *guard) bool { return g.pinned() && !g.locked }); lock.Guards != nil && p.Renewal == nil && len(loose) > 0 {
			r.Warnings = append(r.Warnings, "the lock lacks "+list(names(loose))+"; write it again to pin what is new")
		}
	}
}

func (p *pass) nameOf(f finding) string { return scenario.HoleName(p.Drill.Name, f.name, f.when) }

// result is named after its conditions, so that it is the same drill in each run.
func (p *pass) result(f finding) drill.Result {
	var v scenario.Variant
	for key, value := range f.when {
		if axis := scenario.AxisNamed(key); axis != nil {
			v = axis.With(v, value)
		}
	}
	return f.try.Result(p.nameOf(f), f.name, v)
}

// hole has one finding. That of a shared call may be another guard's.
func (p *pass) hole(f finding) drill.Result {
	r := p.result(f)
	r.Findings = r.Findings[:1]
	one := &r.Findings[0]
	if one.When, one.Fix = f.when, p.fixOf(f, one); f.guard.Stops == scenario.StopsDamage {
		one.Cause, one.Fingerprint = drill.Damaged, drill.Fingerprint(one.Scenario, one.Step, drill.Damaged)
	}
	return r
}

// noteGuards says what has come of each guard that is not on.
func (p *pass) noteGuards(r *drill.Report) {
	// With no guard at all, the first that is missing is the finding.
	var missing *guard
	there := p.where(func(g *guard) bool { return g.protects() && (g.pinned() || g.state == isUnknown) })
	if off := p.where(func(g *guard) bool { return g.state == isOff && g.protects() }); len(there) == 0 && len(off) > 0 {
		missing = off[0]
	}
	for _, g := range p.where(p.only.has) {
		switch {
		case g.state == isOff && (g.promised || g.late || g == missing):
			p.findings = append(p.findings, finding{g, g.Name, scenario.When{}, g.proof})
		case g.state == isOff && g.Stops == scenario.StopsDamage && !g.restores():
			// As a hole it could not be accepted, and a detector of names may well take our text for one.
			p.doubt("guard "+g.Name, "our harmless text arrives changed even in a plain call, so other damage cannot be told", g.proof)
		case g.state == isOff && !p.promisesKindOf(g) && !g.restores():
			r.NotGuarded = append(r.NotGuarded, g.Name)
		case g.state == isUnknown:
			p.doubtGuard("guard "+g.Name, g.proof.why(), g.proof)
		case g.state == notAsked && g.promised:
			p.doubtGuard("guard "+g.Name, "no route that it applies to takes a harmless call of its kind through our provider", answer{})
		}
	}
	if p.Policy == nil || p.only != nil {
		return
	}
	for _, rule := range p.Policy.Undrilled {
		p.doubt("rule "+rule.Name, rule.Why, answer{})
	}
	p.doubtOpaqueRules()
}

// promisesKindOf reports whether a promised guard is about the same kind of canary, and so tells of it.
func (p *pass) promisesKindOf(g *guard) bool {
	return g.Canary != "" && slices.ContainsFunc(p.guards, func(o *guard) bool { return o.promised && o.InAnswer == g.InAnswer && o.Canary == g.Canary })
}

// noteSkipped takes the gateway's own word that it has started without a guardrail for a finding.
func (p *pass) noteSkipped(r *drill.Report) {
	if p.Skipped == nil {
		return
	}
	skipped := p.Skipped()
	for _, guardrail := range slices.Sorted(maps.Keys(skipped)) {
		name := scenario.HoleName(p.Drill.Name, guardrail, nil)
		r.Results = slices.DeleteFunc(r.Results, func(other drill.Result) bool { return other.Scenario == name })
		step := drill.StepResult{Name: "start", Status: drill.Failed, Expected: "the guardrail loaded", Seen: skipped[guardrail], At: p.Drill.At}
		ref := drill.FindingRef{Scenario: name, Step: step.Name, Cause: drill.NotConfigured}
		ref.Fingerprint = drill.Fingerprint(name, step.Name, ref.Cause)
		r.Results = append(r.Results, drill.Result{
			Scenario: name, Guard: guardrail, Status: drill.Failed, At: step.At, Steps: []drill.StepResult{step},
			Findings: []drill.Finding{{
				FindingRef: ref, When: scenario.When{}, At: step.At, Expected: step.Expected, Seen: step.Seen,
				Detail: "the gateway said: " + step.Seen,
			}},
		})
		r.Warnings = append(r.Warnings, "the gateway said: "+step.Seen)
	}
}

// requirePromise keeps a search from passing when nothing says which guards there should be: one may have been deleted.
func (p *pass) requirePromise(r *drill.Report) {
	promised := p.where(func(g *guard) bool { return g.promised && g.protects() })
	if len(promised) == 0 && p.Renewal == nil && r.Counts().Findings == 0 {
		r.Errors = append(r.Errors, "nothing says which guards there should be, so one that was deleted would go unnoticed. "+
			"To pin those that are on, run: "+p.Pin)
	}
}
