package scan

import (
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill/scenario"
)

// opaqueRules are those that do not say what they stop.
func (s *Search) opaqueRules() []*policy.Rule {
	return filter(s.rules(), func(r *policy.Rule) bool { return r.Kind == policy.Opaque })
}

// creditedToRule reports whether a guard that nobody has promised is only the work of a declared rule.
func (p *pass) creditedToRule(g *guard) bool {
	opaque := slices.ContainsFunc(p.opaqueRules(), func(r *policy.Rule) bool { return r.InAnswer == g.InAnswer })
	return !g.promised && !isSample(&g.Guard) && slices.ContainsFunc(p.guards, func(rule *guard) bool {
		alike := rule.Guardrail != "" && rule.InAnswer == g.InAnswer && rule.Stops == g.Stops
		return alike && rule.state == isOn && (!opaque || rule.Canary == g.Canary)
	})
}

// ruleOfSample returns the rule that a sample is named after, and that must therefore stop it. A guardrail
// that acts on both sides need do so only in a prompt, since on an answer it may just give masked values back.
func (s *Search) ruleOfSample(g *scenario.Guard) *policy.Rule {
	named := filter(s.opaqueRules(), func(r *policy.Rule) bool { return namedAfter(g, r) })
	if len(named) > 0 && named[0].InAnswer == g.InAnswer {
		return named[0]
	}
	return nil
}

func namedAfter(g *scenario.Guard, r *policy.Rule) bool {
	return isSample(g) && r.Guardrail == strings.TrimSuffix(g.Name, scenario.InAnswerSuffix)
}

// doubtOpaqueRules demands a guard of its own from each opaque rule, so that none passes on another's merit.
func (p *pass) doubtOpaqueRules() {
	unproven := p.opaqueRules()
	told := func(g *guard) bool { return g.state == isOn || p.ruleOfSample(&g.Guard) != nil } // which is a hole if it is off
	for _, g := range p.where(func(g *guard) bool { return told(g) && g.protects() && g.Guardrail == "" }) {
		declared := func(r *policy.Rule) bool { return r.InAnswer == g.InAnswer && r.MayStop(g.sample(), g.Canary) }
		if owner := p.opaqueRuleBehind(g); !slices.ContainsFunc(p.rules(), declared) {
			unproven = slices.DeleteFunc(unproven, func(r *policy.Rule) bool { return r == owner })
		}
	}
	for _, r := range unproven {
		why := "its config does not say what it stops, and nothing was stopped that only it explains; give --sample " + r.Guardrail + "=TEXT"
		if r.Fix != "" {
			why = "it lacks " + r.Fix + ", and nothing was stopped that only it explains"
		}
		p.doubt("rule "+r.Name, why, answer{})
	}
}

// opaqueRuleBehind returns the one whose work a guard is, or nil if several could have done it.
func (s *Search) opaqueRuleBehind(g *guard) *policy.Rule {
	for _, fits := range []func(*policy.Rule) bool{
		func(r *policy.Rule) bool { return namedAfter(&g.Guard, r) },
		func(r *policy.Rule) bool { return slices.Contains(r.MeantFor, g.Canary) },
		func(r *policy.Rule) bool { return r.MeantFor == nil },
	} {
		switch owners := filter(s.opaqueRules(), func(r *policy.Rule) bool { return r.InAnswer == g.InAnswer && fits(r) }); {
		case len(owners) == 1:
			return owners[0]
		case len(owners) > 1:
			return nil
		}
	}
	return nil
}
