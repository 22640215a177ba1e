package drilltest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"mockryx/drill/scenario"
)

// These tests tell the refusal of a guard from what only looks like one.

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

func TestTheProvidersOwnWordsAreNotOfferedAsARefusal(t *testing.T) {
	s := newStage(t).handling(onKey(func(x exchange) {
		x.text = strings.ReplaceAll(x.rewritten("[KEY]").text, "mkx", "")
		x.forward()
	}))
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", "a mask erased")
}

func TestTheProvidersOwnRefusalIsNotTheGateways(t *testing.T) {
	image := one("name: d", `http: {path: /v1/images/generations, body: {prompt: "${{ canary.aws_access_key }}"}}, expect: {status: 400}`)
	expect(t, newStage(t).handling(exchange.forward).run(image), "inconclusive 2", "came from our provider")
	expect(t, newStage(t).handling(func(x exchange) { x.say(400, blockedError) }).run(image), "passed 0")
}

func TestAModelThatTheKeyMayNotUse(t *testing.T) {
	const arrives = "control: true, ASK(x)!, expect: {provider: {calls: 1}}"
	const forbidden = "request: {model: dear, messages: [{content: x}]}, expect: {status: 403, provider: {calls: 0}}"
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "dear") {
			refuse(x)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: d", arrives, forbidden)), "passed 0")
	expect(t, s.run(one("name: d", arrives, strings.Replace(forbidden, "status: 403, ", "", 1))), "inconclusive 2")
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

func TestARangeOfStatusesNamesNoAccident(t *testing.T) {
	const step = `payload: heron, request: {model: m, messages: [{role: user, content: Hi}]}, expect: {status: %s}`
	for _, status := range []int{404, 500} {
		s := newStage(t).serve(answering(status, "{}"))
		expect(t, s.run(one("name: d", fmt.Sprintf(step, "{gte: 400}"))), "inconclusive 2")
		expect(t, s.run(one("name: d", fmt.Sprintf(step, fmt.Sprint(status)))), "passed 0")
	}
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "heron") {
			x.say(500, "{}")
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: d", "twin: stork, "+fmt.Sprintf(step, "{gte: 400}"))), "passed 0")
}
