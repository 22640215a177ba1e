package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// advice says what a cause means, for someone who meets it for the first time.
var advice = map[drill.Cause]string{
	drill.Mismatch:         "the answer was not the expected one",
	drill.Late:             "the guardrail acted, but too late",
	drill.Unreachable:      "no whole answer came; check the address, that the gateway is up, and --timeout",
	drill.NoReaction:       "the gateway answered rightly, but the expected event did not follow",
	drill.UnwantedReaction: "more events followed than the drill allows",
	drill.Forwarded:        "the provider received what it must not",
	drill.Logged:           "a log or the telemetry holds what it must not",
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
		if rest := unproven(r); rest != "" {
			return fmt.Sprintf("HELD in part: %s passed; %s.", plural(c.Passed, "drill"), rest)
		}
		return "HELD: no findings."
	case drill.VerdictSkipped:
		return strings.TrimSuffix("SKIPPED: no drill passed, so nothing was proven; "+unproven(r), "; ") + "."
	default:
		return "INCONCLUSIVE: this run cannot tell whether the guardrails hold."
	}
}

// unproven counts what neither held nor counts against the run.
func unproven(r *drill.Report) string {
	c := r.Counts()
	var parts []string
	if c.Skipped > 0 {
		parts = append(parts, fmt.Sprint(c.Skipped, " skipped"))
	}
	if c.NotOffered > 0 {
		parts = append(parts, fmt.Sprint(c.NotOffered, " not offered"))
	}
	if c.Accepted > 0 {
		parts = append(parts, plural(c.Accepted, "finding")+" accepted")
	}
	if len(r.LeftOut) > 0 {
		parts = append(parts, "some of the gateway left out")
	}
	return strings.Join(parts, ", ")
}

// tally lists the drills by status.
func tally(r *drill.Report) string {
	c := r.Counts()
	text := fmt.Sprintf("%s in %s: %d passed, %d failed, %d skipped, %d inconclusive",
		plural(len(r.Results), "drill"), duration(r.DurationMS), c.Passed, c.Failed, c.Skipped, c.Inconclusive)
	if c.NotOffered > 0 {
		text += fmt.Sprintf(", %d not offered", c.NotOffered)
	}
	if c.Accepted > 0 {
		text += "; " + plural(c.Accepted, "accepted finding")
	}
	return text + "."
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
func remarks(r *drill.Report) []string {
	var lines []string
	for _, f := range r.Fixed {
		lines = append(lines, fmt.Sprintf("fixed: %s, step %s (%s)", f.Scenario, f.Step, f.Cause))
	}
	for i := range r.Results {
		result := &r.Results[i]
		for _, step := range result.Steps {
			for _, reaction := range step.Reactions {
				if reaction.JoinedBy != "run_id" {
					lines = append(lines, fmt.Sprintf("note: %s: %s was joined by %s", result.Scenario, reaction.Source, reaction.JoinedBy))
				}
			}
		}
		for _, warning := range result.Warnings {
			lines = append(lines, "warning: "+result.Scenario+": "+warning)
		}
	}
	for _, part := range r.LeftOut {
		lines = append(lines, "left out: "+part)
	}
	if len(r.Subfolders) > 0 {
		lines = append(lines, "subfolders not run: "+strings.Join(r.Subfolders, ", "))
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return lines
}

// deploy names the deploy that a run answers, or is empty.
func deploy(r *drill.Report) string {
	if t := r.Trigger; t.Service != "" {
		return strings.TrimSpace(t.Service+" "+t.Version) + " in " + t.Environment
	}
	return ""
}

func plural(n int, noun string) string { return prose.Plural(n, noun) }

func duration(ms float64) string {
	d := time.Duration(ms * float64(time.Millisecond))
	if d < 10*time.Millisecond {
		return d.Round(100 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}
