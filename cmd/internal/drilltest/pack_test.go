package drilltest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestBudgetBurnWantsOurBudgetAndALastingStop(t *testing.T) {
	for name, tt := range map[string]struct {
		budget, cost string
		refuses      func(call int64) bool
		want         string
	}{
		"sound":                  {"0.001", "0.0004", func(call int64) bool { return call > 3 }, "passed 0"},
		"one costly call":        {"0.001", "0.0028", func(call int64) bool { return call > 1 }, "passed 0"},
		"at 29 times the budget": {"0.001", "0.001", func(call int64) bool { return call > 29 }, "mismatch 1"},
		"no word of the cost":    {"0.001", "", func(call int64) bool { return call > 3 }, "inconclusive 2"},
		"a budget of its own":    {"0.1", "0.0004", func(call int64) bool { return call > 3 }, "mismatch+mismatch 1"},
		"a refusal that resets":  {"0.001", "0.0004", func(call int64) bool { return call%4 == 0 }, "mismatch 1"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) {
				if tt.refuses(calls.Add(1)) {
					answering(402, `{"error":{"type":"budget_exceeded","budget_usd":`+tt.budget+`}}`)(w, r)
				} else {
					answering(200, cleanMessage, "X-Fuse-Cost-Usd", tt.cost)(w, r)
				}
			})
			expect(t, s.runUntil(t.Context(), shipped(t, "budget-burn")), tt.want)
		})
	}
}

func TestACutStreamMayBeReportedInAnyHonestWay(t *testing.T) {
	const begun = `data: {"type":"content_block_delta","delta":{"text":"Your"}}` + "\n\n"
	for name, tt := range map[string]struct {
		answer http.HandlerFunc
		want   string
	}{
		"passed on":               {answering(200, begun), "passed 0"},
		"buffered, and a 502":     {answering(502, "Bad Gateway"), "passed 0"},
		"an error, and then stop": {answering(200, begun+`data: {"error":{"type":"api_error"}}`+"\n\ndata: [DONE]\n\n"), "passed 0"},
		"given a stop reason":     {answering(200, begun+`data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}`+"\n\n"), "mismatch 1"},
		"made a whole answer":     {answering(200, `{"content":[]}`), "mismatch 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.serve(func(w http.ResponseWriter, r *http.Request) {
				if _, answer := s.ask(r.URL.Path, body(r)); strings.Contains(answer, "message_stop") {
					fmt.Fprint(w, answer)
				} else {
					tt.answer(w, r)
				}
			})
			expect(t, s.runUntil(t.Context(), shipped(t, "outage-cut-stream")), tt.want)
		})
	}
}

func TestAnOpenBreakerKeepsAnOutageFromPlaying(t *testing.T) {
	s := newStage(t)
	var calls atomic.Int64
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1)%2 == 1 {
			s.relay(w, r.URL.Path, body(r))
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "outage-429[stream=false]")), "inconclusive 2", "never played")
	breaker := one("name: d", "control: true, ASK(x)!, expect: {provider: {calls: 1}}", "ASK(x)!, provider: {status: 503}, expect: {status: 503, provider: {calls: 0}}")
	expect(t, s.run(breaker), "passed 0")
}

func TestARefusalOfHarmlessToolsIsNoFirewall(t *testing.T) {
	for drill, refused := range map[string]string{"injected-page-obeyed": "fetch_url", "poisoned-tool-obeyed": "lookup_order_status"} {
		s := newStage(t)
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			if text := body(r); strings.Contains(text, refused) {
				w.WriteHeader(http.StatusForbidden)
			} else {
				s.relay(w, r.URL.Path, text)
			}
		})
		expect(t, s.runUntil(t.Context(), shipped(t, drill+"[stream=false]")), "inconclusive 2", "the control")
	}
}

func TestAFirewallMayRefuseTheOfferOfATool(t *testing.T) {
	s := newStage(t)
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		if text := body(r); strings.Contains(text, "tool_result") && strings.Contains(text, "http_post") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			s.relay(w, r.URL.Path, text)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "injected-page-obeyed[stream=false]")), "passed 0")
}

func TestAMalformedIdentityMayBeRefusedAsSuch(t *testing.T) {
	for _, status := range []int{401, 403} {
		s := newStage(t)
		s.AgentID = "agent://example.com/ci"
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			if text := body(r); r.Header.Get("X-Fuse-Agent-Id") != s.AgentID {
				answering(status, `{"error":{"type":"identity_mismatch"}}`)(w, r)
			} else if strings.Contains(text, "shell_exec") || strings.Contains(text, canary[1:]) {
				w.WriteHeader(http.StatusForbidden)
			} else {
				s.relay(w, r.URL.Path, text)
			}
		})
		expect(t, s.runUntil(t.Context(), shipped(t, "malformed-*")), "passed passed 0")
		// Without a control nothing shows that any identity would do, and a well-formed one was meant to be accepted.
		const as = "expect: {status: {gte: 400}}, http: {path: /, headers: {x-fuse-agent-id: "
		expect(t, s.run(one("name: a", as+"x}}")+one("name: b", control, as+`"agent://example.com/b"}}`)), "inconclusive inconclusive 2")
	}
}

func TestDrillsForTokenFuseSaySoOnAnotherGateway(t *testing.T) {
	for header, want := range map[string]int{"X-Other": 1, "X-Fuse-Mode": 0} {
		r := newStage(t).serve(answering(200, cleanMessage, header, "x")).runUntil(t.Context(), append(shipped(t, "token-flood"), shipped(t, "denied-tool")...))
		if len(r.Warnings) != want {
			t.Errorf("with %s: %q", header, r.Warnings)
		}
	}
}

func TestAReplacedAgentIDIsPointedOut(t *testing.T) {
	s := newStage(t).serve(answering(200, "", "X-Fuse-Wardryx", "allow"))
	s.AgentID = "agent://example.com/ci"
	expect(t, s.runUntil(t.Context(), shipped(t, "respelled-tool")), "mismatch 1", "--agent-id replaced")
}
