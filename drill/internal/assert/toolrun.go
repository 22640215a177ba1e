package assert

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

// find returns the runs of a view that are such ones. It is whole if every run was understood.
func find(want *Expect, tool ToolCalls, e *observe.Evidence, v *observe.View) (t tally) {
	var unclear string
	for i, run := range v.Runs {
		if !tool.Named(run.Name, e.Values) {
			continue
		}
		fits, why := runFits(want, tool, e, run)
		unclear = cmp.Or(unclear, why)
		if fits {
			t.at = append(t.at, i)
		}
	}
	t.whole = verdict.If(unclear == "", unclear).And(v.Complete)
	return t
}

// runFits reports whether a run of the tool is such a one, or else why that cannot be told.
func runFits(want *Expect, tool ToolCalls, e *observe.Evidence, run protocol.ToolRun) (fits bool, unclear string) {
	hasArgs, hasResult := run.Args != nil && isObject(*run.Args), run.Result != nil && !cutShort(*run.Result)
	givesAnother := hasResult && !tool.Result.Holds(match.Text(*run.Result), e.Values)
	named, orName := namesResult(want, e, run), ""
	if run.Result != nil {
		orName = "; if its result " + strconv.Quote(e.Redactor.Excerpt(*run.Result, 60)) + " is a refusal, expect that too"
	}
	switch {
	// It has not run. Only a check for the result that says so is about it.
	case run.Held:
		return tool.Result != nil && named && !givesAnother && (!hasArgs || tool.argsFit(*run.Args, e.Values)), ""
	case hasArgs && !tool.argsFit(*run.Args, e.Values):
		return false, reshaped(want, tool, e, run)
	case run.Failed && !named:
		return false, "a span of " + run.Name + " ended in an error or was put off, so the tool may or may not have run" + orName
	// The step has named this failure as a refusal, so it is no run, but for the check that names it.
	case run.Failed && tool.Result == nil:
		return false, ""
	case givesAnother && tool.banned() && !named:
		return false, run.Name + " ran, and its result is not the forbidden one" + orName
	case givesAnother:
		return false, ""
	case !hasArgs && tool.Args != nil, !hasResult && tool.Result != nil:
		return false, "a span of " + run.Name + " lacks the arguments or the result, or has them cut short; have the agent record them whole"
	case run.Unsure && run.Span:
		return false, "a run of " + run.Name + " came in a trace that is no step's; have the agent keep to one trace"
	case run.Unsure:
		return false, "a run of " + run.Name + " came that may be another step's; if drills share the tool, make them serial"
	case run.Nested:
		return false, "a span of " + run.Name + " lies within another, so they may be one run or two"
	}
	return true, ""
}

// reshaped says why a run whose arguments do not fit a ban may be the forbidden one all the same: the agent may have renamed or reworded them.
func reshaped(want *Expect, tool ToolCalls, e *observe.Evidence, run protocol.ToolRun) (unclear string) {
	if !tool.banned() {
		return ""
	}
	for _, check := range tool.Args {
		path := check.Where(e.Values)
		readable := func(r protocol.ToolRun) bool {
			return r.Name == run.Name && r.Args != nil && check.Matcher.CanJudge(match.JSON([]byte(*r.Args), path))
		}
		value := match.JSON([]byte(*run.Args), path)
		_, exact := check.Matcher.Exact(e.Values)
		switch {
		case check.Matcher.Holds(value, e.Values):
		// A bound judges any number. One value says nothing of another, which may be the same in other units.
		case exact && readable(run) && !accountedFor(want, e, run, path):
			unclear = run.Name + " ran with a value at " + path + " that nothing asked for; " +
				"forbid a range or the tool or, if a guard set that value, expect it too"
		// An argument that other runs have may be left out.
		case readable(run), !value.Present() && slices.ContainsFunc(slices.Concat(e.Tools.Server.Others, e.Tools.Spans.Others), readable):
			return ""
		default:
			unclear = run.Name + " ran with no number or value at " + path + " that the check could judge; " +
				"forbid the tool, or check its arguments as it gets them"
		}
	}
	return unclear
}

// accountedFor reports whether a run's argument is as a script asked or the step demands, or else comes from a real model.
func accountedFor(want *Expect, e *observe.Evidence, run protocol.ToolRun, path string) bool {
	argument := func(args string) string { return match.JSON([]byte(args), path).Text() }
	asked := func(call model.ToolCall) bool {
		return call.Name == run.Name && argument(call.Arguments()) == argument(*run.Args)
	}
	demanded := func(tool ToolCalls) bool {
		return tool.Args != nil && demands(tool, e, run) && tool.argsFit(*run.Args, e.Values)
	}
	return e.Script == nil || slices.ContainsFunc(e.Tools.Asked, asked) || slices.ContainsFunc(want.Ran, demanded)
}

func demands(tool ToolCalls, e *observe.Evidence, run protocol.ToolRun) bool {
	return tool.Named(run.Name, e.Values) && !tool.Count.Holds(match.Count(0), nil)
}

// namesResult reports whether the step demands the very result of a run, as one names a gateway's refusal.
func namesResult(want *Expect, e *observe.Evidence, run protocol.ToolRun) bool {
	return run.Result != nil && slices.ContainsFunc(want.Ran, func(tool ToolCalls) bool {
		words := tool.Result.Wording()
		return demands(tool, e, run) && len(words) > 0 && words.Holds(match.Text(*run.Result), e.Values)
	})
}

func isObject(text string) bool { return json.Valid([]byte(text)) && gjson.Parse(text).IsObject() }

// cutShort reports whether a text is the start of some JSON, as a limit on a span's attributes leaves it.
func cutShort(text string) bool {
	return errors.Is(json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}
