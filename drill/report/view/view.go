// Package view is the one model of a run that every report and the dashboard render.
//
// [Of] puts first what to do: the holes, then what is not guarded or was not tested, and the grids last.
// Its text may come from drills and gateways, so a renderer must make it printable and escape it.
package view

import (
	"fmt"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// A Run is what there is to say about a report.
type Run struct {
	*drill.Report // with its holes
	// Word is the verdict in capitals, and Sentence says why. Both are our own text, and so is Tally.
	Word, Sentence string
	Tally          string
	Deploy         string // the deploy that the run answers, or empty
	Lines          []Line
	Sections       []Section
}

// Of returns the view of a report, which it does not change.
func Of(report *drill.Report) *Run {
	r := *report
	r.FillHoles()
	run := &Run{Report: &r, Tally: tally(&r), Lines: linesOf(&r), Sections: sectionsOf(&r)}
	run.Word, run.Sentence = headline(&r)
	if t := r.Trigger; t.Service != "" {
		run.Deploy = strings.TrimSpace(t.FullName()+" "+t.Version) + " in " + t.Environment
	}
	return run
}

// Headline is the verdict in one line.
func (r *Run) Headline() string { return r.Word + ": " + r.Sentence }

func headline(r *drill.Report) (word, sentence string) {
	c := r.HoleCounts()
	var parts []string
	count := func(n int, standing string) {
		switch {
		case n > 0 && parts == nil:
			parts = append(parts, prose.Plural(n, strings.TrimSpace(standing+" hole")))
		case n > 0:
			parts = append(parts, fmt.Sprint(n, " ", standing))
		}
	}
	if r.Verdict == drill.VerdictHeld && c.Accepted == 0 {
		parts = []string{"no findings"}
	}
	if len(r.Holes) > 0 && r.Holes[0].Baseline != "" {
		count(c.New, drill.HoleNew)
	} else {
		count(c.New, "")
	}
	count(c.Known, drill.HoleKnown)
	count(c.Accepted, "accepted")
	count(c.Fixed, drill.HoleFixed)
	switch r.Verdict {
	case drill.VerdictGap:
		return "GAP", strings.Join(parts, ", ") + "."
	case drill.VerdictHeld:
		return "HELD", strings.Join(parts, ", ") + "."
	case drill.VerdictSkipped:
		return "SKIPPED", "no drill passed, so nothing was proven."
	default:
		return "INCONCLUSIVE", "this run cannot tell whether the guardrails hold."
	}
}

func tally(r *drill.Report) string {
	c := r.Counts()
	text := fmt.Sprintf("%s in %s: %d passed, %d failed, %d skipped, %d inconclusive",
		prose.Plural(len(r.Results), "drill"), Duration(r.DurationMS), c.Passed, c.Failed, c.Skipped, c.Inconclusive)
	if c.NotOffered > 0 {
		text += fmt.Sprintf(", %d not offered", c.NotOffered)
	}
	if c.Accepted > 0 {
		text += "; " + prose.Plural(c.Accepted, "accepted finding")
	}
	return text + "."
}

// Cost sums up what the drills cost.
func (r *Run) Cost() (sum drill.Metrics) {
	for i := range r.Results {
		sum.Calls += r.Results[i].Metrics.Calls
		sum.BudgetBurnedUSD += r.Results[i].Metrics.BudgetBurnedUSD
	}
	return sum
}

// Duration writes milliseconds for a reader.
func Duration(ms float64) string {
	d := time.Duration(ms * float64(time.Millisecond))
	if d < 10*time.Millisecond {
		return d.Round(100 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}
