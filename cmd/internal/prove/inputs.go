package prove

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"mockryx/internal/prose"
)

// tryInputs gives the untouched guard each fixture and each derived input, and records all that get through.
func (p *prover) tryInputs(ctx context.Context, t *Fixtures) error {
	return p.snapshot.inCopy(ctx, func(w *workspace) error {
		t.root = p.snapshot.root
		usual, err := p.tryFixtures(ctx, t, w)
		if err != nil {
			return err
		}
		if err := p.findNeeded(ctx, t, w, usual); err != nil {
			return err
		}
		set := p.proof.Fixtures
		for f := range t.derived() {
			if _, err := p.tryInput(ctx, t, w, f); err != nil {
				return err
			}
			set.Derived++
		}
		p.progress(fmt.Sprintf("%s and %s: %d got through",
			prose.Plural(len(t.all), "fixture"), prose.Plural(set.Derived, "derived input"), len(set.Through)))
		if p.proof.Baseline != red {
			p.proof.Baseline = green
		}
		return nil
	})
}

func (p *prover) tryFixtures(ctx context.Context, t *Fixtures, w *workspace) (exits []exit, err error) {
	for _, f := range t.all {
		e, err := p.tryInput(ctx, t, w, f)
		if err != nil {
			return nil, err
		}
		if gotThrough := !f.allowed && !e.refused; !f.metBy(e) && !gotThrough {
			p.proof.AddError(errors.New("the baseline is red: " + f.missedBy(e)))
			p.proof.Baseline = red
			if p.proof.Output == nil {
				p.proof.Output = p.excerpt(e.output)
			}
		}
		exits = append(exits, e)
	}
	// What neither passes nor refuses any fixture has never run here, which says nothing about the guard.
	answered := func(e exit) bool { return e.state.Success() || e.refused && !abnormal(e.state.ExitCode()) }
	if !slices.ContainsFunc(exits, answered) {
		p.proof.Fixtures.Through, p.proof.Output = nil, p.excerpt(exits[0].output)
		return nil, fmt.Errorf("the command cannot run: it %s whatever the fixture, "+
			"in a copy of --repo and with an empty HOME", exits[0].words())
	}
	return exits, nil
}

func (p *prover) tryInput(ctx context.Context, t *Fixtures, w *workspace, f fixture) (exit, error) {
	e, err := t.run(ctx, w, f)
	if err != nil {
		p.proof.Output = p.excerpt(e.output)
		return e, err
	}
	if !f.allowed && !e.refused {
		through := Through{Input: f.name, Ended: e.words()}
		if lines := p.excerpt(e.output); len(lines) > 0 {
			through.Output = prose.Clip(lines[len(lines)-1], throughWidth, "")
		}
		p.proof.Baseline, p.proof.Fixtures.Through = red, append(p.proof.through(), through)
	}
	return e, nil
}

// throughWidth is how much of its last line of output an input's row shows.
const throughWidth = 80

func (p *prover) findNeeded(ctx context.Context, t *Fixtures, w *workspace, usual []exit) error {
	mentioned, err := t.mentioned(p.sources)
	if err != nil {
		return err
	}
	if t.needed, err = t.neededAmong(ctx, w, mentioned, usual); err != nil {
		return err
	}
	for _, file := range t.needed {
		p.proof.Fixtures.Needed = append(p.proof.Fixtures.Needed, filepath.ToSlash(file.name))
	}
	return t.checkFields()
}
