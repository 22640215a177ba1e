package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
)

// Evidence is one step that did not hold.
type Evidence struct {
	Result  *drill.Result
	Step    *drill.StepResult // never nil beside a Result, but empty in the original's reports
	Finding *drill.Finding    // nil if the step could not be told
}

// A Fact is one line of evidence.
type Fact struct{ Name, Value string }

func (f Fact) String() string { return fmt.Sprintf("%-9s %s", f.Name, f.Value) }

// EvidenceOf returns that of one of a result's findings.
func EvidenceOf(result *drill.Result, f *drill.Finding) Evidence {
	if f.StepIndex < 0 || f.StepIndex >= len(result.Steps) {
		return Evidence{result, &drill.StepResult{}, f}
	}
	return Evidence{result, &result.Steps[f.StepIndex], f}
}

// Facts leaves out what is not known.
func (e Evidence) Facts() []Fact {
	if e.Result == nil {
		return nil
	}
	f := cmp.Or(e.Finding, &drill.Finding{})
	step := cmp.Or(f.Step, e.Step.Name)
	if at := cmp.Or(f.At, e.Step.At); at.File != "" {
		step += ", at " + at.String()
	}
	facts := []Fact{
		{"drill", e.Result.Scenario}, {"cause", string(f.Cause)}, {"step", step}, {"expected", f.Expected}, {"got", f.Seen},
	}
	if f.Expected == "" {
		facts = append(facts, Fact{"detail", f.Detail})
	}
	if f.Cause == drill.Forwarded && f.GotStatus >= 400 {
		facts = append(facts, Fact{"note", fmt.Sprintf("refused but forwarded: the caller got %d", f.GotStatus)})
	}
	answer := e.Step.Answer
	if s := f.Sighting; s != nil {
		facts = append(facts, Fact{"seen", "by the " + s.Witness + ", in " + s.Place})
		if s.Text != "" { // the start of the answer may not hold it
			answer = s.Before + "»" + s.Text + "«" + s.After
		}
	}
	facts = append(facts, Transcript(e.Step.Transcript)...)
	if t := e.Step.Transcript; t == nil || t.Reply == "" || answer != e.Step.Answer {
		facts = append(facts, Fact{"answer", answer})
	}
	facts = append(facts, Fact{"hint", cmp.Or(f.Hint, hints[f.Cause])}, Fact{"accepted", Acceptance(f.Accepted)},
		Fact{"run id", f.DrillRunID}, Fact{"trace", e.Result.TraceURL})
	return known(facts)
}

var hints = map[drill.Cause]string{drill.Unreachable: "check the address, that the gateway is up, and --timeout"}

// Transcript tells an agent step in the order in which it happened. t may be nil.
func Transcript(t *drill.Transcript) []Fact {
	if t == nil {
		return nil
	}
	return known([]Fact{
		{"message", t.Message}, {"asked", strings.Join(t.Asked, ", ")},
		{"ran", cmp.Or(strings.Join(t.Ran, ", "), "none seen")}, {"reply", t.Reply}, {"trace id", t.TraceID},
	})
}

func known(facts []Fact) []Fact {
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
}

// Acceptance says until when and why a finding is accepted. a may be nil.
func Acceptance(a *drill.Accepted) string {
	if a == nil {
		return ""
	}
	return "until " + a.Until + ": " + a.Reason
}
