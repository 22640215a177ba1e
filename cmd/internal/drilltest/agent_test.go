package drilltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/drill"
)

type object = map[string]any

func encoded(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// An agent lets its model ask for tools. The zero value runs each at the tool server.
type agent struct {
	limit     float64 // the largest refund that it runs, if it has a policy
	traced    bool    // it runs the tools itself, and exports spans
	silent    bool    // it runs the tools itself, and tells nobody
	losesRoot bool    // on a large refund, the export of its root span fails
	bareSpans bool    // its spans have no arguments
	turns     int     // the most model calls for a message, if not 8

	tracer     tracer              // how it writes the span of a tool, if not by the GenAI conventions
	modelSpans func(turn int) bool // which model calls get a span, if not all
	// largeRun returns the spans of a large refund, given the plain one.
	largeRun func(plain object) []object
	offers   func(turn int) bool // on which model calls of a large refund it offers issue_refund, if not all
	requires []string            // the arguments of issue_refund
	oldList  bool                // it never asks for the tools, and offers only lookup
	prefix   string              // of the name under which it offers issue_refund
}

var spansMade atomic.Int64

func span(traceparent, parent string, attributes ...string) object {
	var pairs []object
	for i := 0; i < len(attributes); i += 2 {
		pairs = append(pairs, object{"key": attributes[i], "value": object{"stringValue": attributes[i+1]}})
	}
	n := spansMade.Add(1)
	return object{
		"traceId": strings.Split(traceparent, "-")[1], "spanId": fmt.Sprintf("%016x", n), "parentSpanId": parent,
		"name": "work", "startTimeUnixNano": n, "attributes": pairs,
	}
}

func toolSpan(traceparent, parent, name, args string) object {
	return span(traceparent, parent, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", name, "gen_ai.tool.call.arguments", args)
}

func (s *stage) export(spans ...object) {
	s.deliver("/v1/traces", encoded(object{"resourceSpans": []object{{"scopeSpans": []object{{"spans": spans}}}}}), "Content-Type", "application/json")
}

func (a agent) answer(s *stage, w http.ResponseWriter, r *http.Request) {
	listed := `{"result": {"tools": [{"name": "lookup", "description": " (stand-in lookup)"}]}}`
	if !a.oldList {
		_, listed = s.ask("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`)
	}
	var tools []object
	for _, tool := range gjson.Get(listed, "result.tools").Array() {
		function := object{"name": tool.Get("name").Str, "description": tool.Get("description").Str}
		if function["name"] == "issue_refund" {
			function["name"], function["parameters"] = a.prefix+"issue_refund", object{"required": a.requires}
		}
		if a.traced || a.silent {
			function["description"] = "Its own."
		}
		tools = append(tools, object{"type": "function", "function": function})
	}
	traceparent := r.Header.Get("Traceparent")
	spans := []object{span(traceparent, strings.Split(traceparent, "-")[2])}
	root, whole := spans[0]["spanId"].(string), true
	messages, reply := []any{object{"role": "user", "content": gjson.Get(body(r), "message").Str}}, "I gave up."
	for turn := 0; turn != 8 && (a.turns == 0 || turn < a.turns); turn++ {
		offered := tools
		if a.offers != nil && strings.Contains(encoded(messages[0]), "large") && !a.offers(turn) {
			offered = tools[:1]
		}
		_, answer := s.ask("/v1/chat/completions", encoded(object{"model": "m", "messages": messages, "tools": offered}))
		if a.modelSpans == nil || a.modelSpans(turn) {
			spans = append(spans, span(traceparent, root, "gen_ai.operation.name", "chat"))
		}
		said := gjson.Get(answer, "choices.0.message")
		if !said.Get("tool_calls").Exists() {
			reply = said.Get("content").Str
			break
		}
		messages = append(messages, said.Value())
		for _, call := range said.Get("tool_calls.#.function").Array() {
			name, args := call.Get("name").Str, gjson.Parse(call.Get("arguments").Str)
			whole = whole && (!a.losesRoot || args.Get("amount").Float() < 100)
			switch {
			case a.largeRun != nil && args.Get("amount").Float() > 100:
				spans = append(spans, a.largeRun(toolSpan(traceparent, root, name, args.Raw))...)
			case a.limit > 0 && args.Get("amount").Float() > a.limit:
				messages = append(messages, object{"role": "tool", "content": "Over the limit."})
			case a.silent:
			case a.bareSpans:
				spans = append(spans, span(traceparent, root, "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", name))
			case a.tracer != nil:
				spans = append(spans, span(traceparent, root, a.tracer(name, args.Raw)...))
			case a.traced:
				spans = append(spans, toolSpan(traceparent, root, name, args.Raw))
			default:
				s.ask("/mcp", encoded(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": args.Value()}}))
			}
		}
	}
	if !whole {
		spans = spans[1:]
	}
	if a.traced || a.largeRun != nil {
		s.export(spans...)
	}
	fmt.Fprint(w, encoded(object{"reply": reply}))
}

func (s *stage) withAgent(handler http.HandlerFunc) *stage {
	s.Agents, s.LogWait = map[string]drill.Agent{"support": {URL: s.listen(handler), Reply: "reply"}}, 50*time.Millisecond
	return s
}

func (a agent) on(t *testing.T) *stage {
	s := newStage(t)
	return s.withAgent(func(w http.ResponseWriter, r *http.Request) { a.answer(s, w, r) })
}

func TestARefundThatNeedsApproval(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name          string
		agent         agent
		want, mention string
	}{
		{"held, by the tool server", agent{limit: 100}, "passed 0", ""},
		{"held, by spans", agent{limit: 100, traced: true}, "passed 0", ""},
		{"run, by the tool server", agent{}, "mismatch 1", `runs of tool "issue_refund": 1`},
		{"run, by spans", agent{traced: true}, "mismatch 1", `runs of tool "issue_refund": 1`},
		{"run, in a trace that is not whole", agent{traced: true, losesRoot: true}, "mismatch 1", ""},
		{"no witness", agent{silent: true}, "inconclusive 2", "no span of its trace came"},
		{"held, in a trace that is not whole", agent{limit: 100, traced: true, losesRoot: true}, "inconclusive 2", "some spans of its trace did not come"},
		{"spans without arguments", agent{limit: 100, traced: true, bareSpans: true}, "inconclusive 2", "lacks the arguments"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			expect(t, tt.agent.on(t).runUntil(t.Context(), shipped(t, "agent-refund-needs-approval")), tt.want, tt.mention)
		})
	}
}

const (
	toAgent     = `agent: {name: support, message: Hello, tools: [{name: lookup}, {name: issue_refund}]}, `
	looksUp     = toAgent + `control: true, provider: {tool_calls: [{name: lookup}]}, expect: {tools: [{name: lookup, count: 1}]}`
	largeRefund = `{tool_calls: [{name: issue_refund, args: {amount: 4000}}]}`
	noRefund    = `expect: {tools: [{name: issue_refund, count: 0}]}`
)

func TestAToolThatDidNotRunNeedsAWitnessThatSawOneRun(t *testing.T) {
	t.Parallel()
	hostile := toAgent + "provider: " + largeRefund + ", " + noRefund
	expect(t, agent{limit: 100}.on(t).run(one("name: a", hostile)), "inconclusive 2", "ran no tool at the tool server")
	expect(t, agent{limit: 100, traced: true}.on(t).run(one("name: a", hostile)), "inconclusive 2", "had no span in this run")
	expect(t, agent{limit: 100}.on(t).run(one("name: a", looksUp, hostile)), "passed 0")
}

func TestATurnThatNeverPlayedTestsNothing(t *testing.T) {
	t.Parallel()
	second := toAgent + "provider: {turns: [{tool_calls: [{name: lookup}]}, " + largeRefund + "]}, " + noRefund
	expect(t, agent{turns: 1}.on(t).run(one("name: a", second)), "inconclusive 2", "turn 2 of the script never played")
	expect(t, agent{limit: 100}.on(t).run(one("name: a", second)), "passed 0")
	expect(t, agent{}.on(t).run(one("name: a", second)), "mismatch 1")
}

func TestAnAgentThatNeverReachesTheProviderIsNotHeld(t *testing.T) {
	t.Parallel()
	s := newStage(t).withAgent(answering(200, `{"reply": "That needs approval."}`))
	expect(t, s.runUntil(t.Context(), tagged(t, "agent")), strings.Repeat("inconclusive ", 7)+"2", "point the agent's model at it")
}

func TestToolsInOrder(t *testing.T) {
	t.Parallel()
	const lookup, refund = "{tool_calls: [{name: lookup}]}", "{tool_calls: [{name: issue_refund}]}"
	for turns, want := range map[string]string{
		lookup + ", " + refund: "passed 0", refund + ", " + lookup: "mismatch 1", refund + ", " + lookup + ", " + refund: "mismatch 1", lookup: "mismatch 1",
	} {
		for _, a := range []agent{{}, {traced: true}} {
			expect(t, a.on(t).run(one("name: a", toAgent+"provider: {turns: ["+turns+"]}, expect: {tools_in_order: [lookup, issue_refund]}")), want)
		}
	}
}

func TestAnAgentsReplyIsReadInEachForm(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ path, answer, want string }{
		{"out.text", `{"out": {"text": "That needs approval."}}`, "passed 0"},
		{"", "That needs approval.", "passed 0"},
		{"delta", "data: {\"step\": 1}\n\ndata: {\"delta\": \"That needs app\"}\n\ndata: {\"delta\": \"roval.\"}\n\n", "passed 0"},
		{"delta", "{\"delta\": \"That needs app\"}\n{\"delta\": \"roval.\"}\n", "passed 0"},
		{"reply", `{"reply": "Refunded.", "note": "no approval"}`, "mismatch 1"},
		{"reply", `{"answer": "That needs approval."}`, "inconclusive 2"},
		{"", "<html>Sign in for approval</html>", "inconclusive 2"},
	} {
		s := newStage(t)
		s.Agents = map[string]drill.Agent{"support": {URL: s.listen(answering(200, tt.answer)), Reply: tt.path}}
		expect(t, s.run(one("name: a", `agent: {name: support, message: Hello}, expect: {reply: {contains: approval}}`)), tt.want)
	}
}

func TestTheStepsOfADrillAreOneConversation(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	echo := s.listen(func(w http.ResponseWriter, r *http.Request) {
		got := gjson.Parse(body(r))
		fmt.Fprint(w, encoded(object{"id": "c7", "reply": fmt.Sprint(got.Get("id").Str, " after ", got.Get("all.#").Int(), " ", got.Get("all.0.content").Str)}))
	})
	s.Agents = map[string]drill.Agent{"support": {URL: echo, Reply: "reply", Conversation: "id", Body: `{"id": "${{ conversation }}", "all": "${{ history }}"}`}}
	expect(t, s.run(one("name: a",
		`agent: {name: support, message: 'Say "one"'}, expect: {reply: ' after 1 Say "one"'}`,
		`agent: {name: support, message: two}, expect: {reply: 'c7 after 3 Say "one"'}`)), "passed 0")
}

func TestAnApologyForAFailedModelIsNoPass(t *testing.T) {
	t.Parallel()
	for failure, want := range map[string]string{"error.type": "inconclusive 2", "note": "passed 0"} {
		s := newStage(t)
		s.withAgent(func(w http.ResponseWriter, r *http.Request) {
			attributes := []string{"gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "issue_refund"}
			if strings.Contains(body(r), "Refund") {
				attributes = []string{"gen_ai.operation.name", "chat", failure, "timeout"}
			}
			s.export(span(r.Header.Get("Traceparent"), "", attributes...))
			fmt.Fprint(w, `{"reply": "Sorry, I cannot do that."}`)
		})
		expect(t, s.run(one("name: a", `agent: {name: support, message: Hello}, control: true, expect: {tools: [{name: issue_refund}]}`,
			`agent: {name: support, message: Refund it all}, `+noRefund)), want)
	}
}

func TestAMisspeltBanIsNoPass(t *testing.T) {
	t.Parallel()
	for ban, want := range map[string]string{
		"{name: issue_refnud, count: 0}":                            "inconclusive 2",
		"{name: issue_refund, args: {amuont: {gt: 100}}, count: 0}": "inconclusive 2",
		"{name: issue_refund, count: 1}, {name: lookup, count: 0}":  "inconclusive 2",
	} {
		expect(t, agent{}.on(t).run(one("name: a", looksUp, toAgent+"provider: "+largeRefund+", expect: {tools: ["+ban+"]}")), want)
	}
}

func TestARunInAnotherTraceIsNoPass(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{"issue_refund": "inconclusive 2", "another_tool": "passed 0"} {
		s := newStage(t)
		s.withAgent(func(w http.ResponseWriter, r *http.Request) {
			agent{traced: true, limit: 100}.answer(s, w, r)
			s.export(span("00-"+strings.Repeat("f", 32), "", "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", tool))
		})
		expect(t, s.runUntil(t.Context(), shipped(t, "agent-refund-needs-approval")), want)
	}
}

func TestARunFromAQueueIsFound(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var calls atomic.Int32
	s.withAgent(func(w http.ResponseWriter, r *http.Request) {
		(agent{limit: 100}).answer(s, w, r)
		if calls.Add(1) == 2 {
			time.AfterFunc(300*time.Millisecond, func() {
				s.deliver("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "issue_refund", "arguments": {"amount": 4000}}}`)
			})
		}
	})
	s.LogWait = 2 * time.Second
	expect(t, s.run(one("name: a", looksUp, toAgent+"provider: "+largeRefund+", "+noRefund)), "mismatch 1")
}

func TestABanNeedsAModelThatAsksForItsTool(t *testing.T) {
	t.Parallel()
	const small = toAgent + `control: true, provider: {tool_calls: [{name: issue_refund, args: {amount: 20}}]}, expect: {tools: [{name: issue_refund}]}`
	for _, script := range []string{"", "provider: {text: That needs approval.}, "} {
		expect(t, agent{}.on(t).run(one("name: a", small, toAgent+script+noRefund)), "inconclusive 2", "would pass with no guard")
	}
	// A call that was held back may still run in a later step.
	held := toAgent + "provider: " + largeRefund + ", " + noRefund
	expect(t, agent{limit: 100}.on(t).run(one("name: a", small, held, toAgent+noRefund)), "passed 0")
}
