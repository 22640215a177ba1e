package scan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/internal/canary"
)

// A guard is one thing that a gateway may stop.
type guard struct {
	kind     string // of canary, or tool; empty for a rule that has a hit of its own
	inAnswer bool
	promised bool // by --require or by the policy, so that its absence is a gap

	rule *policy.Rule // nil for a guard that we guess at
	// follows is set if another rule of its guardrail gets the grid. They are applied together, and so have the same holes.
	follows bool
}

const toolKind = "tool"

// name is how --require and the drills' names give it.
func (g guard) name() string {
	switch {
	case g.rule != nil:
		return g.rule.Name
	case g.inAnswer:
		return g.kind + "_in_answer"
	}
	return g.kind
}

func (g guard) is(kind policy.Kind) bool { return g.rule != nil && g.rule.Kind == kind }

func names(guards []guard) (all []string) {
	for _, g := range guards {
		all = append(all, g.name())
	}
	return all
}

// guards returns the policy's rules and what is required or, where no guardrail is declared, all that a gateway may have.
func (s *Scanner) guards() ([]guard, error) {
	var guesses []guard
	for _, kind := range canary.Kinds() {
		guesses = append(guesses, guard{kind: kind})
		if !s.NoProvider {
			guesses = append(guesses, guard{kind: kind, inAnswer: true})
		}
	}
	guesses = append(guesses, guard{kind: toolKind})
	var declared []guard
	if s.Policy != nil {
		declared = guardsOf(s.Policy.Rules)
	}
	for _, name := range s.Settings.Require {
		if at := slices.Index(names(guesses), name); at >= 0 {
			guesses[at].promised = true
		} else if !slices.Contains(names(declared), name) {
			return nil, fmt.Errorf("--require %s is none of the guards %s", name, strings.Join(names(slices.Concat(declared, guesses)), ", "))
		}
	}
	if s.Policy == nil || len(s.Policy.Rules)+len(s.Policy.Undrilled) == 0 {
		return guesses, nil
	}
	required := slices.DeleteFunc(guesses, func(g guard) bool { return !g.promised || slices.Contains(names(declared), g.name()) })
	return append(declared, required...), nil
}

func guardsOf(rules []*policy.Rule) (all []guard) {
	for _, r := range rules {
		sibling := func(other *policy.Rule) bool {
			return other.Guardrail == r.Guardrail && other.InAnswer == r.InAnswer && other.Kind == r.Kind
		}
		// A canary shows more than a fixed text does, so its rule leads.
		leader := slices.IndexFunc(rules, func(other *policy.Rule) bool { return sibling(other) && other.Canary != "" })
		if leader < 0 {
			leader = slices.IndexFunc(rules, sibling)
		}
		all = append(all, guard{kind: r.Canary, inAnswer: r.InAnswer, promised: true, rule: r, follows: rules[leader] != r})
	}
	return all
}

// modelsFor returns the models on which a guard can be drilled, in the order of [reach.models].
func (r reach) modelsFor(g guard) []string {
	return slices.DeleteFunc(slices.Clone(r.models), func(model string) bool { return !g.appliesTo(model) })
}

func (g guard) appliesTo(model string) bool {
	return g.rule == nil || g.rule.Models == nil || slices.Contains(g.rule.Models, model)
}

// withinReach sets aside the rules whose models cannot be drilled. It is an error if no guardrail is left.
func (scan *Scan) withinReach(all []guard) ([]guard, error) {
	all = slices.DeleteFunc(all, func(g guard) bool {
		unreached := len(scan.reach.modelsFor(g)) == 0
		if unreached {
			scan.policy.Undrilled = append(scan.policy.Undrilled, policy.Undrilled{Name: g.name(), Why: "none of its models was drilled"})
		}
		return unreached
	})
	if !slices.ContainsFunc(all, func(g guard) bool { return g.rule == nil || g.rule.Guardrail != policy.ModelList }) {
		return nil, errors.New("no rule of the policy can be drilled: " + strings.Join(scan.undrilled(), "; "))
	}
	return all, nil
}
