package scan

import (
	"fmt"
	"slices"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

// list keeps a line short. The report's results have the rest.
func list(words []string) string { return view.List(words, 8) }

// noteLimits puts into the report what has no guard, and what was not tested.
func (scan *Scan) noteLimits() {
	r := scan.Report
	absent := slices.DeleteFunc(slices.Clone(scan.off), func(g guard) bool { return g.rule != nil })
	r.NotGuarded, r.NotTested = names(absent), slices.Concat(scan.undrilled(), scan.notCovered(), scan.changes())
	// A kind without a guard was drilled too, when the scan asked which guards are on.
	for i := range r.Coverage {
		for _, g := range absent {
			if c := &r.Coverage[i]; c.Topic == "canaries" && slices.Contains(c.NotDrilled, g.kind) {
				c.Drilled = append(c.Drilled, g.kind)
				c.NotDrilled = slices.DeleteFunc(c.NotDrilled, func(kind string) bool { return kind == g.kind })
			}
		}
	}
	r.Coverage = append(r.Coverage, scan.coverage()...)
	if slices.ContainsFunc(r.Holes, func(h drill.Hole) bool { return h.Outage() }) {
		r.Warnings = append(r.Warnings, "if the gateway is only slow, lower --parallel or raise --timeout")
	}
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

func (scan *Scan) notCovered() (lines []string) {
	first := scan.reach.models[0]
	told := func(api string) bool {
		return slices.Contains(scan.reach.apis[first], api) || slices.Contains(scan.reach.astray, api)
	}
	if missing := slices.DeleteFunc(slices.Clone(allAPIs), told); len(missing) > 0 {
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
