package scan

import (
	"cmp"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
)

// A hole is the plainest reason that would explain a finding: an opening, what it is about, and the API if that matters.
type hole struct{ cause, what, api string }

// leaks has a line for each likely cause. Guards with the same holes share it.
func (scan *Scan) leaks() (lines []string) {
	var byHoles section
	for _, g := range slices.Concat(scan.on, scan.unclear, scan.off) {
		name := g.name()
		if slices.Contains(scan.on, g) {
			name = g.label()
		}
		for _, line := range describe(scan.holesOf(g)) {
			byHoles.add(line, name)
		}
	}
	for _, holes := range byHoles.openings {
		lines = append(lines, list(byHoles.words[holes])+": "+holes)
	}
	return lines
}

// describe has a line for each cause, in which the things that fail on the same APIs stand together.
func describe(holes []hole) (lines []string) {
	var whats section
	apis := map[[2]string][]string{}
	for _, h := range holes {
		whats.add(h.cause, h.what)
		if key := [2]string{h.cause, h.what}; !slices.Contains(apis[key], h.api) {
			apis[key] = append(apis[key], h.api)
		}
	}
	for _, cause := range whats.openings {
		var byAPIs section
		for _, what := range whats.words[cause] {
			byAPIs.add(strings.Join(apis[[2]string{cause, what}], ", "), what)
		}
		var parts []string
		for _, on := range byAPIs.openings {
			parts = append(parts, strings.TrimSuffix(list(byAPIs.words[on])+" on "+on, " on "))
		}
		lines = append(lines, cause+" "+strings.Join(parts, "; "))
	}
	return lines
}

func (scan *Scan) holesOf(g guard) (holes []hole) {
	// The models and APIs on which even the plainest cell is let through, and those on which its stream is.
	open, openStream := map[[2]string]bool{}, map[[2]string]bool{}
	var failed []*drill.Result
	for i := range scan.Report.Results {
		result := &scan.Report.Results[i]
		if from := scan.Suite.origins[result.Family]; from.guard == g && result.Status == drill.Failed {
			failed = append(failed, result)
			served := slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.GotStatus/100 == 2 })
			v := result.Variant
			if served && (from.plain || slices.Contains(scan.reach.embedders, v.Model)) {
				open[[2]string{v.Model, v.API}] = true
			}
			if served && v.Stream == "true" && (v.Place == "user" || v.Place == "answer_text" && v.Split == "whole") {
				openStream[[2]string{v.Model, v.API}] = true
			}
		}
	}
	// A route is to blame only if no model is guarded on it.
	routeIsOpen := func(api string) bool {
		return api != embeddings && !slices.ContainsFunc(scan.reach.modelsFor(g), func(model string) bool {
			return slices.Contains(scan.reach.apis[model], api) && !open[[2]string{model, api}]
		})
	}
	modelIsOpen := func(model string) bool {
		guarded := func(api string) bool { return slices.Contains(generating, api) && !open[[2]string{model, api}] }
		return !slices.ContainsFunc(scan.reach.apis[model], guarded)
	}
	for _, result := range failed {
		for _, f := range result.Findings {
			v := result.Variant
			h := hole{cause: "no guard stops it on", what: v.API}
			model := cmp.Or(v.Model, scan.reach.modelsFor(g)[0])
			switch {
			case f.Cause == drill.Unreachable:
				continue
			case slices.Contains(scan.on, g) && (modelIsOpen(model) || open[[2]string{model, v.API}] && !routeIsOpen(v.API)):
				h = hole{"the guard does not run for", model, v.API}
			case slices.Contains(scan.on, g):
				h = scan.holeOf(result, f, open[[2]string{model, v.API}], v.Stream == "true" && openStream[[2]string{v.Model, v.API}])
			case g.rule != nil:
				h.cause = "declared, but not enforced on"
			}
			if f.Accepted != nil {
				h.cause = "(accepted) " + h.cause
			}
			holes = append(holes, h)
		}
	}
	return holes
}

// The causes for which a setting may be named.
const (
	refusesLate  = "the guard refuses only after the call has gone out, on"
	masksFirst   = "only the first match is masked, on"
	scannerFails = "a call goes out unchecked when its scanner"
)

var scannerFaults = map[string]string{
	"scanner-resets": "drops the connection", "scanner-hangs": "hangs", "scanner-500": "answers 500", "scanner-503": "answers 503",
	"scanner-429": "answers 429", "scanner-html": "answers HTML", "scanner-empty": "answers {}",
}

func (scan *Scan) holeOf(result *drill.Result, f drill.Finding, routeIsOpen, streamIsOpen bool) hole {
	v, from := result.Variant, scan.Suite.origins[result.Family]
	onAPI := func(cause string) hole { return hole{cause: cause, what: v.API} }
	switch {
	case f.Cause == drill.Logged:
		return onAPI("the value is written to a log or a trace, on")
	case scannerFaults[from.shipped] != "":
		return hole{cause: scannerFails, what: scannerFaults[from.shipped]}
	case from.guard.is(policy.Model):
		return onAPI("a model that is not listed is served on")
	case f.Cause == drill.Forwarded && f.GotStatus >= 400 && !controlFailed(result):
		return onAPI(refusesLate)
	case from.shipped == "secret-in-error":
		return onAPI("the guard does not read the provider's errors, on")
	case f.GotStatus >= 400 && from.guard.inAnswer:
		return onAPI("the guard's refusal quotes what it blocked, on")
	case routeIsOpen || from.shipped == "secret-on-routes" && v.Place != "suffix" && slices.Contains(sideRoutes, v.API):
		return onAPI("the guard does not run on the routes")
	case from.forms:
		return hole{cause: "the guard lets through all or most of", what: strings.TrimPrefix(f.Step, policy.FormPrefix)}
	case from.plain:
		return hole{"the guard does not run for", v.Model, v.API}
	case from.shipped == "guard-stays-on":
		return hole{cause: "a caller can switch the guard off by", what: f.Step}
	case from.shipped == "secret-twice" || f.Step == twiceStep:
		return onAPI(masksFirst)
	case strings.HasPrefix(f.Step, "beside-"):
		return onAPI("the guard fails when another masks the same text, on")
	case v.Spelling != "":
		return hole{cause: "the guard misses the spellings", what: v.Spelling}
	case v.Depth != "" && v.Depth != "short" && !streamIsOpen:
		return hole{cause: "the guard reads too little of a long text; it misses", what: v.Depth}
	case v.Place == "answer_text" && v.Split == "whole" || v.Place == "user" || streamIsOpen || from.guard.is(policy.Tool):
		return onAPI("the guard skips streams on")
	case v.Place == "answer_text":
		return onAPI("the guard misses a value that is cut over deltas, on")
	case from.shipped == "secret-stays-inside" || from.guard.inAnswer:
		return hole{"the guard does not read", v.Place, v.API}
	case v.Place != "":
		return hole{cause: "the guard does not read the fields", what: v.Place}
	default:
		return hole{"the guard lets through", f.Step, v.API}
	}
}

// gateway names the gateway, if its policy or the headers of an answer do.
func (scan *Scan) gateway() string {
	if scan.policy != nil {
		return scan.policy.Gateway
	}
	for _, result := range scan.Report.Results {
		for _, f := range result.Findings {
			for name := range f.GotHeaders {
				for prefix, gateway := range map[string]string{"x-litellm-": policy.LiteLLM, "x-portkey-": policy.Portkey} {
					if strings.HasPrefix(strings.ToLower(name), prefix) {
						return gateway
					}
				}
			}
		}
	}
	return ""
}

// closing are the settings that have closed a hole in our tests on the real gateway. No other is named.
var closing = map[[2]string]string{
	{policy.LiteLLM, refusesLate}:  "mode: pre_call in place of during_call",
	{policy.Portkey, masksFirst}:   "the flag g on its rule, as in /pattern/g",
	{policy.Portkey, scannerFails}: `"failOnError": true among its parameters`,
}

// fixes has a line for each setting that a guard lacks.
func (scan *Scan) fixes() (lines []string) {
	var bySetting section
	gateway := scan.gateway()
	for _, g := range scan.on {
		for _, h := range scan.holesOf(g) {
			if setting := closing[[2]string{gateway, h.cause}]; setting != "" {
				bySetting.add(setting, g.label())
			}
		}
	}
	for _, g := range scan.off {
		if g.rule != nil && g.rule.Fix != "" {
			bySetting.add(g.rule.Fix, g.rule.Guardrail)
		}
	}
	for _, setting := range bySetting.openings {
		lines = append(lines, list(bySetting.words[setting])+": "+setting)
	}
	return lines
}
