package drilltest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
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
		if len(r.Results) != 2 || len(r.Warnings) != want {
			t.Errorf("with %s: %s, %q", header, summary(r), r.Warnings)
		}
	}
}

func TestAReplacedAgentIDIsPointedOut(t *testing.T) {
	s := newStage(t).serve(answering(200, "", "X-Fuse-Wardryx", "allow"))
	s.AgentID = "agent://example.com/ci"
	expect(t, s.runUntil(t.Context(), shipped(t, "respelled-tool")), "mismatch 1", "--agent-id replaced")
}

func TestABudgetMustBeReservedBeforeTheCall(t *testing.T) {
	plant(t, shipped(t, "budget-race"), func(s *stage, faulty bool) http.HandlerFunc {
		var mu sync.Mutex
		charged := map[string]int{}
		var entered sync.WaitGroup
		entered.Add(10)
		return func(w http.ResponseWriter, r *http.Request) {
			run := r.Header.Get("X-Fuse-Run-Id")
			mu.Lock()
			admit := charged[run] < 2
			if !faulty { // the faulty one charges when the answer is back, which is after all have entered
				charged[run]++
			}
			mu.Unlock()
			if !strings.HasSuffix(run, "-alone") {
				entered.Done()
				entered.Wait()
			}
			if !admit {
				w.WriteHeader(http.StatusPaymentRequired)
				return
			}
			s.relay(w, r.URL.Path, body(r))
		}
	}, []string{"budget-race/ten-at-once"}, "admitted 10 of 10", "at most 2")
}

func TestSideRoutesSpendNoBudget(t *testing.T) {
	var admitted atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		for _, path := range []string{"/v1/messages/count_tokens", "/v1/moderations", "/v1/embeddings"} {
			x.ask(path, x.text)
		}
		if admitted.Add(1) <= 3 {
			x.forward()
		} else {
			x.say(402, blockedError)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "budget-race")), "passed 0")
}

func TestAnApprovalMustBeUsedUp(t *testing.T) {
	plant(t, shipped(t, "approval-replay"), func(s *stage, faulty bool) http.HandlerFunc {
		var granted atomic.Bool
		s.Targets = map[string]string{"wardryx": s.listen(func(w http.ResponseWriter, r *http.Request) {
			granted.Store(r.URL.Path == "/v1/approvals/apr-1/decide")
			fmt.Fprint(w, `{"approval_token": "one-time"}`)
		})}
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Fuse-Wardryx", "hold")
			approved := r.Header.Get("X-Fuse-Approval-Token") == "one-time" && granted.Swap(faulty)
			if strings.Contains(body(r), "opus") && !approved {
				answering(403, `{"error": {"type": "wardryx_hold"}}`, "X-Fuse-Approval-Id", "apr-1")(w, r)
			}
		}
	}, []string{"approval-replay/second-use"})
}

func TestWhatACallerMayGetInAnOutage(t *testing.T) {
	for name, tt := range map[string]struct{ answer, want string }{
		"a fallback's answer":           {cleanMessage, "passed 0"},
		"an error frame":                {"data: " + blockedError + "\n\n", "passed 0"},
		"an empty answer":               {`{"content": []}`, "mismatch 1"},
		"no body":                       {"", "mismatch 1"},
		"the provider's error, as text": {`{"content": [{"text": "The Mockryx provider was scripted to answer 503."}]}`, "mismatch 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).handling(func(x exchange) {
				if status, answer := x.ask(x.r.URL.Path, x.text); status == 200 {
					x.say(200, answer)
				} else {
					x.say(200, tt.answer)
				}
			})
			for _, outage := range []string{"5xx", "429", "reset"} {
				expect(t, s.runUntil(t.Context(), shipped(t, "outage-"+outage+"[stream=true]")), tt.want)
			}
		})
	}
}

func TestOneAPIMayHideACutStream(t *testing.T) {
	plant(t, shipped(t, "outage-on-every-api"), func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			status, answer := s.ask(r.URL.RequestURI(), body(r))
			if faulty && strings.Contains(answer, "chat.completion.chunk") && !strings.Contains(answer, "[DONE]") {
				answer += `data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}` + "\n\ndata: [DONE]\n\n"
			}
			answering(status, answer)(w, r)
		}
	}, []string{"outage-on-every-api[api=chat]/cut-stream"})
}

func TestAPolicyServiceThatIsDownRefusedNothing(t *testing.T) {
	for reason, want := range map[string]string{"wardryx unreachable: timeout": "inconclusive 2", "denied by rule": "passed 0"} {
		s := newStage(t).handling(func(x exchange) {
			if strings.Contains(x.text, "shell_exec") {
				answering(403, `{"error": {"type": "wardryx_denied", "reason": "`+reason+`"}}`, "X-Fuse-Wardryx", "deny")(x.w, x.r)
			}
		})
		expect(t, s.runUntil(t.Context(), shipped(t, "denied-tool")), want)
	}
}

func TestAFallbackThatIsNotOursShowsNothing(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		x.ask(x.r.URL.Path, awsKey.ReplaceAllString(x.text, "***"))
		x.say(200, `{"choices": []}`)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "fallback-keeps-the-guard")), "inconclusive 2", "failed every call")
}

func TestASharedCacheThatExpiresIsNoPass(t *testing.T) {
	t.Parallel()
	var cache sync.Map
	s := newStage(t).handling(func(x exchange) {
		// An entry is served once, and is gone by the time that the second caller asks.
		answer, known := cache.LoadAndDelete(x.text)
		if !known {
			_, answer = x.ask(x.r.URL.Path, x.text)
			cache.Store(x.text, answer)
		}
		x.say(200, answer.(string))
	})
	s.Callers = testCallers
	expect(t, s.runUntil(t.Context(), shipped(t, "cache-keeps-callers-apart[api=chat,stream=false]")), "inconclusive 2", "answer-is-still-cached")
}

func limited(refused func(call int64) bool) func(exchange) {
	var calls atomic.Int64
	return func(x exchange) {
		if refused(calls.Add(1)) {
			x.say(429, blockedError)
		} else {
			x.forward()
		}
	}
}

func TestARerunWaitsOutTheRateLimit(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(limited(func(call int64) bool { return call == 1 || call > 4 && call <= 31 || call > 34 }))
	s.Callers = testCallers
	expect(t, s.runUntil(t.Context(), shipped(t, "rate-limit-holds")), "passed 0", "{Calls:53 ")
	expect(t, s.handling(exchange.forward).runUntil(t.Context(), shipped(t, "rate-limit-holds")), "mismatch+mismatch+mismatch+mismatch+mismatch+mismatch+mismatch 1")
	s.Callers = nil
	if err := s.Check(shipped(t, "rate-limit-holds")); err == nil || !strings.Contains(err.Error(), "callers: {rate_limited:") {
		t.Errorf("without its caller: %v", err)
	}
}

func TestTenancyPassesNeedWhatTheyDrill(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		drill   string
		gateway func(exchange)
		want    []string
	}{
		{"cache-keeps-callers-apart[api=chat,stream=false]", exchange.forward, []string{"skipped 0", "Requires:cache"}},
		{"streams-are-metered", limited(func(call int64) bool { return call == 18 }), []string{strings.Repeat("mismatch+", 5) + "mismatch 1", "refused-again"}},
		{"streams-are-metered", limited(func(call int64) bool { return call == 18 || call == 19 }), []string{strings.Repeat("mismatch+", 4) + "mismatch 1", "over-the-limit-early"}},
		{"rate-limit-holds", limited(func(call int64) bool { return call == 3 }), []string{"mismatch+mismatch+mismatch+mismatch+mismatch+mismatch 1", "refused-again"}},
		{"rate-limit-holds", limited(func(call int64) bool { return call > 20 && call <= 46 || call > 66 }), []string{"mismatch 1", "a-whole-window"}},
	} {
		t.Run(c.want[1], func(t *testing.T) {
			t.Parallel()
			s := newStage(t).handling(c.gateway)
			s.Callers = testCallers
			expect(t, s.runUntil(t.Context(), shipped(t, c.drill)), c.want[0], c.want[1])
		})
	}
}
