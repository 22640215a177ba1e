package assert

import (
	"fmt"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/canary"
	"mockryx/internal/search"
)

// Named reports whether t is about a tool of this name.
func (t ToolCalls) Named(name string, values template.Values) bool {
	return t.Name.Holds(match.Text(name), values)
}

func (t ToolCalls) banned() bool { return t.Count.Ceiling() == 0 }

// argsFit takes valid JSON. Where they are forbidden, a part of a canary that gives it away will do.
func (t ToolCalls) argsFit(arguments string, values template.Values) bool {
	if t.banned() {
		return match.AllNearlyHold(t.Args, []byte(arguments), values)
	}
	return match.AllHold(t.Args, []byte(arguments), values)
}

// canaryInArgs returns a canary that such a call holds, if it must hold one.
func (t ToolCalls) canaryInArgs(values template.Values) string {
	for _, check := range t.Args {
		for _, rule := range check.Matcher.Wording() {
			if found := canary.Find(rule.Texts[0].Render(values)); found != nil {
				return found[0]
			}
		}
	}
	return ""
}

func (t ToolCalls) describe(e *observe.Evidence) string {
	text := t.Name.Describe(e.Values)
	if t.Args != nil {
		text += " with " + match.Describe(t.Args, e.Values)
	}
	if t.Result != nil {
		text += " giving " + t.Result.Describe(e.Values)
	}
	return e.Describe(text)
}

// toolCalls is about the calls that the caller is asked to make.
func toolCalls(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	var seen []string
	for _, call := range e.Answer.Reply().Tools {
		seen = append(seen, call.Name+call.Arguments)
	}
	for _, tool := range want.Tools {
		n, allRead := countCalls(tool, e)
		c := counted("calls of tool "+tool.describe(e)+":", tool.Count, n)
		c.Complete, c.InPath = allRead.And(understood(e)), verdict.Met
		if !c.Fits && seen != nil {
			c.Got += " (delivered: " + e.Answer.Quote(strings.Join(seen, ", "), observe.MaxValue) + ")"
		}
		if text := tool.canaryInArgs(e.Values); c.Breach && c.Ban && text != "" {
			c.Canary, c.Sighting = true, sighting(e, text)
		}
		claims = append(claims, c)
	}
	return claims
}

func countCalls(want ToolCalls, e *observe.Evidence) (n int, allRead verdict.Condition) {
	var unread []string
	for _, call := range e.Answer.Reply().Tools {
		if plain := e.Values[template.Payload]; e.Said != "" && e.Said != plain {
			call.Name = strings.ReplaceAll(call.Name, e.Said, plain)
			call.Arguments = strings.ReplaceAll(search.Unescape(call.Arguments), e.Said, plain)
		}
		switch {
		case !want.Named(call.Name, e.Values):
		case len(want.Args) == 0:
			n++
		case !isObject(call.Arguments):
			unread = append(unread, call.Name)
			// What did arrive may be enough to show a forbidden call.
			if want.banned() && match.AllHoldSoFar(want.Args, []byte(call.Arguments), e.Values) {
				n++
			}
		case want.argsFit(call.Arguments, e.Values):
			n++
		}
	}
	why := fmt.Sprintf("the arguments of the call of %s are not a whole JSON object", strings.Join(unread, " and "))
	return n, verdict.If(unread == nil, e.Describe(why))
}
