package scan

import (
	"context"
	"errors"
	"slices"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill/scenario"
)

// confirmStillServed ends the search with a harmless call. A gateway that has
// come to refuse everything would otherwise pass on the twins that it served earlier.
func (p *pass) confirmStillServed(ctx context.Context, g *guard) error {
	last := p.harmless(routeOf(g.anchor).plain(), false)
	last.Harmless = joined(last.Harmless, scenario.Literal("nothing more"))
	if got := p.twin(ctx, last, 1); got.outcome != cover.Held && ctx.Err() == nil {
		return errors.New("at the end of the search, " + got.why())
	}
	return nil
}

// A burst has so many calls, and at least burstShare of them for each guard that refuses.
const burstCalls, burstShare = 64, 8

// tryBurst shows the guards that are skipped under load. A refusal would hide another guard's leak, so only masks share calls.
// Only its leaks count, and only of guards that hold in one such call.
func (p *pass) tryBurst(ctx context.Context, leads []*guard) {
	if p.Drill.Lock.NoProvider || ctx.Err() != nil {
		return
	}
	var groups [][]*guard
	for _, g := range leads {
		at := slices.IndexFunc(groups, func(group []*guard) bool { return g.masks && group[0].masks && group[0].anchor == g.anchor })
		switch {
		case g.InAnswer || !g.stopsText():
		case at >= 0:
			groups[at] = append(groups[at], g)
		default:
			groups = append(groups, []*guard{g})
		}
	}
	ask := func(group []*guard, calls int) ([]cover.Outcome, answer) {
		probe := p.harmless(group[0].anchor, false)
		probe.Burst = calls
		return p.askAll(ctx, group, probe, 1, 0)
	}
	when := scenario.When{scenario.LoadKey: scenario.InBurst}
	together(groups, func(group []*guard) {
		outcomes, got := ask(group, max((burstCalls+len(groups)-1)/len(groups), burstShare))
		for i, g := range group {
			if p.clear(g, g.holesName(), when, got); outcomes[i] != cover.Leaked || p.hasHole(g, scenario.TriesKey, scenario.InSome) {
				continue
			}
			if alone, _ := ask(group, 0); alone[i] != cover.Leaked {
				p.noteRegion(ctx, g, g.holesName(), when, got)
			}
		}
	})
}
