package prove

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"mockryx/internal/prose"
)

// A page is text in which tabs make columns.
type page struct{ *tabwriter.Writer }

// row writes one line. Whatever the cells hold stays text.
func (p page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = prose.Printable(strings.ReplaceAll(cell, "\t", "  "))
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
	p.printThrough(out)
	if p.Canary == red {
		p.printMutants(out)
	}
	if p.Canary == red && p.Drills != nil {
		p.printGrid(out)
	}
	if p.Canary == red && p.Fixtures != nil {
		p.printFixtures(out)
	}
	out.section("Warnings:", p.Warnings)
	out.section("Errors:", p.Errors)
	out.section("The command's last output:", p.Output)
	p.printSummary(out)
	_ = out.Flush() // a buffer takes everything
	_, err := text.WriteTo(w)
	return err
}

func (p *Proof) printThrough(out page) {
	if len(p.through()) == 0 {
		return
	}
	out.row("GOT THROUGH", "THE GUARD")
	for _, t := range p.through() {
		out.row(t.Input, t.how())
	}
	out.row()
}

func (p *Proof) printMutants(out page) {
	out.row("#", "OUTCOME", "GUARD", "AT", "WHY")
	for i, m := range p.Mutants {
		out.row(strconv.Itoa(i+1), string(m.Outcome), m.Label, m.at(), p.why(m))
	}
	out.row()
	for _, m := range p.Mutants {
		out.section("The last output for "+m.Label+":", m.Output)
	}
}

const overlapsTitle = "Hostile fixtures that no single deletion lets through"

func (p *Proof) printFixtures(out page) {
	out.row("FIXTURE", "MUST", "CLASS", "KILLS")
	for _, f := range p.Fixtures.Each {
		classes, kills := strings.Join(f.Classes, ", "), strings.Join(p.killedBy(f.Name), ", ")
		out.row(f.Name, f.must(), cmp.Or(classes, "-"), cmp.Or(kills, "-"))
	}
	out.row()
	out.section(overlapsTitle+":", p.Fixtures.overlaps())
}

func (p *Proof) killedBy(name string) (labels []string) {
	for _, m := range p.Mutants {
		if slices.Contains(m.KilledBy, name) {
			labels = append(labels, m.Label)
		}
	}
	return labels
}

func (p *Proof) why(m Mutant) string {
	if p.Drills != nil && len(m.KilledBy) > 0 {
		return fmt.Sprintf("%d of %d drills noticed", len(m.KilledBy), len(p.Drills.Names))
	}
	return m.Detail
}

func (p *Proof) inputs() string {
	switch {
	case p.Drills != nil:
		return fmt.Sprintf("%d hostile, %d control", p.Drills.Hostile, p.Drills.Controls)
	case p.Fixtures != nil:
		return fmt.Sprintf("%d hostile, %d allowed, %d derived", p.Fixtures.Hostile, p.Fixtures.Allowed, p.Fixtures.Derived)
	default:
		return "hostile and control not counted"
	}
}

func (p *Proof) printSummary(out page) {
	out.row("Proof")
	out.row("  inputs", p.inputs())
	if p.Fixtures != nil {
		p.Fixtures.printSummary(out)
	}
	if p.unmarked() {
		out.row("  mutants", noMutants)
	} else {
		out.row("  mutants", fmt.Sprintf("%d/%d killed", p.Killed, len(p.Mutants)))
		if p.KillRule != "" && p.Canary == red {
			out.row("  kill", p.KillRule)
		}
		out.row("  canary", p.Canary)
	}
	out.row("  baseline", p.Baseline)
	for _, file := range p.Files {
		out.row("  original", fmt.Sprintf("%s %s, SHA-256 %.12s", file.Path, file.state(), file.SHA256))
	}
	for _, m := range p.with(Survived) {
		out.row("  survivor", m.Label+" at "+m.at())
	}
	out.row(string(p.Verdict))
}

const noMutants = "none; for a mutation proof too, " + howToMark + ", and name its file with --file"

func (p *Proof) unmarked() bool { return p.Fixtures != nil && len(p.Mutants) == 0 }

func (set *FixtureSet) printSummary(out page) {
	if len(set.Needed) > 0 {
		out.row("  needs", strings.Join(set.Needed, ", "))
	}
	if len(set.Undeclared) > 0 {
		out.row("  untried", "no fixture declares the class "+strings.Join(set.Undeclared, ", "))
	}
	label := "  refusal"
	for _, refusal := range set.Refuses {
		out.row(label, refusal)
		label = "  or"
	}
}
