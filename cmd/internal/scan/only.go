package scan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A selection is the holes that --only names. It is nil for the whole search.
type selection []wanted

// wanted is a hole by its id, or the holes of a guard that meet some conditions.
type wanted struct {
	id, guard string
	when      scenario.When
	implied   bool // by a rule of this guardrail
}

var holeID = regexp.MustCompile(`^[0-9a-f]{8}$`)

func (s *Search) selection(guards []guard) (only selection, err error) {
	if slices.ContainsFunc(s.Settings.Only, s.Drill.Named) {
		return nil, nil
	}
	for _, pattern := range s.Settings.Only {
		name, ours := strings.CutPrefix(pattern, s.Drill.Name+":")
		if !ours {
			continue
		}
		w := wanted{id: holeID.FindString(name)}
		if w.id == "" {
			w.guard, w.when = scenario.ParseHole(name)
		}
		_, stray := w.when[""]
		if only = append(only, w); stray || !slices.ContainsFunc(guards, func(g guard) bool { return selection{w}.has(&g) }) {
			return nil, fmt.Errorf("--only %s names no hole: give its id, or its guard and conditions as the report does, "+
				"such as 'email[api=chat]'", name)
		}
		// A whole rule has the holes of its guardrail too.
		if at := slices.IndexFunc(guards, func(g guard) bool { return g.Name == w.guard }); at >= 0 && len(w.when) == 0 {
			only = append(only, wanted{guard: guards[at].holesName(), implied: true})
		}
	}
	return only, nil
}

// has reports whether a guard may have one of the holes.
func (only selection) has(g *guard) bool {
	return only == nil || slices.ContainsFunc(only, func(w wanted) bool { return w.id != "" || !w.implied && g.owns(w.guard) })
}

// exact reports whether all that is wanted of a guard is named by its conditions, so that nothing need be covered.
func (only selection) exact(guard string) bool {
	return only != nil && !slices.ContainsFunc(only, func(w wanted) bool { return w.id != "" || w.guard == guard && len(w.when) == 0 })
}

// narrows reports whether a guard is wanted only under some conditions.
func (only selection) narrows(guard string) bool {
	return only.exact(guard) && slices.ContainsFunc(only, func(w wanted) bool { return w.guard == guard })
}

// takes reports whether a hole lies in a wanted one, or takes one in.
func (w *wanted) takes(h *drill.Hole) bool {
	return w.id == h.ID || w.guard == h.Guard && (scenario.Within(h.When, w.when) || scenario.Within(w.when, h.When))
}

// narrow leaves only the holes that --only names. One that has neither leaked nor held is untested.
func (p *pass) narrow(r *drill.Report, whole bool) {
	if p.only == nil {
		return
	}
	holes, kept := drill.Holes(r.Results), map[string]bool{}
	// A hole that is named by its conditions is told by its own call, whatever other routes do.
	exact := !slices.ContainsFunc(p.only, func(w wanted) bool { return len(w.when) == 0 })
	p.untested = slices.DeleteFunc(p.untested, func(u untested) bool { return exact && !u.ofGuard })
	for _, w := range p.only {
		told := slices.ContainsFunc(r.Results, func(result drill.Result) bool {
			return result.Scenario == scenario.HoleName(p.Drill.Name, w.guard, w.when) || len(w.when) == 0 && result.Guard == w.guard
		})
		told = told || len(w.when) == 0 && slices.ContainsFunc(p.guardsOn(), func(g *guard) bool { return g.holesName() == w.guard })
		for i := range holes {
			for _, fingerprint := range holes[i].Findings {
				if w.takes(&holes[i]) {
					kept[fingerprint], told = true, true
				}
			}
		}
		if !told && whole && !w.implied {
			name := cmp.Or(w.id, strings.TrimPrefix(scenario.HoleName("", w.guard, w.when), ":"))
			p.doubt("hole "+name, "it has neither leaked nor held: its guard is not on, such a call is not offered, or no hole has that id", answer{})
		}
	}
	r.NotGuarded = nil
	r.Results = slices.DeleteFunc(r.Results, func(result drill.Result) bool { return result.Findings != nil && !kept[result.Findings[0].Fingerprint] })
}
