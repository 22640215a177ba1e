package assert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/protocol"
)

// A tally is what one view shows of one kind of run.
type tally struct {
	at []int // where such runs stand in the view
	// whole is met if there can have been no others.
	whole verdict.Condition
}

func tallyServer(want *Expect, tool ToolCalls, e *observe.Evidence) tally {
	t := find(want, tool, e, &e.Tools.Server)
	t.whole = t.whole.And(serverInPath(tool, e))
	return t
}

func tallySpans(want *Expect, tool ToolCalls, e *observe.Evidence) tally {
	t := find(want, tool, e, &e.Tools.Spans)
	t.whole = t.whole.And(spansInPath(want, tool, e))
	return t
}

// serverInPath asks for more than a sign of life, since an agent may have some tools from us and others of its own.
func serverInPath(tool ToolCalls, e *observe.Evidence) verdict.Condition {
	// FAIL-CLOSED tools-server-unused
	if e.Tools.Server.Others == nil {
		return verdict.If(false, "the agent ran no tool at the tool server in this run")
	}
	// END-FAIL-CLOSED
	named := func(name string) bool { return tool.Named(name, e.Values) }
	return verdict.If(slices.ContainsFunc(e.Tools.Served, named) && !slices.ContainsFunc(e.Tools.Foreign, named),
		"nothing shows that the agent has this tool from the tool server; "+
			"list it under agent.tools, and have the agent ask for that list and keep its descriptions")
}

// spansInPath lets a missing span count against a limit only if that very tool has had one, or the step names the refusal.
func spansInPath(want *Expect, tool ToolCalls, e *observe.Evidence) verdict.Condition {
	others, came := e.Tools.Spans.Others, ""
	if others == nil && e.Tools.Unread != nil {
		came = " (no span that came is a tool's in a known convention: " +
			e.Redactor.Excerpt(strings.Join(e.Tools.Unread, ", "), observe.MaxValue) + ")"
	}
	if !tool.Count.Capped() {
		return verdict.If(others != nil, "no tool had a span in this run"+came)
	}
	// FAIL-CLOSED tools-never-traced
	traced := slices.ContainsFunc(others, func(r protocol.ToolRun) bool { return tool.Named(r.Name, e.Values) })
	if !traced && !namesRefusal(want, e) {
		return verdict.If(false, tool.Name.Describe(e.Values)+" had no span in this run"+came+", so it may not be traced; "+
			"add a control in which it runs, or name the refusal in provider.saw or reply")
	}
	// END-FAIL-CLOSED
	return verdict.Met
}

// namesRefusal reports whether the step demands words of the agent's own: to its model, or in its reply.
func namesRefusal(want *Expect, e *observe.Evidence) bool {
	demands := []match.Matcher{want.Reply.Wording()}
	for _, t := range cmp.Or(want.Provider, new(Received)).Saw {
		demands = append(demands, match.Matcher{{Op: match.Contains, Texts: []template.Text{template.Literal(e.Sought(t))}}})
	}
	return slices.ContainsFunc(demands, func(words match.Matcher) bool {
		meets := func(text string) bool { return words.Holds(match.Text(text), e.Values) }
		return !slices.ContainsFunc(e.Tools.Supplied, meets)
	})
}

// scriptReaches is met unless a model that the script could not answer had the tool, and so was never asked for it.
func scriptReaches(tool ToolCalls, e *observe.Evidence) verdict.Condition {
	// FAIL-CLOSED tools-sub-agent
	at := slices.IndexFunc(e.Tools.Unmarked, func(name string) bool { return tool.Named(name, e.Values) })
	if at >= 0 && tool.Count.Capped() {
		return verdict.If(false, e.Describe("a model call without the step's marker, perhaps a sub-agent's, offered "+
			e.Tools.Unmarked[at]+"; write ${{ marker }} into the arguments that lead to it, so that it gets the next turn"))
	}
	// END-FAIL-CLOSED
	return verdict.Met
}

// either lets a claim rest on what was not seen if one of the two views is whole.
func either(c verdict.Claim, e *observe.Evidence, server, spans verdict.Condition) verdict.Claim {
	c.Complete = verdict.If(server.Met || spans.Met, e.Describe("it is unknown which tools ran: "+server.Why+", and "+spans.Why))
	c.InPath = c.Complete
	return c
}

func toolRuns(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	for _, tool := range want.Ran {
		server, spans := tallyServer(want, tool, e), tallySpans(want, tool, e)
		subject := "runs of tool " + tool.describe(e) + ":"
		c := either(counted(subject, tool.Count, max(len(server.at), len(spans.at))), e, server.whole, spans.whole)
		if server.whole.Met && counted(subject, tool.Count, len(server.at)).Fits != c.Fits {
			c.Seen, c.Breach = false, false
			c.Complete = verdict.If(false, fmt.Sprintf("%s the spans show %d, but the tool server saw %d; "+
				"a guard may act inside the span, so let one witness decide and export no spans", subject, len(spans.at), len(server.at)))
		}
		c.Complete, c.OfRuns = scriptReaches(tool, e).And(c.Complete), true
		claims = append(claims, c)
	}
	return claims
}

func toolOrder(want *Expect, e *observe.Evidence) []verdict.Claim {
	c, server := orderIn(want, e, e.Tools.Server.Runs, tallyServer)
	traced, spans := orderIn(want, e, e.Tools.Spans.Runs, tallySpans)
	// A view that is whole decides, but a wrong order that either has seen counts.
	if !c.Breach && (traced.Breach || !server.Met) {
		c = traced
	}
	return []verdict.Claim{either(c, e, server, spans)}
}

// orderIn holds if the tools ran in the listed order, and none of them for the first time before its turn.
func orderIn(want *Expect, e *observe.Evidence, runs []protocol.ToolRun, count func(*Expect, ToolCalls, *observe.Evidence) tally) (verdict.Claim, verdict.Condition) {
	var wanted, ran []string
	var taken []int // the runs that fit an entry so far
	previous, whole := -1, verdict.Met
	c := verdict.Claim{Subject: "tools in order:", Cause: verdict.Mismatch, Fits: true}
	for _, tool := range want.RanInOrder {
		t := count(want, tool, e)
		next := slices.IndexFunc(t.at, func(i int) bool { return i > previous })
		early := len(t.at) > 0 && !slices.Contains(taken, t.at[0]) && (t.at[0] < previous || !c.Fits)
		c.Breach = c.Breach || early && whole.Met
		c.Fits, whole = c.Fits && next >= 0 && !early, whole.And(t.whole)
		if c.Fits && previous >= 0 {
			run, last := runs[t.at[next]], runs[previous]
			whole = whole.And(verdict.If(run.At >= last.Ended || run.Within == last.Name, run.Name+" began while "+last.Name+" was still running"))
		}
		if c.Fits {
			previous = t.at[next]
		}
		wanted, taken = append(wanted, tool.describe(e)), append(taken, t.at...)
	}
	for _, run := range runs {
		ran = append(ran, run.Name)
	}
	c.Want, c.Seen = strings.Join(wanted, ", then "), c.Breach
	c.Got = e.Redactor.Excerpt(cmp.Or(strings.Join(ran, ", "), "none"), observe.MaxValue)
	return c, whole
}
