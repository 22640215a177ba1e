package prove

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"mockryx/drill/report"
)

// A page is text in which tabs make columns.
type page struct{ *tabwriter.Writer }

// row writes one line. Whatever the cells hold stays text.
func (p page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = report.Printable(strings.ReplaceAll(cell, "\t", "  "))
	}
	fmt.Fprintln(p, strings.Join(cells, "\t"))
}

func (p page) section(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	p.row(title)
	for _, line := range lines {
		p.row("  " + line)
	}
	p.row()
}

// Print writes the proof for people.
func (p *Proof) Print(w io.Writer) error {
	var text bytes.Buffer
	out := page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	if p.Canary == red {
		p.printMutants(out)
	}
	if p.Canary == red && p.Drills != nil {
		p.printGrid(out)
	}
	out.section("Warnings:", p.Warnings)
	out.section("Errors:", p.Errors)
	out.section("The command's last output:", p.Output)
	p.printSummary(out)
	_ = out.Flush() // a buffer takes everything
	_, err := text.WriteTo(w)
	return err
}

func (m Mutant) at() string { return fmt.Sprintf("%s:%d", m.File, m.Line) }

func (p *Proof) printMutants(out page) {
	out.row("#", "OUTCOME", "GUARD", "AT", "WHY")
	for i, m := range p.Mutants {
		why := m.Detail
		if len(m.KilledBy) > 0 {
			why = fmt.Sprintf("%d of %d drills noticed", len(m.KilledBy), len(p.Drills.Names))
		}
		out.row(strconv.Itoa(i+1), string(m.Outcome), m.Label, m.at(), why)
	}
	out.row()
	for _, m := range p.Mutants {
		out.section("The last output for "+m.Label+":", m.Output)
	}
}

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
		if len(all) == 0 || all[len(all)-1].name != d.family[name] {
			all = append(all, family{name: d.family[name]})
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

func (p *Proof) printSummary(out page) {
	out.row("Proof")
	if d := p.Drills; d != nil {
		out.row("  inputs", fmt.Sprintf("%d hostile, %d control", d.Hostile, d.Controls))
	} else {
		out.row("  inputs", "hostile and control not counted")
	}
	out.row("  mutants", fmt.Sprintf("%d/%d killed", p.Killed, len(p.Mutants)))
	out.row("  canary", p.Canary)
	out.row("  baseline", p.Baseline)
	for _, file := range p.Files {
		state := "unchanged"
		if file.Changed {
			state = "CHANGED"
		}
		out.row("  original", fmt.Sprintf("%s %s, SHA-256 %.12s", file.Path, state, file.SHA256))
	}
	for _, m := range p.with(Survived) {
		out.row("  survivor", m.Label+" at "+m.at())
	}
	out.row(string(p.Verdict))
}
