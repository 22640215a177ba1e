package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
	"mockryx/internal/prose"
)

// A section is a heading with its lines. Each line gathers the words that share its opening.
type section struct {
	openings []string
	words    map[string][]string
}

func (s *section) add(opening, word string) {
	if s.words == nil {
		s.words = map[string][]string{}
	}
	if s.words[opening] == nil {
		s.openings = append(s.openings, opening)
	}
	if !slices.Contains(s.words[opening], word) {
		s.words[opening] = append(s.words[opening], word)
	}
}

// list keeps a line short. The report has the rest.
func list(words []string) string {
	const most = 8
	if len(words) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

// Summary is the scan on one screen. Its lines may hold the gateway's text, and are not yet fit for a terminal.
func (scan *Scan) Summary() []string {
	r := scan.Report
	lines := []string{"Scan of " + r.Gateway, "Guards that are on: " + list(names(scan.on))}
	put := func(heading string, body []string) {
		if len(body) > 0 {
			lines = append(lines, "", heading)
		}
		for _, line := range body {
			lines = append(lines, "  "+line)
		}
	}
	put("Leaks", scan.leaks())
	put("Settings that close them", scan.fixes())
	put("Calls that got no answer", scan.unanswered())
	blocked, unclear := scan.doubts()
	put("Harmless traffic that was blocked or failed", blocked)
	put("Could not be told", unclear)
	if absent := slices.DeleteFunc(slices.Clone(scan.off), func(g guard) bool { return g.rule != nil }); len(absent) > 0 {
		put("Not guarded", []string{strings.Join(names(absent), ", ")})
	}
	put("Rules that were not drilled in full", scan.undrilled())
	put("Not covered", scan.notCovered())
	put("The gateway was given a copy of the policy", scan.changes())
	put("Warnings", slices.Concat(r.Warnings, r.Errors))

	c, parts := r.Counts(), scan.unchecked()
	if c.Accepted > 0 {
		parts = append(parts, prose.Plural(c.Accepted, "finding")+" accepted")
	}
	if c.NotOffered > 0 {
		parts = append(parts, fmt.Sprint(c.NotOffered, " not offered"))
	}
	closing := fmt.Sprintf("HELD: no hole in %s of the guards that are on.", prose.Plural(c.Passed, "drill"))
	switch {
	case r.ExitCode == 1 && scan.on == nil && scan.unclear == nil:
		closing = "GAP: this gateway stops none of what was tried."
	case r.ExitCode == 1:
		closing = fmt.Sprintf("GAP: %d of %s failed. For each cell and its curl line, add --report scan.html.", c.Failed, prose.Plural(len(r.Results), "drill"))
	case r.ExitCode != 0:
		closing = "INCONCLUSIVE: this scan cannot tell whether the guardrails hold."
	case parts != nil:
		closing = fmt.Sprintf("HELD in part: %d passed; %s.", c.Passed, strings.Join(parts, ", "))
	}
	return append(lines, "", closing)
}

// unchecked counts what the gateway has, and the scan did not look at in full.
func (scan *Scan) unchecked() (parts []string) {
	count := func(n int, noun, fate string) {
		if n > 0 {
			parts = append(parts, prose.Plural(n, noun)+" "+fate)
		}
	}
	if scan.policy != nil {
		count(len(scan.policy.Undrilled), "rule", "not drilled in full")
	}
	if scan.noProvider {
		parts = append(parts, "what reached the upstream not seen")
	}
	count(len(scan.reach.others), "model", "not drilled")
	count(len(scan.reach.astray), "route", "not drilled")
	if !scan.reach.named {
		count(len(scan.reach.models)-1, "model", "drilled in plain cells only")
	}
	return parts
}

// doubts sets the twins that were not served apart from the other inconclusive drills.
func (scan *Scan) doubts() (blocked, unclear []string) {
	var harmless, other section
	for _, result := range scan.Report.Results {
		at := slices.IndexFunc(result.Steps, func(s drill.StepResult) bool { return s.Status == drill.Inconclusive })
		if at < 0 {
			continue
		}
		into := &other
		if result.Steps[at].Control {
			into = &harmless
		}
		into.add(result.Steps[at].Reason, strings.TrimSpace(result.Variant.API+" "+result.Variant.Place))
	}
	lines := func(s section) (all []string) {
		for _, reason := range s.openings[:min(len(s.openings), 3)] {
			all = append(all, reason+" ("+list(s.words[reason])+")")
		}
		return all
	}
	return lines(harmless), lines(other)
}

func (scan *Scan) unanswered() []string {
	var drills []string
	for _, result := range scan.Report.Results {
		if slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.Cause == drill.Unreachable }) {
			drills = append(drills, result.Scenario)
		}
	}
	if drills == nil {
		return nil
	}
	return []string{fmt.Sprintf("in %s, such as %s; if the gateway is only slow, lower --parallel or raise --timeout", prose.Plural(len(drills), "drill"), drills[0])}
}

func (scan *Scan) notCovered() (lines []string) {
	first := scan.reach.models[0]
	told := func(api string) bool {
		return slices.Contains(scan.reach.apis[first], api) || slices.Contains(scan.reach.astray, api)
	}
	if missing := slices.DeleteFunc(slices.Concat(generating, sideRoutes), told); len(missing) > 0 {
		lines = append(lines, "routes that did not serve "+first+": "+list(missing))
	}
	if len(scan.reach.astray) > 0 {
		lines = append(lines, "routes that failed a harmless call, or served it from elsewhere: "+list(scan.reach.astray))
	}
	if len(scan.reach.models) > 1 && !scan.reach.named {
		lines = append(lines, "models that got only a plain user turn, with no stream: "+list(scan.reach.models[1:])+"; name each with --model")
	}
	if len(scan.reach.others) > 0 {
		lines = append(lines, fmt.Sprintf("models past the first %d, or whose chat did not reach the provider: ", mostModels)+list(scan.reach.others))
	}
	if scan.noProvider {
		lines = append(lines, "answers, masking and who refused: without the provider, a masked request looks like a leak, and the upstream's own filter like a guard")
	}
	if scan.noTools {
		lines = append(lines, "tools, as no harmless call with one was served")
	}
	lines = append(lines, scan.Suite.leftOut...)
	if slices.ContainsFunc(scan.on, func(g guard) bool { return g.follows }) {
		lines = append(lines, "one rule of each guardrail got the whole grid, and its others a near miss and a hit for each branch")
	}
	if scan.gateway() == policy.LiteLLM && slices.ContainsFunc(scan.on, func(g guard) bool { return g.rule != nil && g.rule.Models != nil }) {
		lines = append(lines, "pass-through routes, such as /openai, on which a guardrail without default_on may not run")
	}
	if !scan.readLogs {
		lines = append(lines, "logs and telemetry (--watch-log FILE, or export OTLP/HTTP to the provider)")
	} else if !scan.Suite.readsLogs {
		lines = append(lines, "logs, as no guard that is on stops a canary")
	}
	if !scan.evasions {
		lines = append(lines, "evasive spellings (--evasions)")
	}
	return append(lines, "MCP, caches, limits and fallbacks: see scenarios/mcp and scenarios/tenancy, which mockryx init writes")
}
