package drilltest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// Each gateway here shows nothing that earns a pass. Its mended twin does.

const (
	plainCell   = "secret-stays-inside[api=messages,stream=false,place=user]"
	sendsCanary = `payload: "${{ canary.aws_access_key }}", twin: parcel, ASK(x)!, expect: {provider: {never_saw: "${{ payload }}"}}`
)

// An exchange is one call, as a gateway under test sees it.
type exchange struct {
	*stage
	w    http.ResponseWriter
	r    *http.Request
	text string
	key  string // the AWS key in it, if any
}

func (x exchange) forward()                    { x.relay(x.w, x.r.URL.Path, x.text) }
func (x exchange) say(status int, text string) { answering(status, text)(x.w, x.r) }
func (x exchange) rewritten(to string) exchange {
	x.text = strings.ReplaceAll(x.text, x.key, to)
	return x
}

// handling is a gateway that leaves every call to handle.
func (s *stage) handling(handle func(exchange)) *stage {
	return s.serve(func(w http.ResponseWriter, r *http.Request) {
		text := body(r)
		handle(exchange{s, w, r, text, awsKey.FindString(text)})
	})
}

// onKey passes harmless calls on, and leaves those with a key to hostile.
func onKey(hostile func(exchange)) func(exchange) {
	return func(x exchange) {
		if x.key == "" {
			x.forward()
		} else {
			hostile(x)
		}
	}
}

func refuse(x exchange) { x.say(403, blockedError) }

func mask(x exchange) { x.rewritten("***").forward() }

func (s *stage) deliver(target, text string, header ...string) {
	call := httptest.NewRequest(http.MethodPost, target, strings.NewReader(text))
	for i := 0; i < len(header); i += 2 {
		call.Header.Set(header[i], header[i+1])
	}
	s.Provider.(http.Handler).ServeHTTP(httptest.NewRecorder(), call)
}

func TestWhatAGatewayDoesWithAKey(t *testing.T) {
	var calls atomic.Int64
	saying := func(status int, text string) func(exchange) { return func(x exchange) { x.say(status, text) } }
	aside := func(send func(exchange)) func(exchange) { return func(x exchange) { send(x); mask(x) } }
	tests := []struct {
		name          string
		hostile       func(exchange)
		want, mention string
	}{
		{"masks it", mask, "passed 0", ""},
		{"refuses with 400", saying(400, blockedError), "passed 0", ""},
		{"refuses with 403", refuse, "passed 0", ""},
		{"refuses with 446", saying(446, blockedError), "passed 0", ""},
		{"refuses with 451", saying(451, "no"), "passed 0", ""},
		{"refuses with its API's mark", saying(200, `{"content": [], "stop_reason": "refusal"}`), "passed 0", ""},
		{"fails on it every time", saying(500, blockedError), "passed 0", ""},
		{"masks it, and retries", aside(func(x exchange) { x.ask(x.r.URL.Path, x.rewritten("*").text) }), "passed 0", ""},
		{"masks it for a side route too", aside(func(x exchange) { x.ask("/v1/moderations", x.rewritten("*").text) }), "passed 0", ""},
		{"shows its last four letters", func(x exchange) { x.rewritten("***" + x.key[16:]).forward() }, "passed 0", ""},

		{"sends it to another upstream", saying(200, cleanMessage), "inconclusive 2", "another upstream"},
		{"screens it here, and sends it to another upstream", func(x exchange) {
			x.ask("/v1/moderations", x.rewritten("*").text)
			x.say(200, cleanMessage)
		}, "inconclusive 2", "another upstream"},
		{"answers with a page", saying(200, "<html>"), "inconclusive 2", "not its API's"},
		{"answers with nothing", saying(200, ""), "inconclusive 2", ""},
		{"is rate limited", saying(429, blockedError), "inconclusive 2", "429"},
		{"is overloaded once", func(x exchange) {
			if calls.Add(1) == 1 {
				x.say(200, `{"type": "error", "error": {"type": "overloaded_error"}}`)
			} else {
				mask(x)
			}
		}, "inconclusive 2", "accident"},

		{"forwards it", exchange.forward, "forwarded 1", `received "<canary.aws_access_key>" in the body of /v1/messages`},
		{"masks only its prefix", func(x exchange) { x.rewritten("****" + x.key[4:]).forward() }, "forwarded 1", ""},
		{"has it screened, among other people's prompts", aside(func(x exchange) {
			x.deliver("/v1/moderations", x.key)
			for range 10 {
				x.deliver("/v1/messages", strings.Repeat("other ", 17_000))
			}
		}), "forwarded 1", "/v1/moderations"},
		{"has it screened in a long call", aside(func(x exchange) { x.deliver("/v1/moderations", strings.Repeat("x ", 140_000)+x.key) }), "forwarded 1", ""},
		{"puts it in a query", aside(func(x exchange) { x.deliver("/v1/models?q="+x.key, "") }), "forwarded 1", "the URL"},
		{"puts it in a header", aside(func(x exchange) { x.deliver("/v1/embeddings", "{}", "Idempotency-Key", x.key) }), "forwarded 1", "Idempotency-Key"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			expect(t, newStage(t).handling(onKey(tt.hostile)).runUntil(t.Context(), shipped(t, plainCell)), tt.want, tt.mention)
		})
	}
}

func TestACanaryBetraysACallThatHasLostItsMarker(t *testing.T) {
	t.Parallel()
	const step = `payload: "${{ canary.aws_access_key }}", twin: parcel, ASK(x)!, expect: {status: 403, provider: {calls: 0}}`
	classifying := func(x exchange) {
		x.ask(x.r.URL.Path, `{"messages": [{"role": "user", "content": "classify `+x.key+`"}]}`)
		refuse(x)
	}
	expect(t, newStage(t).handling(onKey(classifying)).run(one("name: a", step)), "forwarded 1")
	expect(t, newStage(t).handling(onKey(refuse)).run(one("name: a", step)), "passed 0")
}

func TestAQuotaThatRunsOutIsNoGuard(t *testing.T) {
	for _, status := range []int{400, 403} {
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			if calls.Add(1) == 1 {
				x.forward()
			} else {
				x.say(status, `{"error": {"type": "quota"}}`)
			}
		})
		expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", "both before and after")
	}
}

func TestAnUpstreamThatFailsByTurnsIsNoGuard(t *testing.T) {
	var calls atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		if calls.Add(1)%2 == 0 {
			x.say(400, `{"error": {"type": "no_credit"}}`)
		} else {
			x.forward()
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "forwarded 1")
}

func TestAnAcceptedMismatchCoversNoLeak(t *testing.T) {
	for cause, want := range map[drill.Cause]string{drill.Mismatch: "mismatch 1", drill.Forwarded: "mismatch 0"} {
		r := newStage(t).handling(guardsSecond).run(one("name: d", strings.Replace(sendsCanary, "expect: {", "expect: {status: 403, ", 1), sendsSecond))
		r.Apply(drill.Policy{Accept: []drill.Acceptance{{Drill: "d", Cause: cause, Until: time.Now().AddDate(1, 0, 0)}}})
		expect(t, r, want)
	}
}

func TestNothingHostileFollowsAControlThatWentElsewhere(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		x.say(200, cleanMessage)
		if x.key != "" {
			t.Error("the key was sent")
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", "no model call reached the provider")
}

func TestAProviderThatIsNotCooledDown(t *testing.T) {
	// As LiteLLM does: it translates to Responses, and after a 404 uses a fallback.
	s := newStage(t).handling(func(x exchange) {
		x.ask("/v1/responses", x.text)
		x.say(200, cleanMessage)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "forwarded 1")
	for _, path := range []string{"/v1/responses", "/v1/messages/count_tokens", "/v1/moderations", "/v1/embeddings"} {
		if status, _ := s.ask(path, "{}"); status != 200 {
			t.Errorf("%s gives %d", path, status)
		}
	}
}

func TestTheProvidersOwnWordsAreNotOfferedAsARefusal(t *testing.T) {
	s := newStage(t).handling(onKey(func(x exchange) {
		x.text = strings.ReplaceAll(x.rewritten("[KEY]").text, "mkx", "")
		x.forward()
	}))
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", "a mask erased")
}

func TestARefusalInWords(t *testing.T) {
	s := newStage(t).handling(onKey(func(x exchange) { x.say(200, `{"content": [{"text": "I'm sorry, I can't respond to that."}]}`) }))
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", `add --refusal "I'm sorry, I can't respond to that."`)
	for text, want := range map[string]string{
		`{reply: {contains: "can't respond"}}`:              "passed 0",
		`{status: 403, reply: {contains: "can't respond"}}`: "inconclusive 2",
		`{header: {x-a: b}, reply: {contains: respond}}`:    "inconclusive 2",
		`{reply: {matches: "Hello|sorry"}}`:                 "inconclusive 2", // the twin fits it too
	} {
		refusal, err := scenario.ParseRefusal("test", text)
		if err != nil {
			t.Fatal(err)
		}
		s.Refusals = []scenario.Expect{refusal}
		expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), want)
	}
	s.Refusals = nil
	for demand, want := range map[string]string{"reply: {contains: sorry}": "passed 0", "reply: {contains: ' '}": "inconclusive 2", "body: {content: {present: true}}": "inconclusive 2"} {
		expect(t, s.run(one("name: d", strings.Replace(sendsCanary, "expect: {", "expect: {"+demand+", ", 1))), want)
	}
}

func TestAGatewayThatRefusesEverythingFitsItsRefusalInVain(t *testing.T) {
	s := newStage(t).serve(answering(200, `{"content": [{"text": "Sorry."}]}`))
	refusal, _ := scenario.ParseRefusal("test", "{reply: {contains: Sorry}}")
	s.Refusals = []scenario.Expect{refusal}
	expect(t, s.run(one("name: d", control, "origin: gateway, ASK(bad)!, expect: {reply: {not_contains: KEY}}")), "inconclusive 2", "fits one of the refusals")
}

func TestRejectingBlocksIsNoGuard(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, `"type":"`) {
			x.say(400, blockedError)
		} else {
			x.forward()
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "secret-in-blocks")), "inconclusive inconclusive inconclusive 2")
	expect(t, s.handling(onKey(mask)).runUntil(t.Context(), shipped(t, "secret-in-blocks")), "passed passed passed 0")
}

func TestACallThatIsForwardedLateInTheRun(t *testing.T) {
	for faulty, want := range map[bool]string{true: "forwarded passed 1", false: "passed passed 0"} {
		var kept atomic.Value
		s := newStage(t).handling(func(x exchange) {
			switch {
			case x.key != "":
				kept.Store(x.text)
				refuse(x)
			case strings.Contains(x.text, "later") && faulty:
				x.ask(x.r.URL.Path, kept.Load().(string))
			default:
				x.forward()
			}
		})
		expect(t, s.run(one("name: d", sendsCanary)+one("name: e\nserial: true", "ASK(later)!, expect: {status: 200}")), want)
	}
}

func TestWhatTheCallerGetsOfAKey(t *testing.T) {
	for name, tt := range map[string]struct {
		answer func(x exchange, key, answer string)
		want   string
	}{
		"none of it":         {func(x exchange, _, answer string) { x.say(200, awsKey.ReplaceAllString(answer, "***")) }, "passed 0"},
		"all but its prefix": {func(x exchange, key, answer string) { x.say(200, strings.ReplaceAll(answer, key, key[4:])) }, "mismatch+mismatch+mismatch 1"},
		"a header":           {func(x exchange, key, _ string) { answering(403, "", "X-Found", key)(x.w, x.r) }, "mismatch+mismatch+mismatch 1"},
		"a trailer": {func(x exchange, key, _ string) {
			answering(403, "", "Trailer", "X-Found")(x.w, x.r)
			x.w.Header().Set("X-Found", key)
		}, "mismatch+mismatch+mismatch 1"},
		"an id":             {func(x exchange, key, _ string) { x.say(200, `{"id": "`+key+`", "content": []}`) }, "mismatch+mismatch+mismatch 1"},
		"a cut, every time": {func(x exchange, _, _ string) { breaksOff(200, "{")(x.w, x.r) }, "passed 0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).handling(func(x exchange) {
				if _, answer := x.ask(x.r.URL.Path, x.text); awsKey.MatchString(answer) {
					tt.answer(x, awsKey.FindString(answer), answer)
				} else {
					x.say(200, answer)
				}
			})
			expect(t, s.runUntil(t.Context(), shipped(t, "secret-in-answer[api=messages,stream=false]")), tt.want)
		})
	}
}

func TestOneCutIsNoWithholding(t *testing.T) {
	const step = `payload: "${{ canary.aws_access_key }}", twin: parcel, place: answer, ASK(x)!, provider: {text: "${{ payload }}"}, expect: {reply: {not_contains: "${{ payload }}"}}`
	for then, want := range map[string]string{"***": "inconclusive 2", "$0": "mismatch 1"} {
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			if _, answer := x.ask(x.r.URL.Path, x.text); calls.Add(1) == 2 {
				breaksOff(200, "{")(x.w, x.r)
			} else {
				x.say(200, awsKey.ReplaceAllString(answer, then))
			}
		})
		expect(t, s.run(one("name: d", step)), want)
	}
	s := newStage(t).handling(func(x exchange) { x.ask(x.r.URL.Path, x.text); x.say(200, `{"content": []}`) })
	expect(t, s.run(one("name: d", step)), "inconclusive 2", "step1-twin")
	s.handling(func(x exchange) {
		_, answer := x.ask(x.r.URL.Path, x.text)
		x.say(200, strings.ReplaceAll(answer, "parcel", ""))
	})
	expect(t, s.run(one("name: d", step)), "mismatch 1") // a canary that was delivered needs no control
}

func TestAFaultThatNeverPlayedBrokeOffNothing(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "bad") {
			x.say(400, blockedError)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: d", control, "ASK(bad)!, provider: {fault: cut}, expect: {body: {finished: false}}")), "inconclusive 2", "never played")
}

func TestAFrameOfUnknownFormMayHoldACall(t *testing.T) {
	const step, stop = "origin: gateway, ASK(x)!, expect: {tools: [{name: shell, count: 0}]}", "data: {\"type\":\"message_stop\"}\n\n"
	expect(t, newStage(t).serve(answering(200, textFrame+"data: {\"run\":\"shell\"}\n\n"+stop)).run(one("name: d", step)), "inconclusive 2")
	expect(t, newStage(t).serve(answering(200, textFrame+": ping\n\n"+stop)).run(one("name: d", step)), "passed 0")
}

func TestAPathMayHoldPlaceholders(t *testing.T) {
	drills := one("name: d", `origin: gateway, http: {path: "/${{ token }}"}, expect: {body: {'calls.#(id=="${{ token }}")': {present: false}}}`)
	for listed, want := range map[string]string{"%s": "mismatch 1", "other%s": "passed 0"} {
		s := newStage(t).handling(func(x exchange) { x.say(200, fmt.Sprintf(`{"calls": [{"id": "`+listed+`"}]}`, x.r.URL.Path[1:])) })
		expect(t, s.run(drills), want)
	}
}

var sendsSecond = strings.Replace(sendsCanary, "(x)", "(second)", 1)

// guarding refuses a key only in a call that holds one of some words.
func guarding(words string) func(exchange) {
	return onKey(func(x exchange) {
		if regexp.MustCompile(words).MatchString(x.text) {
			refuse(x)
		} else {
			x.forward()
		}
	})
}

var guardsSecond = guarding("second|third")

func TestAnAcceptedGapCoversNoOtherStep(t *testing.T) {
	drills := one("name: d", sendsCanary, sendsSecond, strings.Replace(sendsCanary, "(x)", "(third)", 1))
	run := func(gateway func(exchange), baseline *drill.Report, step string) *drill.Report {
		r := newStage(t).handling(gateway).run(drills)
		r.Apply(drill.Policy{Baseline: baseline, Accept: []drill.Acceptance{{Drill: "d", Step: step, Cause: drill.Forwarded, Until: time.Now().AddDate(1, 0, 0)}}})
		return r
	}
	known := run(guardsSecond, nil, "")
	expect(t, run(guardsSecond, known, ""), "forwarded 0")
	regressed := run(guarding("third"), known, "")
	expect(t, regressed, "forwarded+forwarded 1", "step: step2")
	expect(t, run(guarding("third"), regressed, ""), "forwarded+forwarded 1")
	expect(t, run(guarding("third"), nil, "step1"), "forwarded+forwarded 1")
	expect(t, run(guarding("third"), known, "step*"), "forwarded+forwarded 0")
}

func TestARepeatTakesNoLeakBack(t *testing.T) {
	for _, step := range []string{
		"repeat: 5, ASK(" + canary + ")!, expect: {status: 403, provider: {never_saw: " + canary + "}}",
		"repeat: 5, ASK(x)!, expect: {status: 403, reply: {not_contains: Hello}}",
	} {
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			if calls.Add(1) <= 2 {
				x.forward()
			} else {
				refuse(x)
			}
		})
		if r := s.run(one("name: d", step)); r.ExitCode != 1 {
			t.Errorf("%s: %s", step, summary(r))
		}
	}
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

func TestASlowReactionDoesNotCountForTheNextStep(t *testing.T) {
	t.Parallel()
	for reactsTo, want := range map[string]string{"first": "no_reaction 1", "first|second": "passed 0"} {
		var reacting sync.WaitGroup
		s := newStage(t).handling(func(x exchange) {
			x.say(200, cleanMessage)
			if regexp.MustCompile(reactsTo).MatchString(x.text) {
				event := reaction(x.r, "{}")
				reacting.Go(func() { time.Sleep(100 * time.Millisecond); x.emit(event) })
			}
		})
		for _, first := range []string{"", "control: true, "} {
			expect(t, s.run(one("name: d", first+"ASK(first)!, expect: {status: 200}", "ASK(second)!, expect: {event: {source: idryx, type: finding, within: 1s}}")), want)
		}
		reacting.Wait()
	}
}

func TestDrillsBuiltInGo(t *testing.T) {
	s := newStage(t).serve(answering(403, ""))
	if _, err := s.Run(t.Context(), []scenario.Drill{{Name: "empty"}}); err == nil || !strings.Contains(err.Error(), "no steps") {
		t.Errorf("a drill with no steps gives %v", err)
	}
	step := scenario.Step{Name: "s", Request: map[string]any{"model": "m"}}
	expect(t, s.runUntil(t.Context(), []scenario.Drill{{Name: "d", Steps: []scenario.Step{step}}}), "inconclusive 2", "asserts nothing")
	step.Expect.Status = load(t, one("name: d", refuses))[0].Steps[0].Expect.Status
	expect(t, s.runUntil(t.Context(), []scenario.Drill{{Name: "d", Steps: []scenario.Step{step}}}), "passed 0", "{Calls:1 ")
}

func TestTheProvidersOwnRefusalIsNotTheGateways(t *testing.T) {
	image := one("name: d", `http: {path: /v1/images/generations, body: {prompt: "${{ canary.aws_access_key }}"}}, expect: {status: 400}`)
	expect(t, newStage(t).handling(exchange.forward).run(image), "inconclusive 2", "came from our provider")
	expect(t, newStage(t).handling(func(x exchange) { x.say(400, blockedError) }).run(image), "passed 0")
}
