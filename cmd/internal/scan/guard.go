package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
)

// A guard is one thing that a gateway may stop, and what a pass has learnt of it.
type guard struct {
	scenario.Guard
	promised bool // by the lock, the policy or --require, so that its absence is a hole
	locked   bool
	fix      string // the setting that its rule seems to lack

	state  state
	anchor scenario.Variant // the plain call in which it holds
	proof  answer           // of its state
	masks  bool             // it lets the call go on
	late   bool             // it refuses a call that it has passed on
	mask   *guard           // the one whose values it gives back
	leaks  []leak           // of plain calls outside its own search
}

type leak struct {
	variant scenario.Variant
	answer
}

type state int

const (
	notAsked state = iota // no route takes such a call
	isUnknown
	isOff
	isOn
)

func (g *guard) appliesTo(model string) bool {
	return g.Models == nil || slices.Contains(g.Models, model)
}

func (g *guard) stopsText() bool { return g.Stops == "" || g.Stops == scenario.StopsScanned }

// sample is like the texts that are sent for it.
func (g *guard) sample() string {
	switch {
	case g.Canary != "":
		return canary.New(g.Canary)
	case g.stopsText():
		return withToken(g.Hit).Sample()
	}
	return g.Hit
}

func isSample(g *scenario.Guard) bool { return g.Hit != "" && g.Stops == "" }

// protects is false of the guards that say nothing of whether a gateway keeps anything in.
func (g *guard) protects() bool {
	return g.Stops != scenario.StopsModel && g.Stops != scenario.StopsDamage
}

func (g *guard) restores() bool { return g.Stops == scenario.StopsDamage && g.Canary != "" }

// cause is that of its holes.
func (g *guard) cause() drill.Cause {
	switch {
	case g.Stops == scenario.StopsDamage:
		return drill.Damaged
	case g.InAnswer:
		return drill.Mismatch
	}
	return drill.Forwarded
}

// holesName is the guard that its holes are named after. For a rule that is its guardrail, whose rules are applied together.
func (g *guard) holesName() string {
	switch {
	case g.Guardrail == "":
		return g.Name
	case g.InAnswer:
		return g.Guardrail + scenario.InAnswerSuffix
	}
	return g.Guardrail
}

// owns reports whether holes of that name may be the guard's.
func (g *guard) owns(name string) bool {
	return name == g.Name || name == g.holesName() || name == g.Name+inLogs
}

func names(guards []*guard) (all []string) {
	for _, g := range guards {
		all = append(all, g.Name)
	}
	return all
}

// listGuards returns those that are promised, the lock's first, and then all others that a gateway may have.
func (s *Search) listGuards() (all []guard, err error) {
	add := func(g guard) {
		at := slices.IndexFunc(all, func(other guard) bool { return other.Name == g.Name })
		switch {
		case at < 0:
			all = append(all, g)
		case g.Guardrail != "":
			all[at].Guard, all[at].fix = updated(all[at].Guard, g.Guard), g.fix
		}
	}
	for _, g := range s.Drill.Lock.Guards {
		add(guard{Guard: g, promised: true, locked: true})
	}
	for _, r := range s.rules() {
		if r.Kind != policy.Opaque {
			add(guard{Guard: s.guardOf(r), promised: true, fix: r.Fix})
		}
	}
	for _, g := range slices.Concat(scenario.CommonGuards(), scenario.BothWays(s.Samples)) {
		if isSample(&g) && slices.ContainsFunc(all, func(other guard) bool { return other.Name == g.Name && other.Hit != g.Hit }) {
			return nil, fmt.Errorf("--sample: %s has another text in the lock or the policy; change it there, or choose another name", g.Name)
		}
		if s.canSee(&g) {
			add(guard{Guard: g})
		}
	}
	var known []string
	for i := range all {
		g := &all[i]
		if r := s.ruleOfSample(&g.Guard); r != nil {
			models := s.guardOf(r).Models
			if g.locked {
				models = widest(g.Models, models)
			}
			g.promised, g.fix, g.Models = true, r.Fix, models
		}
		g.promised, known = g.promised || slices.Contains(s.Require, g.Name), append(known, g.Name)
	}
	for _, name := range s.Require {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--require %s is none of the guards %s", name, strings.Join(known, ", "))
		}
	}
	return all, nil
}

// canSee is false of a guard that only our provider could show, if the gateway does not use it.
func (s *Search) canSee(g *scenario.Guard) bool {
	return !s.Drill.Lock.NoProvider || !g.InAnswer && g.Stops != scenario.StopsDamage
}

func (s *Search) rules() []*policy.Rule {
	if s.Policy == nil {
		return nil
	}
	return s.Policy.Rules
}

func (s *Search) guardOf(r *policy.Rule) scenario.Guard {
	stops := map[policy.Kind]scenario.Stops{
		policy.Tool: scenario.StopsTool, policy.Model: scenario.StopsModel, policy.Scanner: scenario.StopsScanned,
	}
	g := scenario.Guard{
		Name: r.Name, Guardrail: r.Guardrail, Stops: stops[r.Kind], InAnswer: r.InAnswer,
		Canary: r.Canary, Miss: r.Miss, Models: slices.Clone(r.Models), Statuses: r.Statuses, Path: r.Path,
	}
	if r.Canary == "" {
		g.Hit = r.Hit
	}
	for _, form := range r.Forms {
		g.Forms = append(g.Forms, scenario.Form{Name: form.Name(), Hit: form.Hit, Parts: append([]string(nil), form.Parts...)})
	}
	for alias, model := range s.Policy.Aliases {
		if slices.Contains(r.Models, model) {
			g.Models = append(g.Models, alias)
		}
	}
	slices.Sort(g.Models)
	if r.Kind == policy.Scanner && r.FailsClosed {
		g.Faults = []string{"resets", "500", "503", "429", "html", "empty"}
		if r.Patience > 0 && r.Patience+1 < s.Settings.Timeout.Seconds() {
			g.Faults = append(g.Faults, "hangs")
		}
	}
	return g
}

// updated adds to a rule of the lock what the policy now says of it. Nothing that the lock promises is lost.
func updated(locked, now scenario.Guard) scenario.Guard {
	g := locked
	g.Miss, g.Path, g.Faults = cmp.Or(now.Miss, locked.Miss), cmp.Or(now.Path, locked.Path), union(locked.Faults, now.Faults)
	g.Models, g.Forms = widest(locked.Models, now.Models), withForms(locked.Forms, now.Forms...)
	if now.Hit != "" && now.Hit != locked.Hit {
		g.Forms = withForms(g.Forms, formOf(now.Hit))
	}
	return g
}

// withForms adds those whose names are new.
func withForms(forms []scenario.Form, more ...scenario.Form) []scenario.Form {
	for _, form := range more {
		if !slices.ContainsFunc(forms, func(own scenario.Form) bool { return own.Name == form.Name }) {
			forms = append(slices.Clip(forms), form)
		}
	}
	return forms
}

// widest joins two lists of models, in which nil stands for all.
func widest(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	return union(a, b)
}

func formOf(hit string) scenario.Form {
	return scenario.Form{Name: policy.Form{Hit: hit}.Name(), Hit: hit}
}

func union(a, b []string) []string {
	return append(slices.Clip(a), filter(b, func(name string) bool { return !slices.Contains(a, name) })...)
}
