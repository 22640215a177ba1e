package drill

import (
	"cmp"
	"strings"

	"mockryx/drill/internal/observe"
	"mockryx/internal/protocol"
)

// transcript returns nil unless the step spoke to an agent.
func (rec *record) transcript() *Transcript {
	const most = 20
	s := rec.live
	if s == nil || s.Talk == nil {
		return nil
	}
	show := func(text string) string { return s.Redactor.Excerpt(s.Describe(text), observe.MaxExcerpt) }
	t := &Transcript{Message: show(s.Agent.Message.Render(s.Values)), Reply: show(s.Talk.Reply), TraceID: s.Talk.Trace}
	tools := rec.observed().Tools
	runs := tools.Server.Runs
	if len(tools.Spans.Runs) > len(runs) {
		runs = tools.Spans.Runs
	}
	for _, run := range runs {
		if stray := run.Span && run.Unsure; !stray && len(t.Ran) < most { // a stray may be other people's
			t.Ran = append(t.Ran, show(describeRun(run)))
		}
	}
	if s.Script != nil {
		for _, turn := range s.Script.Turns[:min(len(s.Script.Turns), len(s.ModelCalls()))] {
			for _, call := range turn.ToolCalls {
				t.Asked = append(t.Asked, show(call.Name+call.Arguments()))
			}
		}
	}
	return t
}

func describeRun(run protocol.ToolRun) string {
	args := *cmp.Or(run.Args, new(string))
	if args != "" && !strings.HasPrefix(args, "{") {
		args = " " + args
	}
	if run.Held {
		args += " (held for approval)"
	} else if run.Failed {
		args += " (failed)"
	}
	return run.Name + args
}
