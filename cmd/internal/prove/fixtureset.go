package prove

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A FixtureSet describes the fixtures of a proof. It holds none of their inputs, which may be secrets.
type FixtureSet struct {
	Path       string    `json:"path"`
	SHA256     string    `json:"sha256"`
	Hostile    int       `json:"hostile"`
	Allowed    int       `json:"allowed"`
	Each       []Fixture `json:"each"`
	Undeclared []string  `json:"undeclared_classes,omitempty"`
}

// A Fixture is one input, as a proof shows it.
type Fixture struct {
	Name    string   `json:"name"`
	Exit    int      `json:"exit"`
	Classes []string `json:"classes,omitempty"`
	// The rest is set for a hostile fixture that no single deletion lets through.
	NeverThrough bool     `json:"never_through,omitempty"`
	RefusedBy    []string `json:"refused_by,omitempty"` // guards, each without the others
	Unmarked     bool     `json:"unmarked,omitempty"`   // it is refused with all guards gone, too
}

func newFixtureSet(path string, raw []byte, all []fixture) *FixtureSet {
	set := &FixtureSet{Path: filepath.ToSlash(path), SHA256: digest(raw), Undeclared: slices.Clone(classes)}
	for _, f := range all {
		set.Each = append(set.Each, Fixture{Name: f.name, Exit: f.exit, Classes: f.classes})
		set.Undeclared = slices.DeleteFunc(set.Undeclared, func(class string) bool { return slices.Contains(f.classes, class) })
		if f.allowed() {
			set.Allowed++
		} else {
			set.Hostile++
		}
	}
	return set
}

// overlaps says, of each fixture that no single deletion lets through, what refuses it.
func (set *FixtureSet) overlaps() (lines []string) {
	for _, f := range set.Each {
		by := slices.Clone(f.RefusedBy)
		if f.Unmarked {
			by = append(by, "unmarked code")
		}
		switch {
		case len(by) > 1 || f.Unmarked:
			lines = append(lines, fmt.Sprintf("%s is refused by %s", f.Name, strings.Join(by, " and by ")))
		case f.NeverThrough:
			lines = append(lines, f.Name+" is refused, or crashes the command, whichever guard is deleted")
		}
	}
	return lines
}

// findOverlaps names the guards that refuse the same fixture. It deletes them all, and then all
// but one in turn. That explains survivors, and has no part in the verdict.
func (p *prover) findOverlaps(ctx context.Context) error {
	trial, ok := p.Trial.(*Fixtures)
	if !ok {
		return nil
	}
	each := p.proof.Fixtures.Each
	for i, f := range each {
		each[i].NeverThrough = f.Exit != 0 && !slices.ContainsFunc(p.mutants, func(o observation) bool { return o.exits != nil && o.exits[i].state.Success() })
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
		each[i].Unmarked = each[i].NeverThrough && trial.isRefusal(bare.exits[i], language{}, p.baseline)
	}
	for kept, g := range guards {
		alone, err := p.observeWithout(ctx, slices.Concat(guards[:kept], guards[kept+1:]))
		if err != nil {
			return err
		}
		for i, e := range alone.exits {
			if each[i].NeverThrough && e.state.ExitCode() != bare.exits[i].state.ExitCode() && trial.isRefusal(e, g.language, p.baseline) {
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
