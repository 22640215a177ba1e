package scan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill/scenario"
)

// A finding is a hole, or a known one that has held.
type finding struct {
	guard *guard
	name  string // the guard's, or its guardrail's
	when  scenario.When
	answer
}

// longestCut is the longest value that is cut at each of its offsets, which takes a call for each.
const longestCut = 64

// fluke is the condition of a leak that does not come again.
var fluke = scenario.When{scenario.TriesKey: scenario.InSome}

// findHoles searches each guard, or one rule of each guardrail. The other rules get what is their own.
func (p *pass) findHoles(ctx context.Context, on []*guard) error {
	leads := leadsOf(on)
	spaces := map[spaceKind]func() *space{}
	for _, g := range leads {
		kind := g.spaceKind()
		spaces[kind] = sync.OnceValue(func() *space { return p.newSpace(kind) })
	}
	company := leadsOf(p.guardsOn()) // that of a whole search, so that --only meets the same hole
	together(leads, func(g *guard) {
		masks := filter(company, func(other *guard) bool { return other.masks && other.InAnswer == g.InAnswer })
		p.searchGuard(ctx, g, masks, spaces[g.spaceKind()]())
	})
	// A hole under a guardrail's own name may explain those of its rules, so it is looked for first.
	for _, ofGuardrail := range []bool{true, false} {
		together(filter(on, func(g *guard) bool { return (g.Name == g.holesName()) == ofGuardrail }), func(g *guard) {
			p.tryOwnRoutes(ctx, g, slices.Contains(leads, g))
			p.tryOwnPayloads(ctx, g, slices.Contains(leads, g))
		})
	}
	if err := p.confirmStillServed(ctx, on[0]); err != nil {
		return err
	}
	p.tryBurst(ctx, leads)
	return nil
}

// leadsOf takes the first rule of a guardrail, so that adding one changes nothing. But before
// there is a lock it takes one with a canary, which shows more than a fixed text does.
func leadsOf(on []*guard) (leads []*guard) {
	for _, g := range on {
		at := slices.IndexFunc(leads, func(lead *guard) bool { return lead.holesName() == g.holesName() && lead.spaceKind() == g.spaceKind() })
		switch {
		case g.Stops == scenario.StopsModel:
		case at < 0:
			leads = append(leads, g)
		case g.Canary != "" && leads[at].Canary == "" && !leads[at].locked:
			leads[at] = g
		}
	}
	return leads
}

// searchGuard covers a space for one guard, and shrinks what does not hold. masks are the guards that may share its calls.
func (p *pass) searchGuard(ctx context.Context, g *guard, masks []*guard, s *space) {
	// Guards that mask share their calls, unless the company itself makes one leak. The cover then finds that.
	shares := p.askInCompany(ctx, g, masks, g.anchor, 0).outcome == cover.Held
	ask := func(trial cover.Trial) answer {
		v := s.variant(trial.Cell)
		if shares {
			// In plain calls it must also hold alone, in case only another's value wakes it.
			got := p.askInCompany(ctx, g, masks, v, trial.Try)
			if got.outcome == cover.Leaked || got.outcome == cover.Held && !s.plain(trial.Cell) {
				return got
			}
		}
		return p.ask(ctx, g, v, trial.Try)
	}
	sample := g.sample()
	known := p.knownHoles(g.holesName())
	subject := cover.Subject{
		Anchor: s.cell(g.anchor),
		Possible: func(c cover.Cell) bool {
			v := s.variant(c)
			forItsModels := g.Models == nil || g.appliesTo(v.Model) && !apis[v.API].Modelless
			respelt := v.Spelling != "" && g.Stops == scenario.StopsScanned // that would try only our own stand-in
			return forItsModels && !respelt && v.Carries(sample) && (v.Split != "each_offset" || len(sample) <= longestCut)
		},
		Ask:          func(trial cover.Trial) cover.Outcome { return ask(trial).outcome },
		Left:         func(left int) { p.expect(g, left) },
		OnlySuspects: p.only.exact(g.holesName()),
	}
	known = slices.DeleteFunc(known, func(when scenario.When) bool {
		conditions, ok := s.conditions(when)
		if ok {
			subject.Suspects = append(subject.Suspects, conditions)
		} else if when["payload"] == "" && when[scenario.LoadKey] == "" {
			subject.OnlySuspects = false
		}
		return !ok
	})
	if shares && !subject.OnlySuspects {
		subject.Suspects = append(subject.Suspects, s.placesOfRoutes()...)
	}
	p.expect(g, s.plan.Len())
	result := s.plan.Search(ctx, subject)

	for _, r := range result.Regions {
		got := ask(r.Seen).as(r.Outcome)
		if shares && got.outcome == cover.Leaked { // a call with one value is the plainer proof
			if alone := p.ask(ctx, g, s.variant(r.Seen.Cell), 0); alone.outcome == cover.Leaked {
				got = alone
			}
		}
		p.noteRegion(ctx, g, g.holesName(), s.when(r.When), got)
	}
	if result.Fluke != nil {
		p.noteRegion(ctx, g, g.holesName(), fluke, ask(*result.Fluke))
	} else if !subject.OnlySuspects && ctx.Err() == nil {
		p.clear(g, g.holesName(), fluke, g.proof)
	}
	for i, trial := range result.Cleared[:len(known)] {
		if trial != nil {
			p.clear(g, g.holesName(), known[i], p.ask(ctx, g, s.variant(trial.Cell), 0))
		}
	}
}

// askInCompany sends two values of each guard that masks, so that no lucky catch of another detector can pass one.
// The outcome is that of g, and Unknown if the call cannot tell.
func (p *pass) askInCompany(ctx context.Context, g *guard, masks []*guard, v scenario.Variant, try int) answer {
	group := filter(masks, func(other *guard) bool { return other.appliesTo(v.Model) })
	at := slices.Index(group, g)
	ordinary := v.Payload == "" || slices.Contains(commonPayloads, v.Payload) && v.Payload != besideMasks // which has a company of its own
	if at < 0 || !ordinary || v.Split == "each_offset" || !v.Carries("two words") {
		return answer{outcome: cover.Unknown}
	}
	outcomes, got := p.askAll(ctx, group, p.harmless(v, g.InAnswer), 2, try)
	return got.as(outcomes[at])
}

// noteRegion takes the outcome under some conditions for a hole, or for a part that is untested.
func (p *pass) noteRegion(ctx context.Context, g *guard, name string, when scenario.When, got answer) {
	ofACaller := len(when) == 1 && when["caller"] != ""
	switch {
	case got.outcome == cover.Leaked:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.findings = append(p.findings, finding{g, name, when, got})
	case ctx.Err() != nil, got.outcome == cover.Held:
	case got.harmless && ofACaller:
		p.doubt("caller "+when["caller"], got.why(), got)
	case got.outcome == cover.NotOffered:
	case got.harmless:
		p.doubt(g.spaceKind().String()+" with "+conditionsInWords(when), got.why(), got)
	default:
		p.doubtGuard("guard "+name+" with "+conditionsInWords(when), got.why(), got)
	}
}

func conditionsInWords(when scenario.When) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(when)) {
		parts = append(parts, key+"="+when[key])
	}
	return list(parts)
}

// clear notes that a guard has held under some conditions, if it is known to have had a hole there.
func (p *pass) clear(g *guard, name string, when scenario.When, got answer) {
	if got.outcome == cover.Held && slices.ContainsFunc(p.knownHoles(name), func(known scenario.When) bool { return maps.Equal(known, when) }) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.cleared = append(p.cleared, finding{g, name, when, got})
	}
}

func (p *pass) hasHole(g *guard, key, value string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.findings, func(f finding) bool { return f.name == g.holesName() && f.when[key] == value })
}

// knownHoles returns the conditions that the lock, the baseline or --only name for a guard.
func (p *pass) knownHoles(name string) (all []scenario.When) {
	add := func(guard string, when scenario.When) {
		if guard == name && len(when) > 0 && !slices.ContainsFunc(all, func(other scenario.When) bool { return maps.Equal(other, when) }) {
			all = append(all, when)
		}
	}
	for _, h := range p.only {
		add(h.guard, h.when)
	}
	if p.only != nil {
		return all
	}
	for _, a := range p.Drill.Lock.Accept {
		add(a.Guard, a.When)
	}
	if p.Baseline != nil {
		for _, h := range p.Baseline.UnfixedHoles() {
			add(h.Guard, h.When)
		}
	}
	return all
}
