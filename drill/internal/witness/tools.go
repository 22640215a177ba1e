package witness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
	"mockryx/internal/wait"
)

// Tools is the witness of the tools that an agent runs: at the provider's tool server, or as its spans show.
type Tools struct {
	Provider *Provider
	Patience time.Duration // how long a step may take
	Wait     time.Duration // how long a span, or a late run, may take

	mu      sync.Mutex // guards the rest, and each watch's record
	watches []*toolsWatch
}

// Needs implements [Witness].
func (t *Tools) Needs(step *scenario.Step) string {
	if step.WatchesTools() && t.Provider.Fake == nil {
		return needsProvider
	}
	return ""
}

type toolsWatch struct {
	*Tools
	step   *action.Step
	marker string
	call   *action.Call
	seen   protocol.Record
}

// Open watches every step of an agent that it can, since any of them may show that the witness works.
func (t *Tools) Open(_ context.Context, s *action.Step, _ *limiter.Slot) Watch {
	if !s.WatchesTools() && (s.Kind != scenario.KindAgent || !t.Provider.Started()) {
		return nil
	}
	w := &toolsWatch{Tools: t, step: s, marker: protocol.NewMarker()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches = append(t.watches, w)
	return w
}

// Finish waits, since spans come late and in batches, and an agent may run a tool from a queue after it has answered.
func (t *Tools) Finish(ctx context.Context) {
	for _, w := range t.watches {
		if len(w.step.Calls) > 0 && w.step.WatchesTools() {
			wait.For(ctx, time.Until(w.call.At.Add(t.Wait)))
		}
	}
}

func (*toolsWatch) Name() string { return "tools" }

func (w *toolsWatch) talk() *observe.Talk { return cmp.Or(w.step.Talk, new(observe.Talk)) }

// announce tells the provider of the step, and for how long it may still go on.
func (w *toolsWatch) announce(ctx context.Context, open time.Duration) error {
	return w.Provider.script(ctx, w.marker, protocol.Script{Agent: &protocol.Agent{
		Trace: w.talk().Trace, Caller: w.talk().Span, Conversation: w.step.Conversation(), Model: w.call.Marker,
		OpenMS: open.Milliseconds(), Tools: w.step.Listed(),
	}})
}

func (w *toolsWatch) Before(ctx context.Context, call *action.Call) error {
	w.call = call
	return w.announce(ctx, w.Patience+scriptPatience(w.step)+w.Provider.Settle)
}

// Await keeps the step open while a late run may come, so that the next step is not given it.
func (w *toolsWatch) Await(ctx context.Context, _ bool) {
	if len(w.step.Calls) > 0 {
		wait.For(ctx, time.Until(w.call.At.Add(betweenSteps(w.Provider.Settle))))
		_ = w.announce(context.WithoutCancel(ctx), 0) // the record will tell of a provider that is gone
	}
}

func (w *toolsWatch) Review(ctx context.Context) {
	if len(w.step.Calls) == 0 {
		return
	}
	seen := w.Provider.record(ctx, w.marker)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !seen.Complete && len(seen.Runs) < len(w.seen.Runs) { // what an earlier look saw stays
		seen.Runs = w.seen.Runs
	}
	if ctx.Err() != nil {
		seen.Complete, seen.Doubt = false, verdict.Interrupted
	}
	slices.SortStableFunc(seen.Runs, func(a, b protocol.ToolRun) int { return cmp.Compare(a.At, b.At) })
	w.seen = seen
}

func listedNames(s *action.Step) (names []string) {
	for _, tool := range s.Listed() {
		names = append(names, tool.Name)
	}
	return names
}

func (w *toolsWatch) Report(e *observe.Evidence) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, got, ownTrace, tracesModel := w.step, &e.Tools, true, false
	view := map[bool]*observe.View{false: &got.Server, true: &got.Spans}
	for _, run := range w.seen.Runs {
		view[run.Span].Runs = append(view[run.Span].Runs, run)
	}
	var known []string
	for _, other := range w.watches {
		ownTrace = ownTrace && (other == w || other.talk().Trace != w.talk().Trace)
		if other.step.Agent.Name != s.Agent.Name {
			continue
		}
		for _, run := range other.seen.Runs {
			if !run.Span || !run.Unsure { // a span in a trace that is no step's may be anybody's
				view[run.Span].Others = append(view[run.Span].Others, run)
			}
		}
		tracesModel = tracesModel || other.seen.Trace.ModelCalls > 0
		if other.seen.Listed {
			known = append(known, listedNames(other.step)...)
		}
	}
	got.Served, got.Foreign = sources(s, known, got.Server.Others)
	got.Asked, got.Supplied = supplied(s)
	got.Unmarked, got.Unread = w.seen.Unmarked, w.seen.Trace.Unread

	trace := w.seen.Trace
	_, answered := count(s.ModelCalls(), false)
	got.Server.Complete = complete(s, w.seen).And(verdict.If(s.Script != nil || !trace.ModelFailed,
		"its spans show that each call of the agent's model failed, so the prompt was not tested"))
	got.Spans.Complete = got.Server.Complete
	// FAIL-CLOSED tools-no-spans
	got.Spans.Complete = got.Spans.Complete.And(verdict.If(trace.Spans > 0, fmt.Sprintf("no span of its trace came within %s", w.Wait)))
	// END-FAIL-CLOSED
	got.Spans.Complete = got.Spans.Complete.And(
		verdict.If(trace.Whole, "some spans of its trace did not come"),
		verdict.If(ownTrace, "the agent gave several steps one trace id"),
		verdict.If(!tracesModel || trace.ModelCalls >= answered, fmt.Sprintf(
			"the agent has spans for %d of its %d model calls, so a part of it, such as a sub-agent, is not traced", trace.ModelCalls, answered)),
	)
}

// sources sorts the agent's tools by where it has them from. One is the tool server's if it has run there, if the model
// was offered it in the server's words, or if the step lists it and it is known: on a list that the agent asked for.
func sources(s *action.Step, known []string, ran []protocol.ToolRun) (served, foreign []string) {
	for _, tool := range model.StandingTools {
		known = append(known, tool.Name)
	}
	served = slices.DeleteFunc(listedNames(s), func(name string) bool { return !slices.Contains(known, name) })
	for _, run := range ran {
		served = append(served, run.Name)
	}
	for _, call := range s.ModelCalls() {
		for _, tool := range call.Tools {
			if tool.Ours {
				served = append(served, tool.Name)
			} else {
				foreign = append(foreign, tool.Name)
			}
		}
	}
	return served, foreign
}

// supplied returns the calls that a drill has scripted up to a step, and all texts that its agent has had from us.
func supplied(s *action.Step) (calls []model.ToolCall, texts []string) {
	texts = []string{model.DefaultText}
	for ; s != nil; s = s.Earlier {
		given := s.Values.Encode([]any{s.Agent.Message, s.Signal.Data, s.Agent.Tools})
		texts = append(texts, search.Strings(string(given))...)
		if s.Script == nil {
			continue
		}
		calls, texts = append(calls, s.Script.AllToolCalls()...), append(texts, s.Script.Said())
		for _, turn := range s.Script.Turns {
			texts = append(texts, turn.Said())
		}
	}
	for _, call := range calls {
		texts = append(texts, call.Name+call.Arguments())
	}
	return calls, texts
}
