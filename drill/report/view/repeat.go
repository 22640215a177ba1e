package view

import (
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// A Repeat says what a step sent, and how to see its outcome again. Its text is printable.
type Repeat struct {
	Request string // empty if the call was not kept
	// Command runs the drill again, from the folder of the run.
	Command string
	// Curl sends the call again. It is empty where the call alone would not show the same.
	Curl string
}

// Repeat says how to see the outcome of a step again.
func (r *Run) Repeat(e Evidence) Repeat {
	if e.Result == nil {
		return Repeat{}
	}
	result, step := e.Result, *e.Step
	repeat := Repeat{Command: command(r.Report, result)}
	if step.Sent == nil {
		return repeat
	}
	repeat.Request = request(step.Sent)
	if !r.GatewayGone && !step.Scripted && !step.Sent.BodyOmitted {
		repeat.Curl = curl(step)
	}
	leaks := func(f drill.Finding) bool { return f.Step == step.Name && f.Leak() }
	if repeat.Curl != "" && slices.ContainsFunc(result.Findings, leaks) {
		const where = "# The leak shows at the upstream of the gateway, which must be running, and not in the answer.\n"
		repeat.Curl = where + repeat.Curl
	}
	return repeat
}

// command is the run's own, narrowed to one drill. Secrets come from variables.
func command(r *drill.Report, result *drill.Result) string {
	args := slices.Clone(r.Command)
	if len(args) == 0 { // an agent ran it, or an earlier release
		args = slices.DeleteFunc([]string{"run", result.At.File}, func(arg string) bool { return arg == "" })
		args = append(args, "--gateway", r.Gateway)
	}
	args = append(args, result.Flags...)
	// Alone, the drill may lack the sign of its guardrail that another gave.
	if args[0] == "run" && result.Requires != "" && !slices.Contains(args, "--fail-on-skip") {
		args = append(args, "--fail-on-skip")
	}
	return Command(args) + " " + CommandLine("--only", result.Scenario)
}

// Command writes the arguments of mockryx for a shell, with a variable for each secret that is masked in them.
func Command(args []string) string {
	words, names := []string{"mockryx"}, prose.Numberer{}
	secret := func(name string) string {
		return variable(names.Unique(notInName.ReplaceAllString(strings.ToUpper(name), "_"), "%s_%d"))
	}
	for i, arg := range args {
		flag, isValue := strings.CutPrefix(args[max(i-1, 0)], "--")
		switch shown, ends := strings.CutSuffix(arg, prose.Mask); {
		case isValue && ends && shown != "" && !strings.Contains(shown, "://"): // as in --header 'X-Team: ***'
			words = append(words, shellWord(shown)+secret(flag+"_"+strings.TrimRight(shown, ":= ")))
		case isValue && strings.Contains(arg, prose.Mask):
			words = append(words, secret("MOCKRYX_"+flag))
		default:
			words = append(words, CommandLine(arg))
		}
	}
	return strings.Join(words, " ")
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
