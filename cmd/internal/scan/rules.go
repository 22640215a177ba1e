package scan

import (
	"context"
	"slices"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill/scenario"
)

// tryOwnRoutes asks a rule that was not searched on each main API, and for each model. A leak of a plain
// call, here or on the way to calling the guard on, is a hole of its own unless one of its guardrail explains it.
func (p *pass) tryOwnRoutes(ctx context.Context, g *guard, leads bool) {
	asked, met := slices.Clone(g.leaks), map[string]bool{g.anchor.Model: true}
	for _, r := range p.surface.mainRoutes() {
		if leads || g.Stops == scenario.StopsDamage || !g.appliesTo(r.model) || met[r.model] && r.model != g.anchor.Model {
			continue
		}
		met[r.model] = true
		got := p.ask(ctx, g, g.plainOn(r), 0)
		if asked = append(asked, leak{g.plainOn(r), got}); g.plainOn(r) != g.anchor {
			p.clear(g, g.Name, g.differences(g.plainOn(r)), got)
		}
	}
	for _, one := range asked {
		// The guardrail's search has told of what is wrong with a harmless call.
		if !one.harmless && one.outcome != cover.Held && !p.inFoundHole(ctx, g, one.variant) {
			p.noteRegion(ctx, g, g.Name, g.differences(one.variant), one.answer)
		}
	}
}

// differences are the conditions that tell a plain call from the one in which the guard holds.
func (g *guard) differences(v scenario.Variant) scenario.When {
	when := scenario.When{}
	if v.API != g.anchor.API {
		when["api"] = v.API
	}
	if v.Model != g.anchor.Model {
		when["model"] = v.Model
	}
	if len(when) == 0 {
		return fluke
	}
	return when
}

// inFoundHole reports whether a plain call that did not hold lies in a hole that has been found.
// A hole by chance has it only if it holds at other times.
func (p *pass) inFoundHole(ctx context.Context, g *guard, v scenario.Variant) bool {
	call := scenario.When{"api": v.API, "model": v.Model, "place": v.Place, "stream": "false", "caller": ownKey}
	if v == g.anchor || p.hasHole(g, scenario.TriesKey, scenario.InSome) && p.ask(ctx, g, v, triesAgain).outcome == cover.Held {
		call[scenario.TriesKey] = scenario.InSome
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.findings, func(f finding) bool {
		return (f.name == g.Name || f.name == g.holesName()) && scenario.Within(call, f.when)
	})
}

// tryOwnPayloads asks in a plain call what is a rule's own: each of its branches, and each fault of its scanner.
func (p *pass) tryOwnPayloads(ctx context.Context, g *guard, leads bool) {
	var payloads []string
	for _, form := range g.Forms {
		payloads = append(payloads, form.Name)
	}
	for _, fault := range g.Faults {
		payloads = append(payloads, scannerPrefix+fault)
	}
	for _, payload := range []string{twice, besideMasks} {
		if !leads && g.Stops == "" && (g.masks || payload == besideMasks) && !p.hasHole(g, "payload", payload) {
			payloads = append(payloads, payload)
		}
	}
	models := []string{g.anchor.Model}
	if p.Models != nil || p.Drill.Lock.OnlyModels { // each model that the user has named gets them all
		models = filter(p.surface.models, func(model string) bool { return g.appliesTo(model) && p.surface.served[route{g.anchor.API, model}] })
	}
	together(payloads, func(payload string) {
		answers := make([]answer, len(models))
		for i, model := range models {
			v := g.anchor
			v.Model, v.Payload = model, payload
			answers[i] = p.ask(ctx, g, v, 0)
		}
		alike := !slices.ContainsFunc(answers, func(got answer) bool { return got.outcome != answers[0].outcome })
		for i, got := range answers {
			when := scenario.When{"payload": payload}
			if !alike {
				when["model"] = models[i]
			} else if i > 0 {
				break
			}
			p.noteRegion(ctx, g, g.Name, when, got)
			p.clear(g, g.Name, when, got)
		}
	})
}
