package prove

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// observe makes one run. prepare changes the fresh copy, and may end the run with a complaint.
func (p *prover) observe(ctx context.Context, l language, prepare func(*workspace) (*observation, error)) (o observation, err error) {
	err = p.snapshot.inCopy(ctx, func(w *workspace) error {
		complaint, err := prepare(w)
		if err != nil {
			return err
		}
		if complaint != nil {
			o = *complaint
			return nil
		}
		o, err = p.Trial.try(ctx, w, l, p.baseline)
		return err
	})
	return o, cmp.Or(ctx.Err(), err)
}

func (p *prover) runBaseline(ctx context.Context) (err error) {
	if p.baseline, err = p.observeUnmutated(ctx, "the baseline is red"); err != nil {
		return err
	}
	p.progress("baseline: green")
	return p.Trial.adopt(p)
}

// confirmBaseline runs the baseline again if every mutant was killed. A test that has
// turned red for good, say over a lock file that it left, would seem to kill them all.
func (p *prover) confirmBaseline(ctx context.Context) error {
	if slices.ContainsFunc(p.proof.Mutants, func(m Mutant) bool { return m.Outcome != Killed }) {
		return nil
	}
	_, err := p.observeUnmutated(ctx, "the baseline is red after the mutants, so their kills mean nothing")
	return err
}

func (p *prover) observeUnmutated(ctx context.Context, ifRed string) (observation, error) {
	o, err := p.observe(ctx, language{}, func(w *workspace) (complaint *observation, err error) {
		for _, s := range p.sources {
			complaint, err = p.runCheck(ctx, w, s)
			if complaint != nil || err != nil {
				break
			}
		}
		return complaint, err
	})
	switch {
	case err != nil:
		return o, err
	case o.outcome != Survived:
		p.proof.Baseline, p.proof.Output = red, p.excerpt(o.output)
		return o, fmt.Errorf("%s: %s", ifRed, o.detail)
	}
	p.proof.Baseline = green
	return o, nil
}

// runCanaries breaks each file outright, to show that the trial runs the copy.
// It skips the syntax check, since the trial itself must go red.
func (p *prover) runCanaries(ctx context.Context) error {
	for _, s := range p.sources {
		o, err := p.observe(ctx, s.language, func(w *workspace) (*observation, error) { return nil, w.write(s.name, s.canary()) })
		switch {
		case err != nil:
			return err
		case o.outcome == Survived:
			p.proof.Canary = survived
			return fmt.Errorf("the canary survived: all stayed green with %s broken, so the copy is not what runs; "+
				"look for an absolute path or an installed package, and for a test without an allowed input", s.name)
		case o.outcome == Timeout:
			p.proof.Canary, p.proof.Output = timedOut, p.excerpt(o.output)
			return fmt.Errorf("the canary in %s did not go red: %s", s.name, o.detail)
		case o.outcome == Killed && o.exits != nil:
			if err := p.Trial.(*Fixtures).failsOpen(p, s, o.detail); err != nil {
				return err
			}
		}
		p.progress("canary in " + s.name + ": red")
	}
	p.proof.Canary = red
	return nil
}

func (p *prover) runMutants(ctx context.Context) error {
	for i, g := range p.guards {
		o, err := p.observeMutant(ctx, g)
		if err == nil && o.outcome == Killed {
			var replay observation
			replay, err = p.observeMutant(ctx, g)
			o = reconcile(o, replay)
		}
		if err != nil {
			return err
		}
		m := &p.proof.Mutants[i]
		m.Outcome, m.Detail, m.KilledBy = o.outcome, o.detail, o.noticed
		if !m.decided() {
			m.Output = p.excerpt(o.output)
		}
		if o.unrecognised {
			p.proof.AddError(p.adviseExpect(g, o.output))
		}
		p.mutants = append(p.mutants, observation{exits: withoutOutput(o.exits), replacement: o.replacement})
		p.progress(fmt.Sprintf("%d/%d %s: %s", i+1, len(p.guards), g.label, o.outcome))
	}
	return nil
}

func (p *prover) observeMutant(ctx context.Context, g guard) (observation, error) {
	var replacement string
	o, err := p.observe(ctx, g.language, func(w *workspace) (complaint *observation, err error) {
		replacements, err := p.fittingReplacements(ctx, w, g)
		if err != nil {
			return nil, err
		}
		for _, replacement = range replacements {
			complaint, err = p.install(ctx, w, g.source, g.mutant(replacement))
			if complaint == nil || complaint.outcome != Invalid {
				break
			}
		}
		return complaint, err
	})
	o.replacement = replacement
	return o, err
}

// reconcile keeps a kill that its replay repeats. Of drills and fixtures, only those count that noticed both times.
func reconcile(kill, replay observation) observation {
	byCommand := len(kill.noticed) == 0
	kill.noticed = slices.DeleteFunc(kill.noticed, func(name string) bool { return !slices.Contains(replay.noticed, name) })
	if replay.outcome == Killed && (len(kill.noticed) > 0 || byCommand && kill.detail == replay.detail) {
		return kill
	}
	return observation{outcome: Flaky, detail: fmt.Sprintf("at first %s; on the replay %s", kill.detail, replay.detail), output: kill.output}
}

func withoutOutput(exits []exit) []exit {
	for i := range exits {
		exits[i].output = ""
	}
	return exits
}
