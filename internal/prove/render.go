package prove

import (
	"bytes"
	"fmt"
	"io"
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
