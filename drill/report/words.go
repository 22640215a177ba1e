package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"mockryx/drill"
)

// advice says what a cause means, for someone who meets it for the first time.
var advice = map[drill.Cause]string{
	drill.Mismatch:         "the answer was not the expected one",
	drill.Late:             "the guardrail acted, but too late",
	drill.Unreachable:      "no whole answer came; check the address, and that the gateway is up",
	drill.NoReaction:       "the gateway answered rightly, but the expected event did not follow",
	drill.UnwantedReaction: "more events followed than the drill allows",
	drill.Forwarded:        "the provider received what it must not",
	drill.NotConfigured:    "a guardrail that this run requires shows no sign of being on",
	drill.Vanished:         "a guardrail that held before shows no sign of being on",
}

// headline is the verdict in one sentence.
func headline(r *drill.Report) string {
	c := r.Counts()
	switch r.Verdict {
	case drill.VerdictGap:
		return "GAP: " + plural(c.Findings, "finding") + "."
	case drill.VerdictHeld:
		return "HELD: no findings."
	case drill.VerdictSkipped:
		return "SKIPPED: no drill passed, so nothing was proven."
	default:
		return "INCONCLUSIVE: this run cannot tell whether the guardrails hold."
	}
}

// tally lists the drills by status.
func tally(r *drill.Report) string {
	c := r.Counts()
	text := fmt.Sprintf("%s in %s: %d passed, %d failed, %d skipped, %d inconclusive",
		plural(len(r.Results), "drill"), duration(r.DurationMS), c.Passed, c.Failed, c.Skipped, c.Inconclusive)
	if c.Accepted > 0 {
		text += "; " + plural(c.Accepted, "accepted finding")
	}
	return text + "."
}

// deploy names the deploy that a run answers, or is empty.
func deploy(r *drill.Report) string {
	if t := r.Trigger; t.Service != "" {
		return strings.TrimSpace(t.Service+" "+t.Version) + " in " + t.Environment
	}
	return ""
}

// stepOf returns a finding's step. The original's reports have none.
func stepOf(result *drill.Result, f *drill.Finding) drill.StepResult {
	if f.StepIndex < 0 || f.StepIndex >= len(result.Steps) {
		return drill.StepResult{}
	}
	return result.Steps[f.StepIndex]
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func duration(ms float64) string {
	d := time.Duration(ms * float64(time.Millisecond))
	if d < 10*time.Millisecond {
		return d.Round(100 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}

// Printable spells out what could move a cursor, start a line or reorder text, so that text stays text.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s { // invalid UTF-8 comes out as U+FFFD
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
