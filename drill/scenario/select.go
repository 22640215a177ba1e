package scenario

import (
	"fmt"
	"slices"
	"strings"
)

// A Filter narrows a list of drills. In a pattern, * stands for any text.
type Filter struct {
	Tags []string // keep the drills with any of these tags
	Only []string // keep the drills that match any of these patterns
	Skip []string // then drop those that match any of these
}

// Select returns the drills that f keeps. Keeping none is an error.
func Select(drills []Drill, f Filter) ([]Drill, error) {
	dropped := func(d Drill) bool {
		return len(f.Tags) > 0 && !slices.ContainsFunc(f.Tags, d.Tagged) ||
			len(f.Only) > 0 && !slices.ContainsFunc(f.Only, d.Chosen) ||
			slices.ContainsFunc(f.Skip, d.Named)
	}
	kept := drills
	if slices.ContainsFunc(drills, dropped) { // a copy of a large suite takes much memory
		kept = slices.DeleteFunc(slices.Clone(drills), dropped)
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("no drill was selected, of %d loaded", len(drills))
	}
	return kept, nil
}

// Tagged reports whether the drill has a tag, in any case.
func (d *Drill) Tagged(tag string) bool {
	return slices.ContainsFunc(d.Tags, func(t string) bool { return strings.EqualFold(t, tag) })
}

// Named reports whether the drill's name, or its family's, fits pattern.
func (d *Drill) Named(pattern string) bool { return Glob(pattern, d.Name) || Glob(pattern, d.Family) }

// Chosen is Named, and is also true of a lock if pattern names one of its holes.
func (d *Drill) Chosen(pattern string) bool {
	return d.Named(pattern) || d.Lock != nil && strings.HasPrefix(pattern, d.Name+":")
}

// Glob reports whether name fits pattern, in which * is the only wildcard:
// the brackets of a variant's name stand for themselves.
func Glob(pattern, name string) bool {
	pieces := strings.Split(pattern, "*")
	if len(pieces) == 1 {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, name, ok = strings.Cut(name, piece)
		}
	}
	return ok && strings.HasSuffix(name, pieces[len(pieces)-1])
}
