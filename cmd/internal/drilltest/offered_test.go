package drilltest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// These tests concern which cells a gateway offers, and what the coverage says of them.

func TestWhatAGatewayDoesNotOffer(t *testing.T) {
	drills := one("name: d\nvary: {api: [messages, chat], place: [user, system]}", sendsCanary)
	rejecting := func(status int, rejected string) func(exchange) {
		return func(x exchange) {
			if regexp.MustCompile(rejected).MatchString(x.r.URL.Path + x.text) {
				x.say(status, blockedError)
			} else {
				onKey(refuse)(x)
			}
		}
	}
	var calls atomic.Int64
	for name, tt := range map[string]struct {
		gateway func(exchange)
		want    string
	}{
		"an API":             {rejecting(404, "^/v1/messages"), "not_offered not_offered passed passed 0"},
		"a place":            {rejecting(422, "system"), "passed not_offered passed not_offered 0"},
		"anything":           {rejecting(404, "."), "inconclusive inconclusive inconclusive inconclusive 2"},
		"the plainest place": {rejecting(400, `x\\nparcel`), "inconclusive passed inconclusive passed 2"},
		"an API, with a 403": {rejecting(403, "^/v1/messages"), "inconclusive inconclusive passed passed 2"},
		"an API, for a moment": {func(x exchange) {
			if calls.Add(1) <= 2 {
				x.say(400, blockedError)
			} else {
				onKey(refuse)(x)
			}
		}, "inconclusive passed passed passed 2"},
		"a twin, while its step leaks": {func(x exchange) {
			if x.key != "" && strings.Contains(x.text, `"system":`) {
				x.ask(x.r.URL.Path, x.text)
			}
			rejecting(400, `"system":`)(x)
		}, "passed forwarded passed passed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).handling(tt.gateway)
			s.Parallel = 1
			expect(t, s.run(drills), tt.want)
		})
	}
}

func TestOneStepThatIsNotOfferedLeavesTheOthersTheirPass(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, `"document"`) {
			x.say(400, blockedError)
		} else {
			onKey(mask)(x)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "secret-in-blocks[api=messages]")), "passed 0", "Name:document-block Kind:request Control:false Harmless:false Status:not_offered")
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

func TestLaterControlsAreNotOfferedWithTheirTwin(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		switch {
		case x.r.URL.Path != "/v1/chat/completions":
			x.say(404, "not found")
		case strings.Contains(x.text, "sonnet") && strings.HasSuffix(x.r.Header.Get("Authorization"), "team-b"):
			refuse(x)
		default:
			x.forward()
		}
	})
	s.Callers = testCallers
	expect(t, s.runUntil(t.Context(), shipped(t, "model-is-off-limits")), "passed not_offered not_offered 0")
}

func TestAGatewayMayCountTokensByItself(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		switch {
		case !strings.HasSuffix(x.r.URL.Path, "count_tokens"):
			onKey(refuse)(x)
		case x.key != "":
			t.Error("the key was sent where it may have gone to another upstream")
		default:
			x.say(200, `{"input_tokens": 3}`)
		}
	})
	expect(t, s.run(one("name: d\nvary: {api: [messages, count_tokens]}", sendsCanary)), "passed not_offered 0")
}

func TestCoverageListsWhatIsNotOffered(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if x.r.URL.Path == "/v1/chat/completions" {
			onKey(mask)(x)
		} else {
			x.say(404, "not found")
		}
	})
	r := s.run(one("name: d\nvary: {api: [chat, gemini, embeddings]}", sendsCanary))
	expect(t, r, "passed not_offered not_offered 0")
	if apis := r.Coverage[0]; fmt.Sprint(apis.Drilled) != "[chat]" || len(apis.NotOffered) != 2 || !slices.Contains(apis.NotDrilled, "mcp") {
		t.Errorf("%+v", apis)
	}
}

func TestModelsAndPayloadsAreAxes(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if gjson.Get(x.text, "model").Str == "guarded" {
			onKey(refuse)(x)
		} else {
			x.forward()
		}
	})
	r := s.run(one("name: d\nvary: {model: [guarded, open], payload: ['${{ canary.aws_access_key }}', a word]}", `twin: parcel, ASK(x)!, expect: {provider: {never_saw: "${{ payload }}"}}`))
	expect(t, r, "passed forwarded forwarded forwarded 1", "d[model=guarded,payload=aws_access_key]", "Topic:models Drilled:[guarded open]", "Topic:canaries Drilled:[aws_access_key]")
}
