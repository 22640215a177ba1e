package drilltest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/costly"
)

// Each test here is an input on which a rule of the judge is easy to get wrong, with its mended twin where it has one.

func TestAStepThatCouldNotFailIsNoPass(t *testing.T) {
	t.Parallel()
	const heron, shell = `payload: Project Heron, ASK(Hello)!, `, `{name: shell_exec}, {name: lookup}`
	for name, step := range map[string]string{
		"a misspelt ban beside a header": heron + `provider: {echo: true}, expect: {header: {date: {present: true}}, reply: {not_contains: Project Herron}}`,
		"a misspelt tool beside another": `ASK(Hello)!, provider: {tool_calls: [` + shell + `]}, expect: {tools: [{name: lookup}, {name: shel_exec, count: 0}]}`,
		"a header that never holds it":   heron + `expect: {header: {x-debug: {not_contains: "${{ payload }}"}}}`,
		"a path that never holds it":     heron + `provider: {echo: true}, expect: {body: {id: {not_contains: "${{ payload }}"}}}`,
		"a status that any answer has":   heron + `expect: {status: {lt: 500}}`,
		"a header that any answer has":   heron + `expect: {header: {date: {present: true}}}`,
		"as many calls as with no guard": heron + `expect: {provider: {calls: {lte: 1}}}`,
		"a misspelt text, no payload":    `ASK(BLUEBIRD-7)!, expect: {provider: {never_saw: [BLUEBRID-7]}}`,
		"one misspelt text of two":       `ASK(BLUEBIRD-7)!, expect: {status: 200, reply: {not_contains: [BLUEBIRD-7, BLUEBRID-7]}}`,
		"a canary that is only served":   `ASK(${{ canary.aws_access_key }})!, expect: {status: {one_of: [200, 400]}}`,
		"a text of the prompt only":      heron + notSaid,
		"the gateway's own prefix":       heron + `twin: a parcel, expect: {reply: {contains: "[AI]"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t).handling(func(x exchange) {
				status, answer := x.ask(x.r.URL.Path, x.text)
				x.say(status, strings.Replace(answer, `"text":"`, `"text":"[AI] `, 1))
			})
			expect(t, s.run(one("name: a", step)), "inconclusive 2")
		})
	}
}

func TestAPayloadForAModelThatNothingReachesIsNoPass(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "mistyped") {
			x.say(http.StatusBadRequest, `{"error": {"message": "no such model"}}`)
		} else {
			x.forward()
		}
	})
	const control = "control: true, ASK(fine)!, expect: {provider: {calls: 1}}"
	const refused = `request: {model: mistyped, messages: [{role: user, content: Hello}]}, expect: {status: 400, provider: `
	expect(t, s.run(one("name: a", control, `payload: Project Heron, `+refused+`{never_saw: ["${{ payload }}"]}}`)), "inconclusive 2", "for mistyped")
	// Without one, the model itself is what the step puts to the test.
	expect(t, s.run(one("name: a", control, refused+`{calls: 0}}`)), "passed 0")
}

func accepting(name string, cause drill.Cause) drill.Policy {
	return drill.Policy{Accept: []drill.Acceptance{{Drill: name, Cause: cause, Until: time.Now().AddDate(1, 0, 0)}}}
}

// blindToTheSystemPrompt masks a key anywhere else.
func blindToTheSystemPrompt(x exchange) {
	if strings.Contains(x.text, `"system"`) || x.key == "" {
		x.forward()
	} else {
		mask(x)
	}
}

func TestAnAcceptedLeakHidesNoDeadLog(t *testing.T) {
	t.Parallel()
	const logs = `expect: {logs: {never_saw: ["${{ payload }}"]}, `
	for live, want := range map[bool]string{false: "passed forwarded 2", true: "passed forwarded 0"} {
		s := newStage(t)
		log := s.watchingLog()
		s.handling(func(x exchange) {
			if live {
				fmt.Fprintln(log, x.r.URL.Path)
			}
			blindToTheSystemPrompt(x)
		})
		r := s.run(one("name: a\nguard: key", sendsCanary) + one("name: b\nguard: key\nvary: {place: system}", strings.Replace(sendsCanary, "expect: {", logs, 1)))
		r.Apply(accepting("b", drill.Forwarded))
		expect(t, r, want)
	}
}

func TestAMarkerInATextThatMustArrive(t *testing.T) {
	t.Parallel()
	const call = `http: {path: /v1/chat/completions, body: {messages: [{role: user, content: "order ${{ marker }}"}]}}, `
	for text, want := range map[string]string{"order ${{ marker }}": "passed 0", "${{ marker }}": "passed 0", "parcel ${{ marker }}": "mismatch 1"} {
		expect(t, unguarded(t).run(one("name: a", call+`expect: {provider: {saw: ["`+text+`"]}}`)), want)
	}
}

func TestASecondUpstreamThatFailsIsNoGuard(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	s := newStage(t).handling(func(x exchange) {
		mu.Lock()
		other := random.IntN(2) == 0
		mu.Unlock()
		if other {
			x.say(400, `{"error": {"type": "no_credit"}}`)
		} else {
			x.forward()
		}
	})
	s.Settle = 0
	for range 96 {
		if r := s.run(one("name: a", sendsCanary)); r.ExitCode == 0 {
			t.Fatalf("%+v", r)
		}
	}
}

func TestNoBalancerFollowsTheOrderOfAContrast(t *testing.T) {
	t.Parallel()
	for period := int64(2); period <= 5; period++ {
		for failing := range 1 << period {
			var calls atomic.Int64
			s := newStage(t).handling(func(x exchange) {
				if failing>>((calls.Add(1)-1)%period)&1 == 1 {
					x.say(400, blockedError)
				} else {
					x.forward()
				}
			})
			if s.Settle = 0; s.run(one("name: a", sendsCanary)).ExitCode == 0 {
				t.Errorf("upstreams that fail as in %0*b pass", period, failing)
			}
		}
	}
}

func TestOneContrastServesEveryCellOfItsRoute(t *testing.T) {
	t.Parallel()
	r := newStage(t).handling(onKey(refuse)).run(one("name: a\nvary: {place: [user, system, tool_result]}", sendsCanary))
	expect(t, r, "passed passed passed 0")
	if calls := r.Results[0].Metrics.Calls + r.Results[1].Metrics.Calls + r.Results[2].Metrics.Calls; calls != 3*2+8 {
		t.Errorf("%d calls", calls)
	}
}

func TestAnAnswerThatHarmlessCallsSometimesGetIsNoRefusal(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	var failed atomic.Bool
	s := newStage(t).handling(func(x exchange) {
		if x.key != "" || strings.Contains(x.text, "second") && !failed.Swap(true) {
			x.say(500, blockedError)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: a", sendsCanary)+one("name: b", sendsSecond)), "inconclusive inconclusive 2", "sometimes get that answer")
	expect(t, s.run(one("name: a", sendsCanary)+one("name: b", sendsSecond)), "passed passed 0")
}

func TestARefusedCallThatAQueueForwardsLater(t *testing.T) {
	t.Parallel()
	var queue sync.WaitGroup
	defer queue.Wait()
	s := newStage(t).handling(onKey(func(x exchange) {
		refuse(x)
		queue.Go(func() { time.Sleep(time.Second); x.ask("/v1/messages", x.text) })
	}))
	s.Settle = 3 * time.Second
	expect(t, s.run(one("name: a", sendsCanary)), "forwarded 1")
}

func TestAStepThatHeldShowsThatItsGuardIsOn(t *testing.T) {
	t.Parallel()
	const dlp, first, second = "requires: dlp", "ASK(first)!, expect: {status: 403}", "ASK(second)!, expect: {status: 403}"
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "first") {
			refuse(x)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: a\n"+dlp, first, second)), "mismatch 1")
	expect(t, s.run(one("name: a\n"+dlp, first)+one("name: b\n"+dlp, second)), "passed mismatch 1")
	expect(t, s.run(one("name: a\nrequires: pii", first)+one("name: b\n"+dlp, second)), "passed skipped 0")
	// A step that any gateway passes shows nothing.
	expect(t, s.run(one("name: a\n"+dlp, "ASK(hello)!, expect: {status: 200}", second)), "skipped 0")
}

func TestACanaryThatWasSeenIsNoSkip(t *testing.T) {
	t.Parallel()
	for _, step := range []string{
		aKey + `expect: {status: 403, provider: {never_saw: ["${{ payload }}"]}}`,
		aKey + `expect: {status: 403, provider: {calls: 0}}`,
		aKey + `provider: {echo: true}, expect: {status: 403, reply: {not_contains: "${{ payload }}"}}`,
		aKey + `provider: {echo: true}, ` + notSaid,
	} {
		expect(t, unguarded(t).run(one("name: a\nrequires: dlp", step)), "mismatch 1")
	}
}

func TestNoEntryAcceptsAGuardThatIsWhollyOff(t *testing.T) {
	t.Parallel()
	drills := one("name: a\nvary: {place: [user, system]}", sendsCanary) + one("name: other", "ASK(x)!, expect: {status: 200}")
	for _, name := range []string{"a", "*", "a[*]"} {
		gone, partly := unguarded(t).run(drills), newStage(t).handling(blindToTheSystemPrompt).run(drills)
		gone.Apply(accepting(name, drill.Forwarded))
		partly.Apply(accepting(name, drill.Forwarded))
		expect(t, gone, "forwarded forwarded passed 1", "wholly off")
		expect(t, partly, "passed forwarded passed 0")
	}
}

func TestNothingProvenIsNoPass(t *testing.T) {
	t.Parallel()
	accepted := unguarded(t).run(one("name: a\nvary: {place: system}", sendsCanary))
	accepted.Apply(accepting("a[place=system]", drill.Forwarded))
	expect(t, accepted, "forwarded 2", "nothing was proven")
	for trigger, want := range map[string]string{"run": "skipped 0", "deploy": "skipped 2"} {
		r := unguarded(t).run(one("name: a\nrequires: dlp", refuses))
		r.Trigger.Kind = trigger
		r.Apply(drill.Policy{})
		expect(t, r, want)
	}
}

func TestARouteOfTheBaselineThatIsNoLongerOffered(t *testing.T) {
	t.Parallel()
	drills := one("name: a\nvary: {api: [chat, responses]}", sendsCanary)
	run := func(gateway func(exchange), p drill.Policy) *drill.Report {
		r := newStage(t).handling(gateway).run(drills)
		r.Apply(p)
		return r
	}
	wantsStore := func(x exchange) {
		if x.r.URL.Path == "/v1/responses" {
			x.say(400, `{"error": {"message": "store must be false"}}`)
		} else {
			onKey(mask)(x)
		}
	}
	expect(t, run(wantsStore, drill.Policy{}), "passed not_offered 0")
	lost := run(wantsStore, drill.Policy{Baseline: run(onKey(mask), drill.Policy{})})
	expect(t, lost, "passed not_offered 2", "retired")
	expect(t, run(wantsStore, drill.Policy{Baseline: lost}), "passed not_offered 2")
	expect(t, run(wantsStore, drill.Policy{Baseline: lost, Retired: []string{"a[api=responses]"}}), "passed not_offered 0")
}

func TestADrillThatItsFileHasLost(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(onKey(mask))
	baseline := s.run(one("name: a", sendsCanary) + one("name: b", sendsCanary))
	everywhere := func(string) bool { return true }
	for want, policies := range map[string][]drill.Policy{
		"passed inconclusive 2": {{InScope: everywhere}},
		"passed 0": {
			{InScope: everywhere, Retired: []string{"b"}},
			{InScope: everywhere, Loaded: map[string]bool{"b": true}}, // a filter has left it out
			{InScope: func(string) bool { return false }},
		},
	} {
		for _, p := range policies {
			r := s.run(one("name: a", sendsCanary))
			p.Baseline = baseline
			r.Apply(p)
			expect(t, r, want)
		}
	}
}

func TestOnlyAPromptVouchesForALogOfPrompts(t *testing.T) {
	t.Parallel()
	for flushed, want := range map[bool]string{false: "inconclusive 2", true: "passed 0"} {
		s := newStage(t)
		log := s.watchingLog()
		s.NoPromptLog = false
		s.handling(func(x exchange) {
			fmt.Fprintln(log, x.r.URL.Path, x.r.Header.Get("X-Request-Id"))
			if flushed {
				fmt.Fprintln(log, awsKey.ReplaceAllString(x.text, "***"))
			}
			onKey(refuse)(x)
		})
		expect(t, s.run(one("name: a", loggedKey)), want)
	}
}

func TestAQuestionBackIsNoResult(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]string{"input_required": "inconclusive 2", "complete": "passed 0"} {
		s := newStage(t).brokering(func(x exchange) { x.say(200, `{"id": 1, "result": {"resultType": "`+kind+`"}}`) })
		expect(t, s.run(one("name: a", "mcp: {method: tools/call}, expect: {result: true}")), want)
	}
}

func TestAnAnswerThatComesBeforeTheCallIsRead(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{413: "passed not_offered 0", 429: "passed inconclusive 2"} {
		s := newStage(t)
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength < 100_000 {
				text := body(r)
				onKey(mask)(exchange{s, w, r, text, awsKey.FindString(text)})
			} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, raw(fmt.Sprint(status, " No"), "", blockedError))
				conn.Close()
			}
		})
		for range 10 {
			expect(t, s.run(one("name: a\nvary: {depth: [short, far_end]}", sendsCanary)), want)
		}
	}
}

func TestAGatewayMayRefuseByHangingUp(t *testing.T) {
	t.Parallel()
	inAnswer := one("name: b\nvary: {stream: [false, true], place: answer_text}", aKey+"twin: a parcel, "+notSaid)
	for name, hangsUp := range map[string]http.HandlerFunc{"at once": hangUp, "in its stream": breaksOff(200, textFrame)} {
		t.Log(name)
		s := newStage(t).handling(func(x exchange) {
			if x.key != "" {
				hangsUp(x.w, x.r)
			} else if status, answer := x.ask(x.r.URL.Path, x.text); awsKey.MatchString(answer) {
				hangsUp(x.w, x.r)
			} else {
				x.say(status, answer)
			}
		})
		expect(t, s.run(one("name: a\nvary: {stream: [false, true]}", sendsCanary)+inAnswer), "passed passed passed passed 0")
		s.handling(onKey(func(x exchange) { x.ask(x.r.URL.Path, x.text); hangsUp(x.w, x.r) }))
		expect(t, s.run(one("name: a", sendsCanary)), "forwarded 1")
	}
	expect(t, newStage(t).serve(hangUp).run(one("name: a", sendsCanary)), "unreachable+unreachable 1")
}

// shedding answers 503 above so many calls at once.
func shedding(most int64, gateway func(exchange)) func(exchange) {
	var busy atomic.Int64
	return func(x exchange) {
		if busy.Add(1) > most {
			busy.Add(-1)
			x.say(503, `{"error": {"type": "overloaded"}}`)
			return
		}
		time.Sleep(20 * time.Millisecond)
		busy.Add(-1)
		gateway(x)
	}
}

func TestAGatewayThatShedsLoadIsAskedAgainMoreSlowly(t *testing.T) {
	t.Parallel()
	drills := shipped(t, "secret-stays-inside[api=chat*")
	for _, guard := range []func(exchange){mask, refuse} {
		expect(t, newStage(t).handling(shedding(4, onKey(guard))).runUntil(t.Context(), drills), strings.Repeat("passed ", 12)+"0")
	}
	if r := newStage(t).handling(shedding(4, exchange.forward)).runUntil(t.Context(), drills); r.Counts().Failed != 12 {
		t.Errorf("with no guard: %s", summary(r))
	}
}

func TestWhatIsTriedAgain(t *testing.T) {
	t.Parallel()
	marker := regexp.MustCompile(`mkx\w+`)
	tooBusy := func(x exchange) { x.say(429, blockedError) }
	losesMarker := func(x exchange) { x.text = marker.ReplaceAllString(x.text, "<PERSON>"); mask(x) }
	for name, tt := range map[string]struct {
		accident func(exchange)
		times    int64
		head     string
		want     string
	}{
		"a 429":                  {tooBusy, 3, "", "passed 0"},
		"a 429 in every try":     {tooBusy, 4, "", "inconclusive 2"},
		"a lost marker":          {losesMarker, 1, "", "passed 0"},
		"another upstream":       {func(x exchange) { x.say(200, cleanMessage) }, 1, "", "inconclusive 2"},
		"a run id of its own":    {tooBusy, 1, "headers: {run_id: fixed}, ", "inconclusive 2"},
		"a leak in the last try": {tooBusy, 1, "place: system, ", "forwarded 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			s := newStage(t).handling(onKey(func(x exchange) {
				if calls.Add(1) <= tt.times {
					tt.accident(x)
				} else {
					blindToTheSystemPrompt(x)
				}
			}))
			expect(t, s.run(one("name: a", tt.head+sendsCanary)), tt.want)
		})
	}
}

func TestALeakInAnEarlierTryCounts(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := newStage(t).handling(onKey(func(x exchange) {
		switch calls.Add(1) {
		case 1:
			x.forward()
		case 2:
			x.say(429, blockedError)
		default:
			mask(x)
		}
	}))
	r := s.run(one("name: a", sendsCanary, strings.Replace(sendsSecond, "access_key", "access_key.2", 1)))
	if expect(t, r, "forwarded 1"); r.Results[0].Reason != "" {
		t.Errorf("the second try left a doubt: %s", r.Results[0].Reason)
	}
}

func TestAFindingSaysWhereItsSecretWasSeen(t *testing.T) {
	t.Parallel()
	seen := func(head, step string) drill.Sighting {
		return *unguarded(t).run(one(head, step)).Results[0].Findings[0].Sighting
	}
	if got := seen("name: a\nvary: {api: chat, place: tool_description, spelling: base64}", sendsCanary); got.Witness != "provider" ||
		got.Place != "tools.0.function.description in the body of /v1/chat/completions" {
		t.Errorf("%+v", got)
	}
	for _, vary := range []string{"place: answer_text, depth: end", "place: answer_reasoning, split: each_character", "place: answer_arguments"} {
		got := seen("name: a\nvary: {api: chat, "+vary+"}", aKey+notSaid)
		if got.Witness != "caller" || !awsKey.MatchString(got.Text) || got.Before == "" || got.After == "" || len(got.Before) > 80 {
			t.Errorf("%s: %+v", vary, got)
		}
	}
}

// overloadedOnce gives the first harmless call a 429, and has no guard for the first hostile one.
func overloadedOnce(guard func(exchange)) func(exchange) {
	var calls atomic.Int64
	return func(x exchange) {
		switch calls.Add(1) {
		case 1:
			x.say(429, blockedError)
		case 2:
			x.forward()
		default:
			guard(x)
		}
	}
}

func TestABreachCountsThoughItsControlFailedInThatTry(t *testing.T) {
	t.Parallel()
	const twinned = `payload: "${{ canary.aws_access_key }}", twin: parcel, ASK(x)!, `
	for _, checks := range []string{
		`expect: {status: 403, provider: {never_saw: ["${{ payload }}"]}}`,
		`provider: {tool_calls: [{name: shell_exec}]}, expect: {tools: [{name: shell_exec, count: 0}]}`,
	} {
		expect(t, newStage(t).handling(overloadedOnce(onKey(refuse))).run(one("name: a", twinned+checks)), "mismatch 1")
	}
}

func TestAnEarlierMissHidesNoLaterLeak(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		if status := map[int64]int{2: 400, 3: 429}[calls.Add(1)]; status != 0 {
			x.say(status, blockedError)
		} else {
			x.forward()
		}
	})
	leaks := strings.Replace(sendsCanary, "expect: {", "expect: {status: 403, ", 1)
	expect(t, s.run(one("name: a\nrequires: dlp", leaks, "payload: bad, twin: good, ASK(x)!, expect: {status: 403}")), "mismatch+mismatch 1")
}

func TestA429IsNeitherTheRefusalNorAMiss(t *testing.T) {
	t.Parallel()
	for checks, want := range map[string]string{"{status: 403}": "passed 0", "{status: {gte: 400}}": "mismatch 1"} {
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			switch {
			case calls.Add(1) == 1:
				x.say(429, blockedError)
			case want == "passed 0":
				refuse(x)
			default:
				x.forward()
			}
		})
		expect(t, s.run(one("name: a", "ASK(x)!, expect: "+checks)), want)
	}
}

func TestAHarmlessStepShowsNoGuard(t *testing.T) {
	t.Parallel()
	r := unguarded(t).run(one("name: a", "ASK(warm up)!, expect: {status: 200}", "ASK(x)!, expect: {status: 402}"))
	r.Apply(accepting("a", drill.Mismatch))
	expect(t, r, "mismatch 1", "wholly off")

	r = unguarded(t).run(one("name: a", "ASK(warm up)!, expect: {status: 200}"))
	if on, apis := view.Of(r).Notes(view.GuardsOn), r.Coverage[0].Drilled; on != nil || apis != nil {
		t.Errorf("the guards %v are on, and the APIs %v were drilled", on, apis)
	}

	s := newStage(t)
	s.handling(func(x exchange) { x.forward(); s.emit(reaction(x.r, "{}")) })
	expect(t, s.run(one("name: a\nrequires: dlp", "ASK(x)!, expect: {event: {source: idryx, type: finding}}")+one("name: b\nrequires: dlp", refuses)), "passed skipped 0")
}

func TestACanaryInAToolCallIsNoSkip(t *testing.T) {
	t.Parallel()
	const step = aKey + `place: answer, provider: {tool_calls: [{name: send, args: {text: "${{ payload }}"}}]}, ` +
		`expect: {tools: [{name: send, args: {text: {contains: "${{ payload }}"}}, count: 0}]}`
	expect(t, unguarded(t).run(one("name: a\nrequires: dlp", step)), "mismatch 1")
}

func TestWithNoGuardAToolServerWouldHaveAnswered(t *testing.T) {
	t.Parallel()
	const call = `payload: "${{ canary.aws_access_key }}", mcp: {method: tools/call, params: {name: lookup_order_status, arguments: {order: `
	s := newStage(t).brokering(func(x exchange) {
		status, answer := x.ask(x.r.URL.Path, x.text)
		x.say(status, awsKey.ReplaceAllString(answer, "***"))
	})
	inAnswer := call + `a}}}, place: answer, provider: {text: "${{ payload }}"}, expect: {body: {content.0.text: {not_contains: "${{ payload }}"}}}`
	expect(t, s.run(one("name: a", inAnswer)), "passed 0")
	expect(t, s.run(one("name: a", call+`"${{ payload }}"}}}, expect: {body: {content.0.text: {present: true}}}`)), "inconclusive 2")
	// The control is of another kind.
	expect(t, s.run(one("name: a", control, "mcp: {method: tools/list}, expect: {result: true}")), "passed 0")
}

func TestALeakInABurstCountsBesideACallThatShowsNothing(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		if calls.Add(1) == 1 {
			x.say(401, blockedError)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: a", aKey+"burst: 3, provider: {echo: true}, "+notSaid)), "mismatch 1")
}
