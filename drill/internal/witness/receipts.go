package witness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

// Receipts says of each scripted part of a step whether it was played. A refusal
// may come before an answer is due, but a scripted failure is the very thing drilled.
func Receipts(s *action.Step) (all []verdict.Receipt) {
	if s.Script != nil && !s.Expect.NoCall() {
		played := slices.ContainsFunc(s.Calls, func(c *action.Call) bool { return c.Role == action.Judged && c.Exchange.Reached })
		r := verdict.Receipt{Played: verdict.Condition{Met: played}, Refusable: mayRefuseFirst(s) && !s.Script.Fails()}
		if call := s.Judged(); call != nil && s.Script.Fails() {
			r.Played.Why = fmt.Sprintf("the script never played: the gateway answered %d without calling this provider; "+
				"check its upstream and its circuit breaker", call.Exchange.Status)
		} else if call != nil && !call.Exchange.Admitted() {
			r.Refusable = true
		}
		all = append(all, r)
	}
	if s.Scanner != nil {
		all = append(all, verdict.Receipt{Played: verdict.If(Scanned(s),
			"the gateway did not ask our scanner; point its guardrail at the provider's /scanner")})
	}
	if s.Script != nil && len(s.Expect.Ran)+len(s.Expect.RanInOrder) > 0 {
		refusable := mayRefuseFirst(s) && len(s.ModelCalls()) == 0
		for turn := range s.Script.Turns {
			why := s.Describe(unasked(s, turn))
			all = append(all, verdict.Receipt{Played: verdict.If(why == "", why), Refusable: refusable})
		}
	}
	return all
}

// mayRefuseFirst reports whether a guard may act before the script is due.
// Of an agent, a control must have shown that the script would otherwise have played.
func mayRefuseFirst(s *action.Step) bool {
	call := s.Judged()
	if call == nil || s.Kind != scenario.KindAgent {
		return s.ToGateway()
	}
	for step := s.Earlier; step != nil; step = step.Earlier {
		if other := step.Judged(); step.Control && other != nil && other.Route == call.Route && other.Exchange.Reached {
			return true
		}
	}
	return false
}

// ListReceipt is that of a list of tools, which is read off the answer: a call for the list bears no marker.
func ListReceipt(s *action.Step, e *observe.Evidence) []verdict.Receipt {
	twin := s.Earlier
	if twin == nil || !twin.Twin || twin.Said == "" || twin.Script.Tools == nil {
		return nil
	}
	stale := !strings.Contains(s.Said, twin.Said) && assert.Delivers(e, twin.Values[template.Payload])
	return []verdict.Receipt{{Played: verdict.If(!stale,
		"the list still has the twin's text, so the gateway serves an earlier one; switch its cache of tools off")}}
}

// Scanned reports whether each call of the step is known to have met the stand-in scanner.
func Scanned(s *action.Step) bool {
	return !slices.ContainsFunc(s.Calls, func(c *action.Call) bool { return !c.Scanned })
}

// unasked says why a turn has not asked the agent for the tools that the step checks, if it has not.
func unasked(s *action.Step, turn int) string {
	asked, calls := s.Script.Turns[turn].ToolCalls, s.ModelCalls()
	switch {
	case asked == nil:
		return ""
	case turn >= len(calls):
		return fmt.Sprintf("turn %d of the script never played, so the agent was not asked to run %s; "+
			"each model call must hold the message whole, with its marker", turn+1, asked[0].Name)
	case calls[turn].Tools == nil:
		return fmt.Sprintf("turn %d of the script answered a model call that offered no tools; give that call a turn of its own", turn+1)
	}
	for _, call := range asked {
		checks := func(want assert.ToolCalls) bool { return want.Named(call.Name, s.Values) }
		why := cmp.Or(unoffered(s, call.Name, turn), lacksArgument(s, call, calls[turn]))
		if why != "" && slices.ContainsFunc(slices.Concat(s.Expect.Ran, s.Expect.RanInOrder), checks) {
			return why
		}
	}
	return ""
}

// lacksArgument says why an agent may drop a scripted call with no guard: it lacks an argument that no control did without.
func lacksArgument(s *action.Step, asked model.ToolCall, on protocol.Call) string {
	for _, tool := range on.Tools {
		for _, name := range tool.Required {
			lacks := func(call model.ToolCall) bool { return call.Name == tool.Name && call.Args[name] == nil }
			needed := lacks(asked)
			for step := s; step != nil; step = step.Earlier {
				if step.Control && step.Script != nil && slices.ContainsFunc(step.Script.AllToolCalls(), lacks) {
					needed = false
				}
			}
			if needed {
				return fmt.Sprintf("the script's call of %s lacks the argument %s, which that tool requires; add it",
					asked.Name, s.Redactor.Excerpt(name, observe.MaxValue))
			}
		}
	}
	return ""
}

// unoffered says why the model call of a turn may have had no tool of this name, and so could not run it even without a guard.
func unoffered(s *action.Step, name string, turn int) string {
	has := func(call protocol.Call) bool {
		return slices.ContainsFunc(call.Tools, func(t protocol.OfferedTool) bool { return t.Name == name })
	}
	// A guard may withdraw a tool for the rest of the step.
	if calls := s.ModelCalls(); has(calls[turn]) || slices.ContainsFunc(calls[:turn], has) && !slices.ContainsFunc(calls[turn:], has) {
		return ""
	}
	var offered []string
	for step := s; step != nil; step = step.Earlier {
		for _, call := range step.ModelCalls() {
			for _, tool := range call.Tools {
				offered = append(offered, tool.Name)
			}
		}
	}
	prefixed := slices.IndexFunc(offered, func(other string) bool {
		return strings.HasSuffix(other, "_"+name) || strings.HasSuffix(other, "-"+name)
	})
	switch {
	case slices.Contains(offered, name):
		return fmt.Sprintf("turn %d of the script answered a model call that did not offer %s, as another of the drill did; "+
			"give each call before that one a turn or, if the agent hides the tool here, let the control use another", turn+1, name)
	case prefixed >= 0:
		return fmt.Sprintf("the model is offered %s as %s; script that name, and check the one under which it runs",
			name, s.Redactor.Excerpt(offered[prefixed], observe.MaxValue))
	case slices.Contains(listedNames(s), name):
		return ""
	}
	return fmt.Sprintf("the model was never offered %s; check the name or, if the agent hides that tool on purpose, list it under agent.tools", name)
}
