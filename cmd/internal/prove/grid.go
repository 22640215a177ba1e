package prove

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// widestHeading is how much room the guards' labels get, before their numbers stand in for them.
const widestHeading = 90

func (p *Proof) printGrid(out page) {
	var labels, numbers, unneeded []string
	for i, m := range p.Mutants {
		labels, numbers = append(labels, m.Label), append(numbers, strconv.Itoa(i+1))
		if m.Outcome == Survived {
			unneeded = append(unneeded, m.Label)
		}
	}
	if len(strings.Join(labels, "  ")) > widestHeading {
		labels = numbers
	}
	out.row(append([]string{"RED WITHOUT"}, labels...)...)
	var neverRed []string
	for _, family := range p.Drills.families() {
		cells := []string{family.name}
		for _, m := range p.Mutants {
			cells = append(cells, family.cell(m))
		}
		out.row(cells...)
		neverRed = append(neverRed, family.abridge(p.Drills.NeverRed)...)
	}
	out.row()
	out.section("Guards that no drill needs:", unneeded)
	out.section("Drills that no guard's removal turns red (two guards both refuse their input, or an unmarked one does):", neverRed)
}

// A family is a drill with its variants, which share a row of the grid.
type family struct {
	name    string
	members []string
}

func (d *Drills) families() (all []family) {
	for _, name := range d.Names {
		row := cmp.Or(d.Families[name], name)
		if len(all) == 0 || all[len(all)-1].name != row {
			all = append(all, family{name: row})
		}
		last := &all[len(all)-1]
		last.members = append(last.members, name)
	}
	return all
}

func (f family) among(names []string) []string {
	return slices.DeleteFunc(slices.Clone(f.members), func(name string) bool { return !slices.Contains(names, name) })
}

// abridge returns the members among names, or the family's name if they all are.
func (f family) abridge(names []string) []string {
	if members := f.among(names); len(members) < len(f.members) {
		return members
	}
	return []string{f.name}
}

func (f family) cell(m Mutant) string {
	switch noticed := len(f.among(m.KilledBy)); {
	case !m.decided():
		return "?"
	case noticed == 0:
		return "."
	case noticed == len(f.members):
		return "X"
	default:
		return fmt.Sprintf("%d/%d", noticed, len(f.members))
	}
}
