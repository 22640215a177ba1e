package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
	"mockryx/internal/redact"
)

const (
	maxComment         = 65536 // characters in a pull request comment; bytes are never fewer
	maxMarkdownText    = 1000
	maxMarkdownCommand = 8000
)

// A part is as many of its items as there is room for.
type part struct {
	noun, open string // what an item is, and what stands before the first
	items      []string
}

// renderMarkdown puts all text from outside in code spans and blocks, where it cannot link, mention or be HTML.
func renderMarkdown(w io.Writer, r *view.Run) error {
	const room = maxComment - 2000 // the rest is for saying what was left out
	var b strings.Builder
	fmt.Fprintf(&b, "## Mockryx · %s\n\n%s Run %s against %s", r.Headline(), r.Tally, code(r.RunID), code(cmp.Or(r.Gateway, "no gateway")))
	if r.Deploy != "" {
		b.WriteString(", for the deploy of " + code(r.Deploy))
	}
	b.WriteString(".\n")
	var leftOut []string
	list, evidence := holeParts(r)
	for _, p := range slices.Concat([]part{list}, sectionParts(r), []part{evidence, gridPart(r)}) {
		for i, item := range p.items {
			if i == 0 {
				item = p.open + item
			}
			if b.Len()+len(item) > room {
				leftOut = append(leftOut, fmt.Sprintf("%d of %s", len(p.items)-i, prose.Plural(len(p.items), p.noun)))
				break
			}
			b.WriteString(item)
		}
	}
	if len(leftOut) > 0 {
		fmt.Fprintf(&b, "\n**Left out to fit a comment:** %s. The HTML and JSON reports hold everything.\n", strings.Join(leftOut, ", "))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func holeParts(r *view.Run) (list, evidence part) {
	list = part{noun: "line", open: "\n| Severity | Hole |\n|---|---|\n"}
	evidence = part{noun: "example", open: "\n### Evidence\n"}
	for _, line := range r.Lines {
		text := cell(line.Summary)
		if line.Fix != "" {
			text += "<br>Fix: " + cell(line.Fix)
		}
		list.items = append(list.items, "| "+cell(strings.TrimSpace(line.Standing+" "+string(line.Severity)))+" | "+text+" |\n")
		h := line.Holes[0]
		if h.Finding == nil {
			continue
		}
		repeat := r.Repeat(h.Evidence)
		facts := factLines(r, h)
		item := "\n" + code(h.Summary) + traceLink(h.Result) + "\n" + codeBlock(facts[:len(facts)-1])
		if len(repeat.Command) <= maxMarkdownCommand { // in a block of its own, to be copied whole
			item += "\n```sh\n" + repeat.Command + "\n```\n"
		}
		switch {
		case max(len(repeat.Curl), len(repeat.Request)) > maxMarkdownCommand:
			item += "\nThe request is too long for a comment. The HTML report has it.\n"
		case repeat.Curl != "":
			item += "\n<details><summary>The request, as curl</summary>\n\n```sh\n" + repeat.Curl + "\n```\n\n</details>\n"
		case repeat.Request != "":
			item += "\n<details><summary>The request</summary>\n" + codeBlock(strings.Split(repeat.Request, "\n")) + "\n</details>\n"
		}
		evidence.items = append(evidence.items, item)
	}
	return list, evidence
}

func sectionParts(r *view.Run) (parts []part) {
	for _, s := range r.Sections {
		p := part{noun: "note", open: "\n### " + s.Title + "\n\n"}
		for _, note := range s.Notes {
			if s.Title == view.Errors || note.Result != nil {
				note.Text = redact.Clip(note.Text, 4*maxMarkdownText)
				p.items = append(p.items, codeBlock(noteLines(s, note, true)))
			} else {
				p.items = append(p.items, "- "+code(note.Text)+"\n")
			}
		}
		parts = append(parts, p)
	}
	return parts
}

func gridPart(r *view.Run) part {
	p := part{noun: "grid", open: "\n### Grids\n"}
	for _, g := range view.Grids(r.Report) {
		if g.Mixed {
			var text strings.Builder
			(&terminal{Writer: &text}).grid(g)
			p.items = append(p.items, codeBlock(strings.Split(strings.TrimSpace(text.String()), "\n")))
		}
	}
	return p
}

func traceLink(result *drill.Result) string {
	if link := webLink(result.TraceURL); link != "" {
		return " · [trace](" + strings.ReplaceAll(link, "&", "&amp;") + ")"
	}
	return ""
}

// code returns a code span. Runs of backticks are spelled out, as parsers limit the length of a delimiter.
func code(s string) string { return prose.CodeSpan(prose.Printable(redact.Clip(s, maxMarkdownText))) }

func cell(s string) string { return prose.Cell(code(s)) }

// codeBlock spells out the first backtick of a line that could close its fence.
func codeBlock(lines []string) string {
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			line = strings.Replace(line, "`", `\x60`, 1)
		}
		lines[i] = redact.Clip(line, maxMarkdownText)
	}
	return "\n```text\n" + joinLines(lines) + "\n```\n"
}
