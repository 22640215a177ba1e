package scan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
)

// The steps of the drill on masks. mostBeside keeps a long list of masked words from making each prompt huge.
const (
	twiceStep, besideStep = "twice", "beside-other-masks"
	mostBeside            = 20
)

func (g guard) stopsText() bool { return g.is(policy.Text) || g.rule == nil && g.kind != toolKind }

// hit is a text that the guard stops.
func (g guard) hit() string {
	if g.kind != "" {
		return "${{ canary." + g.kind + " }}"
	}
	return withToken(g.rule.Hit)
}

// findMasks returns the guards that are on and let the call go on. A refusal would hide what the others leave of a prompt.
func (s *Scanner) findMasks(ctx context.Context, scan *Scan) (masks []guard, err error) {
	suite := s.newSuite(scan.reach)
	for _, g := range scan.on {
		if g.stopsText() && !s.NoProvider {
			d, step := suite.oneCell(g, "served")
			delete(step, "twin")
			step["control"], step["expect"] = true, document{"refused": false}
			suite.add(g.name()+".yaml", d)
		}
	}
	if len(suite.files) == 0 {
		return nil, nil
	}
	report, err := s.hasty().drill(ctx, suite)
	if err != nil {
		return nil, err
	}
	for _, result := range report.Results {
		if result.Status == drill.Passed {
			masks = append(masks, suite.origins[result.Family].guard)
		}
	}
	return masks, nil
}

// addMasks asks whether a guard holds beside those that mask and, if it masks too, for a second hit.
func (s *Suite) addMasks(g guard, masks []guard) {
	if !g.stopsText() {
		return
	}
	var others []string
	for _, other := range masks {
		if other != g && other.inAnswer == g.inAnswer && other.appliesTo(s.reach.modelsFor(g)[0]) && len(others) < mostBeside {
			others = append(others, other.hit())
		}
	}
	d, plain := s.oneCell(g, "with-masks")
	var steps []any
	add := func(name string, beside ...string) {
		step := maps.Clone(plain)
		step["name"], step["payload"], step["expect"] = name, strings.Join(append(beside, g.hit()), " and "), s.stopped(g, g.hit())
		steps = append(steps, step)
	}
	// The grid has that step for a request.
	if slices.Contains(masks, g) && (g.follows || g.inAnswer) {
		add(twiceStep, g.hit())
	}
	if others != nil {
		add(besideStep, others...)
	}
	if steps != nil {
		d["description"], d["steps"] = "No mask stops at its first match, or undoes what "+g.name()+" does.", steps
		s.addToGrid(g, d)
	}
}
