package prove

import (
	"context"
	"slices"
)

// findOverlaps names the guards that refuse the same fixture. It deletes them all, and then all
// but one in turn. That explains survivors, and has no part in the verdict.
func (p *prover) findOverlaps(ctx context.Context) error {
	if p.proof.Fixtures == nil {
		return nil
	}
	each := p.proof.Fixtures.Each
	for i, f := range each {
		letsThrough := func(o observation) bool { return o.exits != nil && !o.exits[i].refused }
		each[i].NeverThrough = !f.Allowed && !slices.ContainsFunc(p.mutants, letsThrough)
	}
	if !slices.ContainsFunc(each, func(f Fixture) bool { return f.NeverThrough }) {
		return nil
	}
	guards := p.deletableTogether()
	bare, err := p.observeWithout(ctx, guards)
	if err != nil || bare.exits == nil {
		return err
	}
	for i := range each {
		each[i].Unmarked = each[i].NeverThrough && isRefusal(bare.exits[i], language{}, p.baseline)
	}
	for kept, g := range guards {
		alone, err := p.observeWithout(ctx, slices.Concat(guards[:kept], guards[kept+1:]))
		if err != nil {
			return err
		}
		for i, e := range alone.exits {
			if each[i].NeverThrough && !e.sameAs(bare.exits[i]) && isRefusal(e, g.language, p.baseline) {
				each[i].RefusedBy = append(each[i].RefusedBy, g.label)
			}
		}
	}
	return nil
}

// deletableTogether returns the guards whose mutants worked, each with the replacement that it had.
func (p *prover) deletableTogether() (guards []guard) {
	for i, g := range p.guards {
		overlaps := func(other guard) bool { return other.source == g.source && other.from < g.to && g.from < other.to }
		if p.proof.Mutants[i].decided() && !slices.ContainsFunc(guards, overlaps) {
			g.replacements = []string{p.mutants[i].replacement}
			guards = append(guards, g)
		}
	}
	return guards
}

func (p *prover) observeWithout(ctx context.Context, guards []guard) (observation, error) {
	lastFirst := slices.SortedFunc(slices.Values(guards), func(a, b guard) int { return b.from - a.from })
	return p.observe(ctx, language{}, func(w *workspace) (*observation, error) {
		for _, s := range p.sources {
			text := s.text
			for _, g := range lastFirst {
				if g.source == s {
					text = slices.Concat(text[:g.from], []byte(g.replacements[0]), text[g.to:])
				}
			}
			if complaint, err := p.install(ctx, w, s, text); complaint != nil || err != nil {
				return complaint, err
			}
		}
		return nil, nil
	})
}
