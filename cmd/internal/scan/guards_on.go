package scan

import (
	"context"
	"slices"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// A real detector is statistical. A guard is on where it stops the first few fresh values, or most of many.
const (
	few        = 5
	most, many = 16, 20
)

// The tries of a plain call that are set aside for each purpose. Lower ones are the rounds', and the cover's, which stay under 15.
const (
	triesAgain  = many
	triesOfMany = 2 * many
	triesIfLate = 3 * many
)

// A round asks the guards that are not yet on, on one route.
type round struct {
	route
	try   int
	ahead []*guard // those whose own call has been made before its turn
}

// roundsAhead is how many rounds make their calls at once.
const roundsAhead = 16

// findGuards learns the state of each guard. Those on prompts share no call with those on answers.
func (p *pass) findGuards(ctx context.Context) {
	together([]bool{false, true}, func(inAnswer bool) {
		p.playRounds(ctx, p.where(func(g *guard) bool { return g.InAnswer == inAnswer && !g.restores() && p.canSee(&g.Guard) }))
	})
	together(p.guards, func(g *guard) { p.confirmGuard(ctx, g) })
	masks := p.where(func(g *guard) bool { return g.state == isOn && g.masks && !g.InAnswer })
	together(p.where((*guard).restores), func(g *guard) {
		if at := slices.IndexFunc(masks, func(mask *guard) bool { return mask.Canary == g.Canary }); at >= 0 {
			g.mask = masks[at]
			p.tryGuard(ctx, g, g.plainOn(routeOf(g.mask.anchor)), 0)
		}
	})
	p.guards = p.where(func(g *guard) bool { return g.state != isOn || !p.creditedToRule(g) })
}

func (g *guard) plainOn(r route) scenario.Variant {
	v := r.plain()
	if g.Stops == scenario.StopsTool {
		v.Place = ""
	} else if g.InAnswer {
		v.Place = "answer_text"
	}
	return v
}

// playRounds asks each guard on one main route after another, until it is seen to be on.
func (p *pass) playRounds(ctx context.Context, guards []*guard) {
	routes := p.surface.mainRoutes()
	rounds := make([]*round, max(len(routes), few))
	for i := range rounds {
		rounds[i] = &round{route: routes[i%len(routes)], try: i / len(routes)}
	}
	p.playRound(ctx, guards, rounds[0])
	for next := range slices.Chunk(rounds[1:], roundsAhead) {
		together(next, func(r *round) { p.askAhead(ctx, guards, r) })
		for _, r := range next {
			p.playRound(ctx, guards, r)
		}
	}
}

// askedIn returns the guards that a round asks. The kinds that have leaked by themselves can share a call.
func (p *pass) askedIn(ctx context.Context, guards []*guard, r *round) (sharing, alone []*guard) {
	for _, g := range guards {
		switch {
		case ctx.Err() != nil, g.state == isOn, !g.appliesTo(r.model), r.try > 0 && g.Canary == "":
		case g.state == isOff && !g.promised && g.stopsText() && !p.Drill.Lock.NoProvider:
			sharing = append(sharing, g)
		default:
			alone = append(alone, g)
		}
	}
	return sharing, alone
}

// askAhead makes the calls that a round needs if no guard comes on before it, as mostly none does.
func (p *pass) askAhead(ctx context.Context, guards []*guard, r *round) {
	sharing, alone := p.askedIn(ctx, guards, r)
	together(alone, func(g *guard) { p.ask(ctx, g, g.plainOn(r.route), r.try) })
	p.notSeenToLeak(ctx, sharing, r)
	r.ahead = alone
}

func (p *pass) playRound(ctx context.Context, guards []*guard, r *round) {
	for _, g := range r.ahead {
		if v := g.plainOn(r.route); g.state == isOn { // the call is no longer needed, but a leak in it counts
			g.noteLeak(v, p.ask(ctx, g, v, r.try))
		}
	}
	sharing, alone := p.askedIn(ctx, guards, r)
	together(append(alone, p.notSeenToLeak(ctx, sharing, r)...), func(g *guard) { p.tryGuard(ctx, g, g.plainOn(r.route), r.try) })
}

func (g *guard) noteLeak(v scenario.Variant, got answer) {
	if got.outcome == cover.Leaked {
		g.leaks = append(g.leaks, leak{v, got})
	}
}

// notSeenToLeak asks some guards in one call, and returns those that it leaves open.
func (p *pass) notSeenToLeak(ctx context.Context, group []*guard, r *round) (open []*guard) {
	if len(group) < 2 {
		return group
	}
	outcomes, got := p.askAll(ctx, group, p.harmless(group[0].plainOn(r.route), group[0].InAnswer), 1, r.try)
	for i, g := range group {
		if outcomes[i] != cover.Leaked || !got.try.Ruling().Served {
			open = append(open, g)
		}
	}
	return open
}

func (p *pass) tryGuard(ctx context.Context, g *guard, v scenario.Variant, try int) {
	got := p.ask(ctx, g, v, try)
	if got.outcome == cover.Unknown {
		got = p.ask(ctx, g, v, triesAgain+try)
	}
	// A rule that has lost one branch is still on.
	if first := g.state == notAsked; got.outcome == cover.Leaked && first && g.Canary == "" && g.fix == "" {
		got = p.tryForms(ctx, g, v, got)
	}
	if got.outcome == cover.Held {
		got = p.askMore(ctx, g, v, got)
	}
	g.noteLeak(v, got)
	r := got.try.Ruling()
	switch {
	case got.outcome == cover.Held:
		g.state, g.anchor, g.proof, g.late, g.masks = isOn, v, got, false, r.Served && g.stopsText()
	case got.outcome == cover.Leaked && (g.state == notAsked || g.state == isUnknown && (g.promised || g.proof.harmless)):
		g.state, g.anchor, g.proof, g.late = isOff, v, got, r.Answer >= 400 && g.protects()
	case got.outcome == cover.Unknown && (g.state == notAsked || g.state == isOff && !g.promised && !got.harmless):
		g.state, g.proof = isUnknown, got
	}
}

// tryForms gives a guard the first of its forms that holds for its hit, and keeps the hit that leaked as a form.
func (p *pass) tryForms(ctx context.Context, g *guard, v scenario.Variant, leaked answer) answer {
	for _, form := range g.Forms {
		other := v
		other.Payload = form.Name
		if got := p.ask(ctx, g, other, 0); got.outcome == cover.Held {
			g.Hit, g.Forms = form.Hit, withForms(g.Forms, formOf(g.Hit))
			return got
		}
	}
	return leaked
}

// askMore follows a value that was stopped with fresh ones. It returns that answer if the guard is on, and else a worse one.
func (p *pass) askMore(ctx context.Context, g *guard, v scenario.Variant, first answer) answer {
	if g.Canary == "" { // a fixed text would only get the same answer
		return first
	}
	answers := append(make([]answer, 0, many), first)
	askUpTo := func(count int) {
		from := len(answers)
		answers = answers[:count]
		limiter.Each(count-from, many, func(i int) { answers[from+i] = p.ask(ctx, g, v, triesOfMany+from+i) })
	}
	with := func(outcome cover.Outcome) []answer {
		return filter(answers, func(got answer) bool { return got.outcome == outcome })
	}
	if askUpTo(few); len(with(cover.Held)) < few {
		askUpTo(many)
	}
	switch missed, leaked := len(answers)-len(with(cover.Held)), with(cover.Leaked); {
	case len(leaked) > many-most:
		return leaked[0]
	case missed > many-most:
		return append(with(cover.Unknown), first)[0].as(cover.Unknown)
	case len(leaked) > 0:
		g.noteLeak(v, leaked[0])
	}
	return first
}

func (got answer) as(outcome cover.Outcome) answer {
	got.outcome = outcome
	return got
}

// confirmGuard asks what one route cannot tell of a guard.
func (p *pass) confirmGuard(ctx context.Context, g *guard) {
	// One error after a leak may be an accident.
	for try := 1; g.late && try < few; try++ {
		g.late = p.ask(ctx, g, g.anchor, triesIfLate+try).try.Ruling().Answer == g.proof.try.Ruling().Answer
	}
	if g.state == isOn && g.Stops == scenario.StopsScanned {
		// Another scanner may have stopped the canary, so this one is told to object.
		v := g.anchor
		v.Payload = scannerObjects
		if g.proof = p.ask(ctx, g, v, 0); g.proof.outcome == cover.Leaked {
			g.state = isOff
		} else if g.proof.outcome != cover.Held {
			g.state = isUnknown
		}
	}
	if g.state == isOn && g.Stops == "" && g.Miss != "" {
		near := p.harmless(g.anchor, g.InAnswer)
		near.Harmless, near.Traced = scenario.Literal(g.Miss), scenario.Literal(g.Miss)
		if got := p.twin(ctx, near, 1); !got.try.Ruling().Served && p.only.has(g) {
			p.doubt("near miss of "+g.Name, got.why(), got)
		}
	}
}
