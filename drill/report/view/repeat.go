package view

import (
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// A Repeat says what a step sent, and how to see its outcome again. Its text is printable.
// It has Curl or Only, never both, and nothing at all for a step whose call was not kept.
type Repeat struct {
	Request string
	// Curl sends the call again.
	Curl string
	// Only is the flag that runs the drill again, where the call alone would not do. Why says so.
	Only, Why string
}

// RepeatOf returns the Repeat of a step of one of r's drills.
func RepeatOf(r *drill.Report, result *drill.Result, step drill.StepResult) Repeat {
	if step.Sent == nil {
		return Repeat{}
	}
	repeat := Repeat{Request: request(step.Sent)}
	if why := obstacle(r, step); why != "" {
		repeat.Only = CommandLine("--only", result.Scenario)
		repeat.Why = why + ", so curl cannot repeat this. Run the same drills again, with this flag added:"
		return repeat
	}
	repeat.Curl = curl(step)
	if repeat.Curl != "" && slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.Step == step.Name && leaked(f) }) {
		repeat.Curl = "# The leak shows at the upstream of the gateway, which must be running, and not in the answer.\n" + repeat.Curl
	}
	return repeat
}

// obstacle says why sending a step's call again would not show the same, or is empty.
func obstacle(r *drill.Report, step drill.StepResult) string {
	switch {
	case r.GatewayGone:
		return "The gateway was started for this run and has ended with it"
	case step.Scripted:
		return "The fake provider played a script for this call"
	default:
		return ""
	}
}

// request writes a call as HTTP does, with the variable's name where a secret was.
func request(c *drill.Call) string {
	lines := []string{c.Method + " " + c.URL}
	for _, h := range c.Headers {
		if h.Variable != "" {
			h.Value += "$" + h.Variable
		}
		lines = append(lines, h.Name+": "+h.Value)
	}
	if c.BodyOmitted {
		lines = append(lines, "", "(the body was too long to keep, or not text)")
	} else if c.Body != "" {
		lines = append(lines, "", c.Body)
	}
	for i, line := range lines {
		lines[i] = prose.Printable(line)
	}
	return strings.Join(lines, "\n")
}
