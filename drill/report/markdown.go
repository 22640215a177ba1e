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
	maxComment      = 65536 // characters in a pull request comment; bytes are never fewer
	maxMarkdownText = 1000
	maxMarkdownCurl = 8000
)

// A section is as many of its items as there is room for.
type section struct {
	noun        string // what an item is
	open, close string
	items       []string
}

// renderMarkdown puts all text from outside in code spans and blocks, where it cannot link, mention or be HTML.
func renderMarkdown(w io.Writer, r *drill.Report) error {
	text, allNotes := markdown(r, true)
	if !allNotes { // drop the curl lines to make room for more findings
		text, _ = markdown(r, false)
	}
	_, err := io.WriteString(w, text)
	return err
}

func markdown(r *drill.Report, withCurl bool) (text string, allNotes bool) {
	covered := coverageSection(r)
	room := maxComment - len(covered) - 1000 // the rest is for saying what was left out
	var b strings.Builder
	fmt.Fprintf(&b, "## Mockryx · %s\n\n%s\n\nRun %s against %s", headline(r), tally(r), code(r.RunID), code(cmp.Or(r.Gateway, "no gateway")))
	if name := deploy(r); name != "" {
		b.WriteString(", for the deploy of " + code(name))
	}
	b.WriteString(".\n")

	all := view.Families(r)
	attention := notes(all)
	var leftOut []string
	if !withCurl && slices.ContainsFunc(attention, func(n note) bool { return n.Step.Sent != nil }) {
		leftOut = append(leftOut, "the curl lines")
	}
	for i, s := range []section{
		noteSection(r, attention, withCurl), troubleSection(r), gridSection(all), timingSection(r), remarkSection(r), drillSection(all),
	} {
		var body strings.Builder
		missing := 0
		for _, item := range s.items {
			if missing > 0 || b.Len()+len(s.open)+body.Len()+len(item)+len(s.close) > room {
				missing++
			} else {
				body.WriteString(item)
			}
		}
		if body.Len() > 0 {
			b.WriteString(s.open + body.String() + s.close)
		}
		if i == 0 {
			allNotes = missing == 0
		}
		if missing > 0 {
			leftOut = append(leftOut, fmt.Sprintf("%d of %s", missing, plural(len(s.items), s.noun)))
		}
	}
	if len(leftOut) > 0 {
		fmt.Fprintf(&b, "\n**Left out to fit a comment:** %s. The HTML and JSON reports hold everything.\n", strings.Join(leftOut, ", "))
	}
	return b.String() + covered, allNotes
}

func coverageSection(r *drill.Report) (text string) {
	lines := view.Coverage(r)
	for _, line := range lines[:min(len(lines), 10)] {
		text += "- " + code(line) + "\n"
	}
	if text != "" {
		text = "\n### Coverage\n\n" + text
	}
	return text
}

func noteSection(r *drill.Report, all []note, withCurl bool) section {
	s := section{noun: "note", open: "\n### Needs attention\n"}
	for _, n := range all {
		item := fmt.Sprintf("\n**%s** in %s", n.Label, code(cmp.Or(n.Result.Family, n.Result.Scenario)))
		if n.Result.Family != "" {
			item += ", " + code(n.Variants())
		}
		item += traceLink(n.Result) + "\n" + codeBlock(append([]string{fact{"why", n.Title}.String()}, n.lines()...))
		repeat := view.RepeatOf(r, n.Result, n.Step)
		if command := repeat.Curl; withCurl && repeat.Only != "" {
			item += "\n" + repeat.Why + " " + code(repeat.Only) + "\n"
		} else if withCurl && len(command) > maxMarkdownCurl {
			item += "\nThe curl line is too long for a comment. The HTML report has it.\n"
		} else if withCurl && command != "" {
			item += "\n<details><summary>Repeat it with curl</summary>\n\n```sh\n" + command + "\n```\n\n</details>\n"
		}
		s.items = append(s.items, item)
	}
	return s
}

func troubleSection(r *drill.Report) section {
	s := section{noun: "error", open: "\n### Errors\n"}
	for _, trouble := range troubles(r) {
		lines := strings.Split(redact.Clip(trouble, 4*maxMarkdownText), "\n")
		for i := range lines {
			lines[i] = "error: " + lines[i]
		}
		s.items = append(s.items, codeBlock(lines))
	}
	return s
}

func gridSection(all []view.Family) section {
	s := section{noun: "grid", open: "\n### Variants\n"}
	for _, f := range all {
		g, worthShowing := f.Grid()
		if !worthShowing {
			continue
		}
		item := "\n" + code(g.Name) + "\n\n"
		for i, row := range g.Words() {
			for j, word := range row {
				row[j] = emphasis(word)
				if i == 0 || j == 0 {
					row[j] = cell(word)
				}
			}
			item += "| " + strings.Join(row, " | ") + " |\n"
			if i == 0 {
				item += strings.Repeat("|---", len(row)) + "|\n"
			}
		}
		s.items = append(s.items, item)
	}
	return s
}

func timingSection(r *drill.Report) section {
	s := section{noun: "reaction time", open: "\n### Reaction times\n\n| Event | Heard | Median | Slowest |\n|---|--:|--:|--:|\n"}
	for _, t := range timings(r) {
		times := "- | -"
		if t.Heard > 0 {
			times = duration(t.MedianMS) + " | " + duration(t.SlowestMS)
		}
		s.items = append(s.items, fmt.Sprintf("| %s | %d of %d | %s |\n", cell(t.Event), t.Heard, t.Awaited, times))
	}
	return s
}

func remarkSection(r *drill.Report) section {
	s := section{noun: "remark", open: "\n### Remarks\n\n"}
	for _, remark := range remarks(r) {
		s.items = append(s.items, "- "+code(remark)+"\n")
	}
	return s
}

// drillSection has an item for each drill. Variants in a row that went alike share one list of steps.
func drillSection(all []view.Family) section {
	s := section{noun: "drill", open: "\n<details><summary>Every drill</summary>\n\n", close: "\n</details>\n"}
	for _, f := range all {
		var previous string
		for _, result := range f.Results {
			var steps string
			for _, step := range result.Steps {
				steps += "  - " + code(account(step)) + "\n"
			}
			item := "- " + emphasis(view.Mark(result)) + " " + code(result.Scenario) + traceLink(result)
			if steps != "" && steps == previous {
				s.items = append(s.items, item+", steps as above\n")
			} else {
				s.items = append(s.items, item+"\n"+steps)
			}
			previous = steps
		}
	}
	return s
}

func emphasis(mark string) string {
	if mark != strings.ToLower(mark) {
		return "**" + mark + "**"
	}
	return mark
}

func traceLink(result *drill.Result) string {
	if link := webLink(result.TraceURL); link != "" {
		return " · [trace](" + strings.ReplaceAll(link, "&", "&amp;") + ")"
	}
	return ""
}

// code returns a code span. Runs of backticks are spelled out, as parsers limit the length of a delimiter.
func code(s string) string { return prose.CodeSpan(Printable(redact.Clip(s, maxMarkdownText))) }

func cell(s string) string { return prose.Cell(code(s)) }

// codeBlock needs lines that start with our own words or a deep indent, so that none can close the fence.
func codeBlock(lines []string) string {
	for i := range lines {
		lines[i] = redact.Clip(lines[i], maxMarkdownText)
	}
	return "\n```text\n" + joinLines(lines) + "\n```\n"
}
