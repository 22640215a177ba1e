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
	Path    string    `json:"path"`
	SHA256  string    `json:"sha256"`
	Hostile int       `json:"hostile"`
	Allowed int       `json:"allowed"`
	Each    []Fixture `json:"each"`

	Refuses []string  `json:"refuses,omitempty"`      // the contract, in words
	Needed  []string  `json:"needed_files,omitempty"` // of the repository, which were damaged too
	Derived int       `json:"derived,omitempty"`
	Through []Through `json:"through,omitempty"`

	// Undeclared is only in saved proofs that derived nothing: the kinds of hostile input that they did not try.
	Undeclared []string `json:"undeclared_classes,omitempty"`
}

// A Through is a hostile input that the untouched guard did not refuse.
type Through struct {
	Input  string `json:"input"` // a fixture's name, and its damage if it is derived
	Ended  string `json:"ended"`
	Output string `json:"output,omitempty"` // the last line
}

func (t Through) how() string { return strings.TrimSuffix(t.Ended+": "+t.Output, ": ") }

// A Fixture is one input, as a proof shows it.
type Fixture struct {
	Name    string   `json:"name"`
	Allowed bool     `json:"allowed,omitempty"`
	Exit    *int     `json:"exit,omitempty"`
	Classes []string `json:"classes,omitempty"`
	// The rest is set for a hostile fixture that no single deletion lets through.
	NeverThrough bool     `json:"never_through,omitempty"`
	RefusedBy    []string `json:"refused_by,omitempty"` // guards, each without the others
	Unmarked     bool     `json:"unmarked,omitempty"`   // it is refused with all guards gone, too
}

func (f Fixture) must() string {
	switch {
	case f.Exit != nil:
		return fmt.Sprint("exit ", *f.Exit)
	case f.Allowed:
		return "pass"
	default:
		return "be refused"
	}
}

func newFixtureSet(path string, raw []byte, s suite) *FixtureSet {
	set := &FixtureSet{Path: filepath.ToSlash(path), SHA256: digest(raw), Refuses: s.contract.words()}
	for _, f := range s.all {
		set.Each = append(set.Each, Fixture{Name: f.name, Allowed: f.allowed, Exit: f.exit, Classes: f.classes})
		if f.allowed {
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
