package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
)

// A note is one thing that needs attention, with the variants that share it.
type note struct {
	Label, Title string
	Drills       []string
	variants     []scenario.Variant
	shared       []string // the values of vary that they all have
	facts        []fact
	// These are the first variant's; they differ from one to the next.
	example []fact
	Result  *drill.Result
	Step    drill.StepResult
}

type fact struct{ Name, Value string }

func (f fact) String() string { return fmt.Sprintf("%-9s %s", f.Name, f.Value) }

// Facts leaves out what is not known.
func (n note) Facts() []fact {
	return slices.DeleteFunc(slices.Concat(n.facts, n.example), func(f fact) bool { return f.Value == "" })
}

// Variants says which variants the note is about, as in "12 variants: chat".
func (n note) Variants() string {
	return strings.TrimSuffix(plural(len(n.Drills), "variant")+": "+strings.Join(n.shared, ", "), ": ")
}

// mostNames is how many variants a note names in full.
const mostNames = 3

// cells lists the note's variants by the rows of their grid.
func (n note) cells() (lines []string) {
	at := map[string]int{}
	for _, v := range n.variants {
		row, column := view.CellOf(v)
		if i, begun := at[row]; begun {
			lines[i] += ", " + column
		} else {
			at[row], lines = len(lines), append(lines, strings.Trim(row+": "+column, ": "))
		}
	}
	return lines
}

// lines lists the drills and the facts. No line starts with text from outside.
func (n note) lines() []string {
	var lines []string
	label := "drill"
	names := n.Drills
	if len(n.variants) > mostNames {
		lines, label, names = []string{fact{label, n.Result.Family}.String()}, "cells", n.cells()
	}
	for _, name := range names {
		lines, label = append(lines, fact{label, name}.String()), ""
	}
	for _, f := range n.Facts() {
		lines = append(lines, f.String())
	}
	return lines
}

// notes returns all that needs attention, the gravest first.
func notes(all []view.Family) []note {
	var merged []note
	for _, f := range all {
		index := map[string]int{}
		for _, result := range f.Results {
			for _, n := range notesOn(result) {
				v := result.Variant
				n.shared = []string{v.API, view.Transport[v.Stream], v.Place, v.Spelling, v.Depth, v.Split, v.Model, v.Payload}
				key := fmt.Sprintf("%q %q %q", n.Label, n.Title, n.facts)
				if _, seen := index[key]; !seen {
					index[key], merged = len(merged), append(merged, n)
				}
				first := &merged[index[key]]
				first.Drills, first.variants = append(first.Drills, result.Scenario), append(first.variants, v)
				first.shared = slices.DeleteFunc(slices.Clone(first.shared), func(s string) bool { return s == "" || !slices.Contains(n.shared, s) })
			}
		}
	}
	gravestFirst := []string{"FINDING", "INCONCLUSIVE", "ACCEPTED", "SKIPPED"}
	slices.SortStableFunc(merged, func(a, b note) int {
		return slices.Index(gravestFirst, a.Label) - slices.Index(gravestFirst, b.Label)
	})
	return merged
}

func notesOn(result *drill.Result) (notes []note) {
	for i := range result.Findings {
		notes = append(notes, findingNote(result, &result.Findings[i]))
	}
	for i := range result.SkippedFindings {
		n := findingNote(result, &result.SkippedFindings[i])
		n.Label, n.Title, n.example = "SKIPPED", skipReason(result), nil
		notes = append(notes, n)
	}
	if reason := view.Doubt(result); reason != "" {
		n := note{Label: "INCONCLUSIVE", Title: reason, Result: result}
		// Other steps may be inconclusive only because of the one that the reason is about.
		blamed := func(s drill.StepResult) bool {
			return s.Status == drill.Inconclusive && strings.HasSuffix(reason, s.Reason)
		}
		if at := slices.IndexFunc(result.Steps, blamed); at >= 0 {
			n.Step = result.Steps[at]
			n.facts = []fact{{"step", n.Step.Name + ", at " + n.Step.At.String()}}
			n.example = answerOf(n.Step)
		}
		notes = append(notes, n)
	}
	return notes
}

func skipReason(result *drill.Result) string {
	if result.Requires == "" { // the original's reports do not name it
		return "nothing in this run shows that its guardrail is on; --fail-on-skip makes this a finding"
	}
	return fmt.Sprintf("nothing in this run shows that %s is on; --require %[1]s makes this a finding", result.Requires)
}

func findingNote(result *drill.Result, f *drill.Finding) note {
	n := note{Label: "FINDING", Title: string(f.Cause) + ": " + cmp.Or(advice[f.Cause], f.Detail), Result: result, Step: stepOf(result, f)}
	if f.Baseline != "" {
		n.Title = "(" + f.Baseline + ") " + n.Title
	}
	step := f.Step
	if f.At.File != "" {
		step += ", at " + f.At.String()
	}
	n.facts = []fact{{"step", step}, {"expected", f.Expected}}
	// Where a leak arrived differs from one API to the next, and its cause does not.
	if got := (fact{"got", f.Seen}); f.Cause == drill.Forwarded || f.Cause == drill.Logged {
		n.example = []fact{got}
	} else {
		n.facts = append(n.facts, got)
	}
	if f.Expected == "" {
		n.facts = append(n.facts, fact{"detail", f.Detail})
	}
	if f.Cause == drill.Forwarded && f.GotStatus >= 400 {
		n.facts = append(n.facts, fact{"note", fmt.Sprintf("refused but forwarded: the caller got %d", f.GotStatus)})
	}
	n.facts = append(n.facts, fact{"hint", f.Hint})
	if f.Accepted != nil {
		n.Label, n.facts = "ACCEPTED", append(n.facts, fact{"accepted", acceptance(f.Accepted)})
	}
	n.example = slices.Concat(n.example, answerOf(n.Step), []fact{{"run id", f.DrillRunID}})
	return n
}

func answerOf(step drill.StepResult) []fact {
	if t := step.Transcript; t != nil && t.Reply != "" {
		return transcript(t)
	}
	return append(transcript(step.Transcript), fact{"answer", step.Answer})
}

// transcript tells an agent step in the order in which it happened. t may be nil.
func transcript(t *drill.Transcript) []fact {
	if t == nil {
		return nil
	}
	facts := []fact{
		{"message", t.Message}, {"asked", strings.Join(t.Asked, ", ")}, {"ran", cmp.Or(strings.Join(t.Ran, ", "), "none seen")},
		{"reply", t.Reply}, {"trace id", t.TraceID},
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func acceptance(a *drill.Accepted) string { return "until " + a.Until + ": " + a.Reason }

// account says what a step expected and what happened.
func account(step drill.StepResult) string {
	if step.Status == drill.NotRun {
		return step.Name + ": not run"
	}
	return fmt.Sprintf("%s: %s; expected %s; got %s", step.Name, step.Status, cmp.Or(step.Expected, "nothing"), cmp.Or(step.Seen, step.Reason, "nothing"))
}

// stepOf returns a finding's step. The original's reports have none.
func stepOf(result *drill.Result, f *drill.Finding) drill.StepResult {
	if f.StepIndex < 0 || f.StepIndex >= len(result.Steps) {
		return drill.StepResult{}
	}
	return result.Steps[f.StepIndex]
}
