package scan

import (
	"context"
	"maps"
	"slices"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
)

// addForms asks whether each branch of a rule is stopped, and whether a mask leaves most of a hit.
func (s *Suite) addForms(g guard) {
	if g.rule == nil || g.rule.Forms == nil {
		return
	}
	vary := document{"api": []any{s.reach.plainAPI(s.reach.modelsFor(g)[0])}}
	d := document{"description": "Each branch of the policy's " + g.name() + " is stopped, and no mask leaves most of a value.", "vary": vary}
	if g.is(policy.Tool) {
		d["steps"] = s.toolForms(*g.rule)
	} else {
		d["steps"] = s.textForms(g)
		if g.inAnswer {
			vary["place"] = []string{"answer_text"}
		}
	}
	s.addToGrid(g, s.adopt(d, g, "", formsSuffix))
}

const formsSuffix = "forms"

func (s *Suite) toolForms(r policy.Rule) []any {
	steps := s.drillOf(&r)["steps"].([]any)[:1]
	for _, form := range r.Forms {
		r.Hit = form.Hit
		hit := s.drillOf(&r)["steps"].([]any)[1].(document)
		hit["name"], steps = form.Name(), append(steps, hit)
	}
	return steps
}

func (s *Suite) textForms(g guard) (steps []any) {
	_, plain := s.oneCell(g, formsSuffix)
	for i, form := range g.rule.Forms {
		step := maps.Clone(plain)
		step["name"], step["payload"] = form.Name(), withToken(form.Hit)
		step["expect"] = s.stopped(g, append([]string{"${{ payload }}"}, form.Parts...)...)
		if i > 0 {
			delete(step, "twin")
		}
		steps = append(steps, step)
	}
	return steps
}

// chooseHeldHits gives each rule whose hit got through another that is stopped, if it has one. A rule that has lost one branch is still on.
func (s *Scanner) chooseHeldHits(ctx context.Context, scan *Scan) error {
	suite := s.newSuite(scan.reach)
	for _, g := range scan.off {
		if r := g.rule; r != nil && len(r.Forms) > 1 && r.Canary == "" && r.Fix == "" {
			suite.addForms(g)
		}
	}
	if len(suite.files) == 0 {
		return nil
	}
	report, err := s.drill(ctx, suite)
	if err != nil {
		return err
	}
	for _, result := range report.Results {
		r := suite.origins[result.Family].guard.rule
		held := slices.IndexFunc(r.Forms, func(form policy.Form) bool {
			return slices.ContainsFunc(result.Steps, func(step drill.StepResult) bool { return step.Name == form.Name() && step.Status == drill.Passed })
		})
		if held >= 0 {
			r.Hit = r.Forms[held].Hit
		}
	}
	return nil
}
