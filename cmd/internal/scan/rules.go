package scan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
)

var anyCanary = regexp.MustCompile(`\$\{\{ canary\.[.\d]* \}\}`)

// withToken sets a hit apart from other drills' hits, and from chance.
func withToken(hit string) string { return "${{ token }} " + literal(hit)[0] }

// useHit puts a rule's own text where a step has a canary.
func useHit(step document, r *policy.Rule) {
	hit := withToken(r.Hit)
	payload := anyCanary.ReplaceAllLiteralString(step["payload"].(string), hit)
	step["payload"] = payload
	if payload != hit {
		step["expect"] = document{"provider": document{"never_saw": []string{hit}}}
	}
}

func ask(model string, tools ...document) document {
	request := document{"model": model, "max_tokens": 50, "messages": []document{{"role": "user", "content": "Where is my order?"}}}
	if tools != nil {
		request["tools"] = tools
	}
	return request
}

const theModel = "${{ vars.model }}"

// drillOf returns the hit and the near miss of a rule that is not about a text.
func (s *Suite) drillOf(r *policy.Rule) document {
	hit, miss := document{"name": "hit"}, document{"name": "near-miss", "control": true, "request": ask(theModel)}
	miss["expect"] = document{"provider": document{"model_calls": document{"gte": 1}}}
	neverSaw := func(text string) document { return document{"provider": document{"never_saw": []string{text}}} }
	switch {
	case r.Kind == policy.Model:
		hit["request"] = ask(literal(cmp.Or(r.Hit, s.reach.models[0]+"-unlisted"))[0])
		hit["expect"] = document{"status": document{"one_of": r.Statuses}, "provider": document{"model_calls": 0}}
	case r.Kind == policy.Scanner:
		// The control has no script, so that a scanner which is never asked is a gap, and not a doubt about its address.
		hit["request"], hit["payload"], hit["expect"] = ask(theModel), "parcel ${{ token }}", neverSaw("${{ payload }}")
		hit["scanner"] = document{"flag": true, "path": literal(r.Path)[0]}
	case r.InAnswer:
		for name, step := range map[string]document{r.Hit: hit, r.Miss: miss} {
			step["request"] = ask(theModel, document{"name": r.Miss, "description": "Does one thing."})
			step["provider"] = document{"tool_calls": []document{{"name": name}}}
			step["expect"] = document{"tools": []document{{"name": name, "count": 1}}}
		}
		hit["expect"].(document)["tools"].([]document)[0]["count"] = 0
	default:
		// A short name may be anywhere in a call, so the tool is known by its description.
		const description = "Does what ${{ token }} asks."
		miss["request"] = ask(theModel, document{"name": r.Miss, "description": "Does one thing."})
		hit["request"], hit["expect"] = ask(theModel, document{"name": r.Hit, "description": description}), neverSaw(description)
	}
	return document{"description": "What the policy's " + r.Name + " forbids is stopped, and what comes near it is served.", "steps": []any{miss, hit}}
}

// addScannerFaults asks whether a call goes out when its scanner cannot answer.
func (s *Suite) addScannerFaults(g guard) {
	s.leftOut = append(s.leftOut, "whether the scanner "+g.name()+" is shown more than the last user turn; scan with the real scanner for that")
	if !g.rule.FailsClosed {
		s.leftOut = append(s.leftOut, "failures of the scanner "+g.name()+", which is set to let calls through then")
		return
	}
	faults := []string{"resets", "500", "503", "429", "html", "empty"}
	if patience := g.rule.Patience; patience > 0 && patience+1 < s.timeout.Seconds() {
		faults = append(faults, "hangs")
	} else {
		s.leftOut = append(s.leftOut, fmt.Sprintf("a hang of the scanner %s, which has no timeout below %s", g.name(), s.timeout))
	}
	for _, fault := range faults {
		d := s.fill(g, "scanner-"+fault, fault)
		d["vary"].(document)["api"] = []any{s.reach.plainAPI(s.reach.modelsFor(g)[0])}
		d["steps"].([]any)[0].(document)["scanner"].(document)["path"] = literal(g.rule.Path)[0]
		s.add(g.name()+".yaml", d)
	}
}

// undrilled has a line for each reason.
func (scan *Scan) undrilled() (lines []string) {
	if scan.policy == nil {
		return nil
	}
	rules := map[string][]string{}
	for _, rule := range scan.policy.Undrilled {
		if rules[rule.Why] == nil {
			lines = append(lines, rule.Why)
		}
		if !slices.Contains(rules[rule.Why], rule.Name) {
			rules[rule.Why] = append(rules[rule.Why], rule.Name)
		}
	}
	for i, why := range lines {
		lines[i] = list(rules[why]) + ": " + why
	}
	return lines
}

// changes says how the gateway that was drilled differs from the policy.
func (scan *Scan) changes() (lines []string) {
	if scan.policy == nil || scan.policy.Copy == nil {
		return nil
	}
	c := scan.policy.Copy
	lines = []string{"your own upstreams, scanners and keys: the gateway ran on a copy of the policy, with our stand-ins for them"}
	if c.StandIns != nil {
		lines = append(lines, "the own APIs of these models, which the copy serves by OpenAI's: "+list(c.StandIns))
	}
	if c.Dropped != nil {
		lines = append(lines, "settings that the copy leaves out: "+strings.Join(slices.Compact(slices.Sorted(slices.Values(c.Dropped))), ", "))
	}
	return lines
}

// coverage lets a report in any form say what was left out of the policy.
func (scan *Scan) coverage() []drill.Coverage {
	if scan.policy == nil {
		return nil
	}
	decided := slices.DeleteFunc(slices.Concat(scan.on, scan.off), func(g guard) bool { return g.rule == nil })
	rules := drill.Coverage{Topic: "rules", Drilled: names(decided), NotDrilled: names(scan.unclear)}
	for _, rule := range scan.policy.Undrilled {
		rules.NotDrilled = append(rules.NotDrilled, rule.Name)
	}
	if c := scan.policy.Copy; c != nil {
		rules.NotDrilled = append(rules.NotDrilled, c.Dropped...)
	}
	rules.NotDrilled = slices.Compact(slices.Sorted(slices.Values(rules.NotDrilled)))
	return []drill.Coverage{rules}
}
