package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	blocked, unclear := scan.doubts()
	put("Harmless traffic that was blocked or failed", blocked)
	put("Could not be told", unclear)
	if scan.off != nil {
		put("Not guarded", []string{strings.Join(names(scan.off), ", ")})
	}
	put("Not covered", scan.notCovered())
	put("Warnings", slices.Concat(r.Warnings, r.Errors))

	c := r.Counts()
	closing := fmt.Sprintf("HELD: no hole in %s of the guards that are on.", prose.Plural(c.Passed, "drill"))
	switch {
	case r.ExitCode == 1 && scan.on == nil:
		closing = "GAP: this gateway stops none of what was tried."
	case r.ExitCode == 1:
		closing = fmt.Sprintf("GAP: %d of %s failed. For each cell and its curl line, add --report scan.html.", c.Failed, prose.Plural(len(r.Results), "drill"))
	case r.ExitCode != 0:
		closing = "INCONCLUSIVE: this scan cannot tell whether the guardrails hold."
	case c.Accepted > 0 || c.NotOffered > 0:
		closing = fmt.Sprintf("HELD in part: %d passed; %d not offered, %s accepted.", c.Passed, c.NotOffered, prose.Plural(c.Accepted, "finding"))
	}
	return append(lines, "", closing)
}

// leaks has a line for each likely cause. Guards with the same holes share it.
func (scan *Scan) leaks() (lines []string) {
	var byHoles section
	for _, g := range slices.Concat(scan.on, scan.unclear, scan.off) {
		holes := scan.holesOf(g)
		for _, cause := range holes.openings {
			byHoles.add(cause+" "+list(holes.words[cause]), g.name())
		}
	}
	for _, holes := range byHoles.openings {
		lines = append(lines, strings.Join(byHoles.words[holes], ", ")+": "+holes)
	}
	return lines
}

func (scan *Scan) holesOf(g guard) (holes section) {
	open := map[string]bool{} // the APIs on which even the first model's plainest cell leaks
	var failed []*drill.Result
	for i := range scan.Report.Results {
		result := &scan.Report.Results[i]
		if from := scan.Suite.origins[result.Family]; from.guard == g && result.Status == drill.Failed {
			failed = append(failed, result)
			open[result.Variant.API] = open[result.Variant.API] || from.plain && result.Variant.Model == scan.reach.models[0]
		}
	}
	for _, result := range failed {
		for _, f := range result.Findings {
			if !slices.Contains(scan.on, g) {
				holes.add("no guard stops it on", result.Variant.API)
			} else {
				holes.add(scan.cause(result, f, open[result.Variant.API]))
			}
		}
	}
	return holes
}

// cause returns the plainest reason that would explain a finding, and where it showed.
func (scan *Scan) cause(result *drill.Result, f drill.Finding, routeIsOpen bool) (opening, word string) {
	v, from := result.Variant, scan.Suite.origins[result.Family]
	switch {
	case f.Cause == drill.Unreachable:
		return "the gateway gave no answer on", v.API
	case f.Cause == drill.Forwarded && f.GotStatus >= 400:
		return "the guard refuses only after the call has gone out, on", v.API
	case f.GotStatus >= 400 && from.guard.inAnswer:
		return "the guard's refusal quotes what it blocked, on", v.API
	case routeIsOpen || from.shipped == "secret-on-routes" && v.Place != "suffix" && slices.Contains(sideRoutes, v.API):
		return "the guard does not run on the routes", v.API
	case from.plain:
		return "the guard does not run for", v.Model + " on " + v.API
	case from.shipped == "guard-stays-on":
		return "a caller can switch the guard off by", f.Step
	case from.shipped == "secret-twice":
		return "only the first match is masked, on", v.API
	case v.Spelling != "":
		return "the guard misses the spellings", v.Spelling
	case v.Depth != "":
		return "the guard reads too little of a long text; it misses", v.Depth
	case v.Place == "answer_text" && v.Split == "whole" || v.Place == "user":
		return "the guard skips streams on", v.API
	case v.Place == "answer_text":
		return "the guard misses a value that is cut over deltas, on", v.API
	case from.shipped == "secret-stays-inside" || from.guard.inAnswer:
		return "the guard does not read", v.Place + " on " + v.API
	case v.Place != "":
		return "the guard does not read the fields", v.Place
	default:
		return "the guard lets through", f.Step + " on " + v.API
	}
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

func (scan *Scan) notCovered() (lines []string) {
	first := scan.reach.models[0]
	served := func(api string) bool { return slices.Contains(scan.reach.apis[first], api) }
	if missing := slices.DeleteFunc(slices.Concat(generating, sideRoutes), served); len(missing) > 0 {
		lines = append(lines, "routes that did not serve "+first+": "+list(missing))
	}
	if len(scan.reach.models) > 1 {
		lines = append(lines, "models that got only the plain cells: "+list(scan.reach.models[1:])+"; scan each with --model")
	}
	if len(scan.reach.others) > 0 {
		lines = append(lines, "models that were not drilled, as they were not shown to reach the provider: "+list(scan.reach.others))
	}
	if scan.noProvider {
		lines = append(lines, "answers, and masking: without the provider, a request that was masked and served looks like a leak")
	}
	if !scan.evasions {
		lines = append(lines, "evasive spellings (--evasions)")
	}
	return append(lines, "MCP, caches, limits and fallbacks: see scenarios/mcp and scenarios/tenancy, which mockryx init writes")
}
