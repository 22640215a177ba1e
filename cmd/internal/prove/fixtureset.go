package prove

import (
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
