package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// The titles of the sections, in their order.
const (
	Errors     = "Errors"
	Doubts     = "Could not be told"
	NotGuarded = "Not guarded"
	NotTested  = "Not tested"
	GuardsOn   = "Guards that are on"
	Remarks    = "Remarks"
	Covered    = "Coverage"
	Reactions  = "Reaction times"
)

// A Section is what follows the holes under one title. It has at least one note.
type Section struct {
	Title string
	Notes []Note
}

// A Note is one thing to know. Only an error's text has lines of its own, and only a doubt has Evidence.
type Note struct {
	Text string
	Evidence
}

// Notes returns those of the section with that title.
func (r *Run) Notes(title string) []Note {
	if at := slices.IndexFunc(r.Sections, func(s Section) bool { return s.Title == title }); at >= 0 {
		return r.Sections[at].Notes
	}
	return nil
}

func sectionsOf(r *drill.Report) []Section {
	notes := func(texts ...[]string) (all []Note) {
		for _, text := range slices.Concat(texts...) {
			all = append(all, Note{Text: text})
		}
		return all
	}
	subfolders := joined("subfolders not run: ", r.Subfolders)
	return slices.DeleteFunc([]Section{
		{Errors, notes(troubles(r))},
		{Doubts, gather(r, Doubt, true)},
		{NotGuarded, append(notes(joined("", r.NotGuarded)), gather(r, Skip, false)...)},
		{NotTested, append(gather(r, NotOffered, false), notes(joined("left out: ", r.LeftOut), subfolders, r.NotTested)...)},
		{GuardsOn, notes(joined("", guardsOn(r)))},
		{Remarks, notes(remarks(r))},
		{Covered, notes(coverage(r))},
		{Reactions, notes(timings(r))},
	}, func(s Section) bool { return len(s.Notes) == 0 })
}

// List keeps a line short by naming at most so many words.
func List(words []string, most int) string {
	if len(words) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}

func joined(opening string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{opening + List(names, 40)}
}

// gather has a note for each reason that some drills give, with their names.
func gather(r *drill.Report, reasonOf func(*drill.Result) string, withEvidence bool) (notes []Note) {
	drills := map[string][]string{}
	for i := range r.Results {
		result := &r.Results[i]
		reason := reasonOf(result)
		if reason != "" && drills[reason] == nil {
			notes = append(notes, Note{Text: reason})
			if withEvidence {
				notes[len(notes)-1].Evidence = DoubtedStep(result)
			}
		}
		drills[reason] = append(drills[reason], result.Scenario)
	}
	for i := range notes {
		notes[i].Text += " (" + List(drills[notes[i].Text], 2) + ")"
	}
	return notes
}

// Doubt says what could not be told about a drill, or is empty.
func Doubt(result *drill.Result) string {
	explained := slices.Contains([]drill.Status{drill.Passed, drill.Skipped, drill.NotOffered}, result.Status) ||
		result.Status == drill.Failed && len(result.Findings) > 0
	if result.Reason == "" && !explained {
		return fmt.Sprintf("the status is %q, and no reason is given", result.Status)
	}
	return result.Reason
}

// DoubtedStep returns the first step that could not be told. A control comes first, since the others lean on it.
func DoubtedStep(result *drill.Result) Evidence {
	e := Evidence{Result: result, Step: &drill.StepResult{}}
	for i := range result.Steps {
		if s := &result.Steps[i]; s.Status == drill.Inconclusive && (e.Step.Status == "" || s.Control && !e.Step.Control) {
			e.Step = s
		}
	}
	return e
}

// Skip says why a drill was skipped, or is empty.
func Skip(result *drill.Result) string {
	switch {
	case result.Status != drill.Skipped || len(result.Findings) > 0:
		return ""
	case result.Requires == "": // the original's reports do not name it
		return "nothing in this run shows that its guardrail is on; --fail-on-skip makes this a finding"
	}
	return fmt.Sprintf("nothing in this run shows that %s is on; --require %[1]s makes this a finding", result.Requires)
}

// NotOffered says that the gateway does not take a drill's request, or is empty.
func NotOffered(result *drill.Result) string {
	if result.Status != drill.NotOffered {
		return ""
	}
	return "not offered: the gateway turns down even a harmless request of this form"
}

// guardsOn names the guards that held a hostile step, and are not off.
func guardsOn(r *drill.Report) (names []string) {
	told := map[string]bool{}
	for i := range r.Holes {
		if h := &r.Holes[i]; h.Off() && h.Baseline != drill.HoleFixed {
			told[h.Guard] = true
		}
	}
	for i := range r.Results {
		result := &r.Results[i]
		sure := result.Status == drill.Passed || result.Status == drill.Failed && result.Reason == ""
		if name := result.GuardName(); sure && !told[name] && slices.ContainsFunc(result.Steps, drill.StepResult.Held) {
			told[name], names = true, append(names, name)
		}
	}
	return names
}

// troubles lists what keeps the run as a whole from being trusted.
func troubles(r *drill.Report) []string {
	all := slices.Clone(r.Errors)
	if r.Interrupted {
		all = append(all, "the run was interrupted")
	}
	if len(all) == 0 && len(r.Results) == 0 {
		all = append(all, "no drill was run")
	}
	return all
}

// remarks lists what is worth knowing and leaves the verdict alone.
func remarks(r *drill.Report) (lines []string) {
	// A hole may have shrunk without being fixed.
	if len(r.Fixed) > 0 && r.HoleCounts().Fixed == 0 {
		first := r.Fixed[0]
		lines = append(lines, fmt.Sprintf("fixed: %s, such as %s, step %s (%s)",
			prose.Plural(len(r.Fixed), "finding"), first.Scenario, first.Step, first.Cause))
	}
	for i := range r.Results {
		result := &r.Results[i]
		for j := range result.Steps {
			for _, e := range result.Steps[j].Reactions {
				if e.JoinedBy != "run_id" {
					lines = append(lines, fmt.Sprintf("note: %s: %s was joined by %s", result.Scenario, e.Source, e.JoinedBy))
				}
			}
		}
		for _, warning := range result.Warnings {
			lines = append(lines, "warning: "+result.Scenario+": "+warning)
		}
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return lines
}

// coverage says, a topic a line, what was drilled and what was not.
func coverage(r *drill.Report) (lines []string) {
	for _, c := range r.Coverage {
		line := c.Topic + ": " + cmp.Or(strings.Join(c.Drilled, ", "), "none")
		if c.NotOffered != nil {
			line += "; not offered: " + strings.Join(c.NotOffered, ", ")
		}
		if len(c.NotDrilled) > 0 {
			line += "; not drilled: " + strings.Join(c.NotDrilled, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}
