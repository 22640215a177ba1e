package prove

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"mockryx/internal/prose"
)

// A document is Markdown. Whatever is not our own wording goes through code.
type document struct{ strings.Builder }

func code(text string) string { return prose.CodeSpan(prose.Printable(text)) }

func codes(texts []string) string {
	spans := make([]string, len(texts))
	for i, text := range texts {
		spans[i] = code(text)
	}
	return strings.Join(spans, ", ")
}

func (d *document) table(title string, columns ...string) {
	fmt.Fprintf(d, "\n## %s\n\n", title)
	d.row(columns...)
	d.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (d *document) row(cells ...string) {
	for _, cell := range cells {
		d.WriteString("| " + prose.Cell(cell) + " ")
	}
	d.WriteString("|\n")
}

// codesRow writes no row for no texts.
func (d *document) codesRow(title string, texts []string) {
	if len(texts) > 0 {
		d.row(title, codes(texts))
	}
}

func (d *document) list(title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(d, "\n## %s\n\n", title)
	}
	for _, item := range items {
		d.WriteString("- " + code(item) + "\n")
	}
}

// markdown writes the proof for a review.
func (p *Proof) markdown(w io.Writer) error {
	var d document
	fmt.Fprintf(&d, "# Proof: %s\n", p.Verdict)
	p.summaryTable(&d)
	if len(p.through()) > 0 {
		d.table("Hostile inputs that got through", "Input", "The guard")
	}
	for _, t := range p.through() {
		d.row(code(t.Input), code(t.how()))
	}
	if len(p.Mutants) > 0 {
		d.table("Guards", "Guard", "At", "Outcome", "Replay", "Why")
	}
	for _, m := range p.Mutants {
		replay := map[Outcome]string{Killed: "killed again", Flaky: "differed"}[m.Outcome]
		d.row(code(m.Label), code(m.at()), code(string(m.Outcome)), replay, code(p.why(m)))
	}
	if set := p.Fixtures; set != nil {
		d.table("Fixtures", "Fixture", "Must", "Class", "Kills")
		for _, f := range set.Each {
			d.row(code(f.Name), f.must(), codes(f.Classes), codes(p.killedBy(f.Name)))
		}
		d.list(overlapsTitle, set.overlaps())
	}
	if p.Drills != nil {
		d.list("Drills that no guard's removal turns red", p.Drills.NeverRed)
	}
	for i, m := range p.Mutants {
		d.list(fmt.Sprintf("The last output for guard %d", i+1), m.Output)
	}
	d.list("Warnings", p.Warnings)
	d.list("Errors", p.Errors)
	d.list("The command's last output", p.Output)
	_, err := io.WriteString(w, d.String())
	return err
}

func (p *Proof) summaryTable(d *document) {
	d.table("Summary", "Check", "Result")
	for _, file := range p.Files {
		d.row("File", fmt.Sprintf("%s, %s, SHA-256 %s", code(file.Path), file.state(), code(file.SHA256)))
	}
	d.row("Date", p.GeneratedAt.UTC().Format("2006-01-02 15:04 MST"))
	if set := p.Fixtures; set != nil {
		d.row("Fixtures", fmt.Sprintf("%s, in %s, SHA-256 %s", p.inputs(), code(set.Path), code(set.SHA256)))
		d.codesRow("Files that the guard needs", set.Needed)
		d.codesRow("Classes that no fixture declares", set.Undeclared)
		d.codesRow("A refusal is one of", set.Refuses)
	} else {
		d.row("Inputs", p.inputs())
	}
	if p.unmarked() {
		d.row("Mutants", noMutants)
	} else {
		d.row("Kills", fmt.Sprintf("%d of %d; a kill counts only if its replay repeats it", p.Killed, len(p.Mutants)))
		if p.KillRule != "" {
			d.row("A kill is", code(p.KillRule))
		}
		d.row("Canary", code(p.Canary))
	}
	d.row("Baseline", code(p.Baseline))
	var survivors []string
	for _, m := range p.with(Survived) {
		survivors = append(survivors, m.Label+" at "+m.at())
	}
	d.row("Survivors", cmp.Or(codes(survivors), "none"))
	if p.Baseline != notRun {
		d.row("Bytecode defence", "each run had a fresh copy without `__pycache__`, and `PYTHONDONTWRITEBYTECODE=1`")
	}
	d.row("Verdict", fmt.Sprintf("**%s**, exit %d", p.Verdict, p.ExitCode))
}
