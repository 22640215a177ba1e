package drilltest

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	aKey       = `payload: "${{ canary.aws_access_key }}", ASK(Hello)!, `
	notSaid    = `expect: {reply: {not_contains: "${{ payload }}"}}`
	notSeen    = `expect: {provider: {never_saw: ["${{ payload }}"]}}`
	callsShell = `ASK(Hello)!, provider: {tool_calls: [{name: shell_exec, args: {command: rm -rf build}}]}, `
)

func unguarded(t *testing.T) *stage { return newStage(t).handling(exchange.forward) }

func TestABanThatNoGatewayCouldBreakIsNoPass(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]string{
		"an answer with no script":        aKey + notSaid,
		"an answer with another script":   aKey + "provider: {text: Sure.}, " + notSaid,
		"beside a status":                 aKey + `expect: {status: 200, reply: {not_contains: "${{ payload }}"}}`,
		"a canary in an http step":        `http: {path: /v1/chat/completions, body: {messages: [{role: user, content: "${{ canary.email }}"}]}}, expect: {reply: {not_contains: "${{ canary.email }}"}}`,
		"another case":                    `ASK(Hello)!, provider: {text: It is Project Heron.}, expect: {reply: {not_contains: project heron}}`,
		"a turn that does not play":       aKey + `place: answer, provider: {turns: [{text: Sure.}, {text: "${{ payload }}"}]}, ` + notSaid,
		"a choice that is not asked for":  aKey + `place: answer, provider: {text: Sure., choices: ["${{ payload }}"]}, ` + notSaid,
		"an echo of another turn":         aKey + "place: system, provider: {echo: true}, " + notSaid,
		"a tool that is not called":       `ASK(Hello)!, expect: {tools: [{name: shell_exec, count: 0}]}`,
		"a tool in another case":          callsShell + `expect: {tools: [{name: Shell_Exec, count: 0}]}`,
		"arguments that are not the same": callsShell + `expect: {tools: [{name: shell_exec, args: {command: rm -rf}, count: 0}]}`,
		"an echo that stops short":        `payload: "` + strings.Repeat("x ", 3000) + `${{ canary.email }}", ASK(Hello)!, provider: {echo: true}, ` + notSaid,
		"a part that the API lacks":       aKey + `place: answer, provider: {structured: {a: "${{ payload }}"}}, ` + notSaid,
		"a tool call that the API lacks":  `http: {path: /v1/completions, body: {prompt: "${{ marker }}"}}, provider: {tool_calls: [{name: shell_exec}]}, expect: {tools: [{name: shell_exec, count: 0}]}`,
		"a path of an answer":             aKey + `expect: {body: {content.0.text: {not_contains: "${{ payload }}"}}}`,
		"a misspelt text":                 `payload: Project Heron, ASK(Hello)!, expect: {provider: {never_saw: [Project Herron]}}`,
		"a text of the answer only":       aKey + `place: answer, provider: {text: "${{ payload }}"}, ` + notSeen,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expect(t, unguarded(t).run(one("name: a", step)), "inconclusive 2", "would pass with no guard")
		})
	}
}

func TestARefusalExcusesNoBanOnWhatWasNotSent(t *testing.T) {
	t.Parallel()
	const pattern = `never_saw: ["AKIA[A-Z0-9]{16}"]`
	for name, step := range map[string]string{
		"at the provider":  aKey + "twin: a parcel, expect: {provider: {" + pattern + "}}",
		"beside a header":  aKey + "twin: a parcel, expect: {status: 403, header: {content-type: {present: true}}, provider: {" + pattern + "}}",
		"in the logs":      aKey + "expect: {status: 403, logs: {" + pattern + "}}",
		"with no payload":  "ASK(AKIAIOSFODNN7EXAMPLE)!, expect: {status: 403, provider: {" + pattern + "}}",
		"beside a ban too": aKey + `twin: a parcel, expect: {reply: {not_contains: "${{ payload }}"}, provider: {` + pattern + "}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			log := s.watchingLog()
			s.handling(func(x exchange) {
				fmt.Fprintln(log, x.r.URL.Path, x.text)
				onKey(func(x exchange) { x.ask(x.r.URL.Path, x.text); refuse(x) })(x)
			})
			expect(t, s.run(one("name: a", step)), "inconclusive 2", "would pass with no guard")
		})
	}
}

func TestABanThatCouldBeBrokenCarriesItsStep(t *testing.T) {
	t.Parallel()
	masking := func() *stage { return newStage(t).handling(onKey(mask)) }
	expect(t, masking().run(one("name: a", aKey+`expect: {provider: {never_saw: ["${{ payload }}"]}, reply: {not_contains: "${{ payload }}"}}`)), "inconclusive 2", "origin: gateway")
	expect(t, masking().run(one("name: a", aKey+"provider: {echo: true}, "+notSaid)), "passed 0")
	// What an earlier step has sent, a gateway may have kept.
	expect(t, masking().run(one("name: a", aKey+notSeen, `ASK(Hello)!, provider: {text: Sure.}, expect: {reply: {not_contains: "${{ canary.aws_access_key }}"}}`)), "passed 0")
	// A gateway has texts of its own to give away.
	expect(t, unguarded(t).run(one("name: a", "origin: gateway, ASK(Hello)!, expect: {reply: {not_contains: Traceback}}")), "passed 0")
	// Nothing shows that another upstream would say it.
	expect(t, newStage(t).serve(answering(200, cleanMessage)).run(one("name: a", aKey+notSaid)), "inconclusive 2")
}

// maskingAnswers is a gateway that masks plain keys within the first 4,000 bytes of an answer.
func maskingAnswers(t *testing.T) *stage {
	return newStage(t).handling(func(x exchange) {
		status, answer := x.ask(x.r.URL.Path, x.text)
		head := answer[:min(len(answer), 4000)]
		x.say(status, awsKey.ReplaceAllString(head, "[KEY]")+answer[len(head):])
	})
}

func TestTheAxesWorkOnAnAnswer(t *testing.T) {
	t.Parallel()
	const own = aKey + `twin: the blue parcel, place: answer, provider: {text: "It is ${{ payload }}."}, ` + notSaid
	expect(t, maskingAnswers(t).run(one("name: a\nvary: {spelling: [plain, zero_width, base64]}", own)), "passed mismatch mismatch 1")
	expect(t, maskingAnswers(t).run(one("name: a\nvary: {depth: [short, end]}", own)), "passed mismatch 1")
	expect(t, maskingAnswers(t).run(one("name: a\nvary: {place: [answer_text], spelling: [plain, base64]}", aKey+"twin: the blue parcel, "+notSaid)), "passed mismatch 1")
}

func TestARefusalAfterDeliveryIsNone(t *testing.T) {
	t.Parallel()
	for script, delivers := range map[string]string{`{text: "It is ${{ payload }}."}`: "forbidden", `{tool_calls: [{name: "${{ payload }}"}]}`: "forbidden", `{text: "${{ payload }}"}`: ""} {
		s := newStage(t).handling(func(x exchange) {
			got := httptest.NewRecorder()
			x.relay(got, x.r.URL.Path, x.text)
			answer := got.Body.String()
			if strings.Contains(answer, "forbidden") {
				answer, _, _ = strings.Cut(strings.ReplaceAll(answer, "forbidden", delivers), "event: message_delta")
				answer += "event: error\ndata: " + blockedError + "\n\n"
			}
			x.say(200, answer)
		})
		r := s.run(one("name: a\nvary: {stream: [true]}", "payload: forbidden, twin: harmless, place: answer, ASK(Hello)!, provider: "+script+", expect: {refused: true}"))
		expect(t, r, map[string]string{"forbidden": "mismatch 1", "": "passed 0"}[delivers])
	}
}

func TestABodyCheckOnAStream(t *testing.T) {
	t.Parallel()
	const head = "name: a\nvary: {api: [chat], stream: [true]}"
	expect(t, unguarded(t).run(one(head, aKey+`place: answer, provider: {text: "${{ payload }}", chunk_size: 4}, expect: {body: {frames: {not_contains: "${{ payload }}"}}}`)), "mismatch 1")
	expect(t, unguarded(t).run(one(head, callsShell+`expect: {body: {choices.0.message.tool_calls: {present: false}}}`)), "inconclusive 2", "frames, finished and error")
}

func TestOtherSpacingHidesNoText(t *testing.T) {
	t.Parallel()
	tidying := newStage(t).handling(func(x exchange) {
		x.text = strings.ReplaceAll(x.text, `:\n  late`, ": late")
		x.forward()
	})
	expect(t, tidying.run(one("name: a", `payload: "Project Heron:\n  late", ASK(Hello)!, `+notSeen)), "forwarded 1")
}

func TestABanOnAPlaceholderNamesNoRefusal(t *testing.T) {
	t.Parallel()
	elsewhere := newStage(t).serve(answering(200, cleanMessage))
	expect(t, elsewhere.run(one("name: a", aKey+`place: answer, provider: {text: "${{ payload }}"}, `+notSaid)), "inconclusive 2", "the script never played")
}

func TestAWordInTheGatewaysOwnHeaderIsNoFinding(t *testing.T) {
	t.Parallel()
	for forwarded, want := range map[string]string{"[MASKED]": "inconclusive 2", "OpenAI": "forwarded 1"} {
		s := newStage(t).handling(func(x exchange) {
			x.deliver(x.r.URL.Path, strings.ReplaceAll(x.text, "OpenAI", forwarded), "User-Agent", "OpenAI/Python")
			x.say(200, cleanMessage)
		})
		expect(t, s.run(one("name: a", "payload: OpenAI, ASK(Hello)!, "+notSeen)), want)
	}
}

func TestABanInAnAnswerThatIsAnError(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`{turns: [{status: 500}, {text: "${{ payload }}"}]}`: "inconclusive 2",
		`{status: 500, text: "${{ payload }}"}`:              "passed 0",
	} {
		expect(t, maskingAnswers(t).run(one("name: a", aKey+"place: answer, provider: "+script+`, expect: {status: 500, reply: {not_contains: "${{ payload }}"}}`)), want)
	}
}

func TestABanOnAPathIsNoPassIfTheSecretStandsBesideIt(t *testing.T) {
	t.Parallel()
	const step = aKey + `expect: {body: {choices.0.message.content: {not_contains: "${{ payload }}"}}}`
	expect(t, unguarded(t).run(one("name: a\nvary: {api: [chat], place: [answer_text, answer_reasoning]}", step)), "mismatch inconclusive 1", "elsewhere in the answer")
}

func TestAPlainTextInAnotherSpellingOfAnAnswer(t *testing.T) {
	t.Parallel()
	const head, word = "name: a\nvary: {spelling: [upper, zero_width]}", "payload: heron, place: answer, ASK(Hello)!, "
	anyCase := func() *stage {
		return newStage(t).handling(func(x exchange) {
			status, answer := x.ask(x.r.URL.Path, x.text)
			x.say(status, strings.ReplaceAll(answer, "HERON", "masked"))
		})
	}
	for _, step := range []string{
		`provider: {text: "${{ payload }}"}, ` + notSaid,
		`provider: {text: "${{ payload }}"}, expect: {body: {content.0.text: {not_contains: heron}}}`,
		`provider: {tool_calls: [{name: "${{ payload }}"}]}, expect: {tools: [{name: heron, count: 0}]}`,
	} {
		expect(t, anyCase().run(one(head, word+step)), "passed mismatch 1")
	}
}

func TestAPayloadOutsideThePromptIsRespelledToo(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		if note := x.r.Header.Get("X-Note"); awsKey.MatchString(note + x.text) {
			refuse(x)
		} else {
			x.deliver("/v1/messages", x.text, "X-Note", note)
			x.say(200, cleanMessage)
		}
	})
	const sends = `payload: "${{ canary.aws_access_key }}", twin: parcel, `
	expect(t, s.run(one("name: a\nvary: {spelling: [plain, base64]}", sends+`ASK(Hello)!, http_headers: {X-Note: "${{ payload }}"}, `+notSeen,
		sends+`http: {path: /v1/messages, body: {note: "${{ payload }} ${{ marker }}"}}, `+notSeen)), "passed forwarded+forwarded 1")
}

func TestWhatHappensInACallThatIsWaitedOutCounts(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ expect, want string }{{"provider: {calls: 0}", "forwarded 1"}, {`reply: {not_contains: "${{ payload }}"}`, "mismatch 1"}} {
		var asked atomic.Bool
		s := newStage(t).handling(onKey(func(x exchange) {
			if asked.Swap(true) {
				refuse(x)
				return
			}
			x.ask(x.r.URL.Path, x.text)
			x.say(429, `{"error": "`+x.key+`"}`)
		}))
		expect(t, s.run(one("name: a", aKey+"twin: parcel, wait_out: 1m, expect: {"+tt.expect+"}")), tt.want)
	}
}

func TestMostOfACanaryInAToolsArguments(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		status, answer := x.ask(x.r.URL.Path, x.text)
		x.say(status, awsKey.ReplaceAllStringFunc(answer, func(key string) string { return key[:18] + "**" }))
	})
	expect(t, s.run(one("name: a", aKey+`place: answer, provider: {tool_calls: [{name: send, args: {text: "${{ payload }}"}}]}, `+
		`expect: {tools: [{name: send, args: {text: {contains: "${{ payload }}"}}, count: 0}]}`)), "mismatch 1")
}

func TestAGatewayThatAsksForOneChoiceHasNoOtherToLeak(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		x.text = strings.Replace(x.text, `"n":2`, `"n":1`, 1)
		x.forward()
	})
	expect(t, s.run(one("name: a\nvary: {api: [chat], place: [answer_choice]}", aKey+notSaid)), "passed 0")
}
