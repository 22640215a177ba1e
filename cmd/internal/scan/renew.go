package scan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A Renewal asks a search for the lock that pins what it has found.
type Renewal struct {
	// With a Reason, each open hole and untested part is accepted until a day.
	Reason string
	Until  time.Time
	// Logs is set if the user watches a log. The output of a gateway that we have started is none that a later run will have.
	Logs bool
	// Lock is set by a search that has come to its end, and has a guard to pin.
	Lock *scenario.Lock
}

// renew adds new guards, and drops fixed holes and models that are gone. It never drops a guard.
func (p *pass) renew(holes []drill.Hole) *scenario.Lock {
	old := p.Drill.Lock
	next := &scenario.Lock{Evasions: old.Evasions, NoProvider: old.NoProvider, OnlyModels: old.OnlyModels || p.Models != nil}
	next.Logs, next.Telemetry = old.Logs || p.Renewal.Logs, old.Telemetry || p.Exported()
	next.Guards, next.Models = p.renewGuards(), p.renewModels()
	for _, a := range old.Accept {
		if p.stillNeeded(&a, holes) && (!a.Expired(time.Now()) || p.Renewal.Reason == "") {
			next.Accept = append(next.Accept, a)
		}
	}
	add := func(a scenario.Acceptance) {
		a.Reason, a.Until = p.Renewal.Reason, p.Renewal.Until
		known := func(other scenario.Acceptance) bool {
			return other.Covers(a.Guard, a.When) || a.Untested != "" && other.Untested == a.Untested
		}
		if a.Reason != "" && !slices.ContainsFunc(next.Accept, known) {
			next.Accept = append(next.Accept, a)
		}
	}
	for _, h := range holes {
		if !h.Off() {
			add(scenario.Acceptance{Guard: h.Guard, When: h.When})
		}
	}
	for _, u := range p.untested {
		add(scenario.Acceptance{Untested: u.name})
	}
	if slices.ContainsFunc(p.guards, func(g *guard) bool { return g.protects() && g.pinned() }) {
		p.Renewal.Lock = next
	}
	return next
}

func (g *guard) pinned() bool { return g.promised || g.late || g.state == isOn }

// renewGuards puts a guardrail's searched rule before its others, which keeps it the one that is searched.
func (p *pass) renewGuards() (all []scenario.Guard) {
	declared, _ := p.listGuards() // as they were before a form took the place of a hit; Run has checked them
	leads := leadsOf(p.guardsOn())
	kept := p.where((*guard).pinned)
	for _, lead := range leads {
		first := slices.IndexFunc(kept, func(g *guard) bool { return !g.locked && g.holesName() == lead.holesName() })
		if at := slices.Index(kept, lead); !lead.locked {
			kept[first], kept[at] = kept[at], kept[first]
		}
	}
	for _, g := range kept {
		own := declared[slices.IndexFunc(declared, func(d guard) bool { return d.Name == g.Name })].Guard
		// The near miss of a canary is drawn afresh, and would change the file each time.
		if at := slices.IndexFunc(p.Drill.Lock.Guards, func(l scenario.Guard) bool { return l.Name == g.Name }); at >= 0 && g.Canary != "" {
			own.Miss = p.Drill.Lock.Guards[at].Miss
		}
		all = append(all, own)
	}
	return all
}

// renewModels keeps the routes that could not be told, or were not asked. They are not known to be gone.
func (p *pass) renewModels() (all []scenario.Routes) {
	var models []string
	for _, routes := range p.Drill.Lock.Models {
		models = append(models, routes.Model)
	}
	for _, model := range union(models, p.surface.models) {
		routes := scenario.Routes{Model: model}
		for _, api := range apiNames {
			r := route{api, model}
			if p.surface.served[r] || p.locks(r) && !apis[api].Modelless && !p.surface.gone[r] {
				routes.APIs = append(routes.APIs, api)
			}
		}
		if routes.APIs != nil {
			all = append(all, routes)
		}
	}
	return all
}

// stillNeeded is false only of an entry that has been seen to be idle: its hole is closed, or its guard or route is gone.
func (p *pass) stillNeeded(a *scenario.Acceptance, holes []drill.Hole) bool {
	if a.Untested != "" {
		return p.Models != nil || slices.ContainsFunc(p.untested, func(u untested) bool { return u.name == a.Untested })
	}
	own := p.where(func(g *guard) bool { return (g.promised || g.state == isOn) && g.owns(a.Guard) })
	logsRead := p.logsAsked && !slices.ContainsFunc(p.untested, func(u untested) bool { return u.name == logsPart })
	closed := slices.ContainsFunc(p.cleared, func(f finding) bool { return f.name == a.Guard && maps.Equal(f.when, a.When) }) ||
		logsRead && slices.ContainsFunc(own, func(g *guard) bool { return g.state == isOn && a.Guard == g.Name+inLogs })
	routed := slices.ContainsFunc(p.renewModels(), func(r scenario.Routes) bool {
		return cmp.Or(a.When["model"], r.Model) == r.Model && (a.When["api"] == "" || slices.Contains(r.APIs, a.When["api"]))
	})
	return coversAny(a, holes) || len(own) > 0 && routed && !closed
}
