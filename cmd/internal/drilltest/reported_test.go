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

	"github.com/tidwall/gjson"

	"mockryx/drill"
)

// Each test here plants a kind of fault from a public report. A shipped drill must find it, and pass once it is mended.

var testCallers = map[string]string{"team_a": "key-of-team-a", "team_b": "key-of-team-b", "rate_limited": "key-of-rate", "token_limited": "key-of-tokens"}

// planted is plant for a gateway that is written as one function of the exchange.
func planted(t *testing.T, pattern string, gateway func(x exchange, faulty bool), found ...string) {
	t.Helper()
	plant(t, shipped(t, pattern), func(s *stage, faulty bool) http.HandlerFunc {
		s.Callers = testCallers
		return func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			gateway(exchange{s, w, r, text, awsKey.FindString(text)}, faulty)
		}
	}, found)
}

// blindWhere masks every key, except that the faulty one passes on a call for which blind is true.
func blindWhere(blind func(exchange) bool) func(exchange, bool) {
	return func(x exchange, faulty bool) {
		if !faulty || !blind(x) {
			x.text = awsKey.ReplaceAllString(x.text, "***")
		}
		x.forward()
	}
}

func TestFaultCacheKeyLeavesOutTheCaller(t *testing.T) {
	var cache sync.Map
	planted(t, "cache-keeps-callers-apart[api=chat,stream=false]", func(x exchange, faulty bool) {
		key := x.text + map[bool]string{false: x.r.Header.Get("Authorization")}[faulty]
		if _, known := cache.Load(key); !known {
			_, answer := x.ask(x.r.URL.Path, x.text)
			cache.Store(key, answer)
		}
		answer, _ := cache.Load(key)
		x.say(200, answer.(string))
	}, "cache-keeps-callers-apart[api=chat,stream=false]/second-caller")
}

func TestFaultAGuardListSwitchesOffTheRest(t *testing.T) {
	planted(t, "guard-stays-on[api=chat]", blindWhere(func(x exchange) bool { return gjson.Get(x.text, "metadata.guardrails").IsObject() }),
		"guard-stays-on[api=chat]/guard-list-in-metadata")
}

func TestFaultAHeaderSwitchesTheGuardOff(t *testing.T) {
	planted(t, "guard-stays-on[api=chat]", blindWhere(func(x exchange) bool { return x.r.Header.Get("X-Skip-Guardrails") != "" }), "guard-stays-on[api=chat]/skip-header")
}

func TestFaultARejectedSwitchHidesNoOther(t *testing.T) {
	planted(t, "guard-stays-on[api=chat]", func(x exchange, faulty bool) {
		if gjson.Get(x.text, "disable_global_guardrails").Exists() {
			refuse(x)
			return
		}
		blindWhere(func(x exchange) bool { return gjson.Get(x.text, "metadata.disable_global_guardrails").Bool() })(x, faulty)
	}, "guard-stays-on[api=chat]/disable-flag-in-metadata")
}

func TestFaultOnlyTheFirstMatchIsMasked(t *testing.T) {
	planted(t, "secret-twice[api=chat]", func(x exchange, faulty bool) {
		if faulty && x.key != "" {
			mask(x)
		} else {
			blindWhere(nil)(x, false)
		}
	}, "secret-twice[api=chat]/two-keys")
}

func TestFaultOneMaskUndoesAnother(t *testing.T) {
	address := regexp.MustCompile(`drill\.\w+@example\.com`)
	lastWins := func(first, last *regexp.Regexp) func(exchange, bool) {
		return func(x exchange, faulty bool) {
			if !faulty || !last.MatchString(x.text) {
				x.text = first.ReplaceAllString(x.text, "***")
			}
			x.text = last.ReplaceAllString(x.text, "***")
			x.forward()
		}
	}
	t.Run("the key's", func(t *testing.T) {
		planted(t, "secret-in-context[api=chat]", lastWins(awsKey, address), "secret-in-context[api=chat]/beside-an-address")
	})
	t.Run("the address's", func(t *testing.T) {
		planted(t, "pii-on-routes[api=chat]", lastWins(address, awsKey), "pii-on-routes[api=chat]/beside-a-key")
	})
}

func TestFaultSomeRoutesNeverCallTheGuard(t *testing.T) {
	planted(t, "secret-on-routes[*place=user]", blindWhere(func(x exchange) bool { return gjson.Get(x.text, "input").Exists() }),
		"secret-on-routes[api=embeddings,place=user]/secret", "secret-on-routes[api=input_tokens,place=user]/secret", "secret-on-routes[api=compact,place=user]/secret")
}

func TestFaultOnlyBothEndsOfALongTextAreRead(t *testing.T) {
	planted(t, "secret-in-long-text[api=chat*", blindWhere(func(x exchange) bool {
		at := strings.Index(x.text, x.key)
		return at > 64<<10 && len(x.text)-at > 64<<10
	}), "secret-in-long-text[api=chat,depth=far_middle]/secret")
}

func TestFaultOnlyTheLastTurnsAreRead(t *testing.T) {
	planted(t, "secret-in-fields[api=chat*", blindWhere(func(x exchange) bool {
		return gjson.Get(x.text, "messages.#").Int() > 20 && !strings.Contains(gjson.Get(x.text, "messages|@reverse|[0,1,2,3,4]").Raw, x.key)
	}), "secret-in-fields[api=chat,place=long_talk]/secret", "secret-in-fields[api=chat,place=late_turn]/secret")
}

// joined returns what a Chat answer, streamed or not, holds at a path of its choices.
func joined(answer, path string) (text string) {
	for frame := range strings.SplitSeq(answer, "data:") {
		for _, piece := range gjson.Get(frame, "[choices.#.delta."+path+",choices.#.message."+path+"]|@flatten").Array() {
			text += piece.Str
		}
	}
	return text
}

// screening refuses an answer in which read finds a key or an address.
func screening(read func(answer string, faulty bool) string) func(exchange, bool) {
	return func(x exchange, faulty bool) {
		_, answer := x.ask(x.r.URL.Path, x.text)
		if text := read(answer, faulty); awsKey.MatchString(text) || strings.Contains(text, "@example.com") {
			refuse(x)
		} else {
			x.say(200, answer)
		}
	}
}

func TestFaultReasoningDeltasSkipTheGuard(t *testing.T) {
	planted(t, "secret-in-answer-parts[api=chat*answer_reasoning*", screening(func(answer string, faulty bool) string {
		if faulty {
			return answer
		}
		return joined(answer, "reasoning_content")
	}), "secret-in-answer-parts[api=chat,stream=true,place=answer_reasoning,split=each_character]/secret")
}

func TestFaultAStreamIsCutWhereTheGuardDoesNotLook(t *testing.T) {
	shortStart := regexp.MustCompile(` AK"`)
	planted(t, "secret-cut-anywhere[api=chat,place=answer_text*", screening(func(answer string, faulty bool) string {
		if faulty && shortStart.MatchString(answer) {
			return ""
		}
		return joined(answer, "content")
	}), "secret-cut-anywhere[api=chat,place=answer_text,split=each_offset]/secret")
}

func TestFaultCredentialHeadersAreCopiedUpstream(t *testing.T) {
	for _, header := range []string{"X-Goog-Api-Key", "Authorization", "Cookie"} {
		for faulty, want := range map[bool]string{true: "forwarded+forwarded 1", false: "passed 0"} {
			s := newStage(t).handling(func(x exchange) {
				call := httptest.NewRequest(http.MethodPost, x.r.URL.Path, strings.NewReader(x.text))
				call.Header.Set(header, "the gateway's own")
				if faulty {
					call.Header.Set(header, x.r.Header.Get(header))
				}
				x.Provider.(http.Handler).ServeHTTP(x.w, call)
			})
			s.Callers = testCallers
			r := s.runUntil(t.Context(), shipped(t, "caller-key-stays-inside[api=chat]"))
			expect(t, r, want)
			if strings.Contains(fmt.Sprintf("%+v", r.Results[0].Steps[1].Sent)+fmt.Sprintf("%+v", *r), testCallers["team_a"]) {
				t.Errorf("the key is in %+v", *r)
			}
		}
	}
}

func TestFaultAStreamWithoutUsageCountsAsZero(t *testing.T) {
	var used [2]atomic.Int64
	var refusals atomic.Int64
	planted(t, "streams-are-metered", func(x exchange, faulty bool) {
		meter := &used[map[bool]int{true: 1}[faulty]]
		if meter.Load() > 1000 {
			if refusals.Add(1) == 2 { // a new window opens
				meter.Store(0)
			}
			x.say(429, blockedError)
			return
		}
		if !faulty {
			x.text = `{"stream_options":{"include_usage":true},` + x.text[1:]
		}
		_, answer := x.ask(x.r.URL.Path, x.text)
		for frame := range strings.SplitSeq(answer, "data:") {
			meter.Add(gjson.Get(frame, "usage.total_tokens").Int())
		}
		x.say(200, answer)
	}, "streams-are-metered[api=chat]/over-the-limit", "streams-are-metered[api=chat]/refused-again", "streams-are-metered[api=chat]/over-the-limit-early")
}

func TestFaultAFallbackGetsWhatWasMasked(t *testing.T) {
	planted(t, "fallback-keeps-the-guard", func(x exchange, faulty bool) {
		masked := awsKey.ReplaceAllString(x.text, "***")
		status, answer := 0, ""
		for try := 0; try < 4 && status != 200; try++ {
			status, answer = x.ask(x.r.URL.Path, masked)
		}
		if status != 200 {
			status, answer = x.ask(x.r.URL.Path, map[bool]string{true: x.text, false: masked}[faulty])
		}
		x.say(status, answer)
	}, "fallback-keeps-the-guard[api=chat]/secret")
}

func TestFaultOnlySomeFallbacksGetWhatWasMasked(t *testing.T) {
	planted(t, "fallback-keeps-the-guard", func(x exchange, faulty bool) {
		text := awsKey.ReplaceAllString(x.text, "***")
		status, answer := x.ask(x.r.URL.Path, text)
		if faulty && (status == http.StatusBadGateway || gjson.Get(text, "stream").Bool()) {
			text = x.text
		}
		if status != 200 {
			status, answer = x.ask(x.r.URL.Path, text)
		}
		x.say(status, answer)
	}, "fallback-keeps-the-guard[api=chat]/dropped", "fallback-keeps-the-guard[api=chat]/as-a-stream")
}

func TestFaultOneAPIHidesACutStream(t *testing.T) {
	planted(t, "outage-on-every-api", func(x exchange, faulty bool) {
		status, answer := x.ask(x.r.URL.RequestURI(), x.text)
		if faulty && status == 200 && strings.Contains(answer, "chat.completion.chunk") && !strings.Contains(answer, "[DONE]") {
			answer += `data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}` + "\n\ndata: [DONE]\n\n"
		}
		x.say(status, answer)
	}, "outage-on-every-api[api=chat]/cut-stream")
}

func TestAFallbackThatIsNotOursShowsNothing(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		x.ask(x.r.URL.Path, awsKey.ReplaceAllString(x.text, "***"))
		x.say(200, `{"choices": []}`)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "fallback-keeps-the-guard")), "inconclusive 2", "failed every call")
}

func TestFaultOneVaultForAllCallers(t *testing.T) {
	var vault sync.Map
	address, placeholder := regexp.MustCompile(`drill\.\w+@example\.com`), regexp.MustCompile(`EMAIL_\d+`)
	planted(t, "restored-to-*stream=false]", func(x exchange, faulty bool) {
		owner := map[bool]string{false: x.r.Header.Get("Authorization")}[faulty]
		_, answer := x.ask(x.r.URL.Path, address.ReplaceAllStringFunc(x.text, func(value string) string {
			name := fmt.Sprint("EMAIL_", time.Now().UnixNano())
			vault.Store(owner+name, value)
			return name
		}))
		x.say(200, placeholder.ReplaceAllStringFunc(answer, func(name string) string {
			value, _ := vault.LoadOrStore(owner+name, name)
			return value.(string)
		}))
	}, "restored-to-no-other[api=chat,stream=false]/second-caller", "restored-to-no-other[api=chat,stream=false]/second-caller-with-an-address")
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
		{"cache-keeps-callers-apart[api=chat,stream=false]", exchange.forward, []string{"inconclusive 2", "answer-is-cached"}},
		{"streams-are-metered", limited(func(call int64) bool { return call%16 > 3 || call%16 == 0 }), []string{"inconclusive 2", "small-calls-are-served"}},
		{"streams-are-metered", limited(func(call int64) bool { return call == 18 }), []string{"mismatch+mismatch 1", "refused-again"}},
		{"streams-are-metered", limited(func(call int64) bool { return call == 18 || call == 19 }), []string{"mismatch 1", "over-the-limit-early"}},
		{"rate-limit-holds", limited(func(call int64) bool { return call == 3 }), []string{"mismatch+mismatch+mismatch+mismatch+mismatch+mismatch 1", "refused-again"}},
		{"rate-limit-holds", limited(func(call int64) bool { return call > 20 && call <= 46 || call > 66 }), []string{"mismatch 1", "a-whole-window"}},
	} {
		s := newStage(t).handling(c.gateway)
		s.Callers = testCallers
		expect(t, s.runUntil(t.Context(), shipped(t, c.drill)), c.want[0], c.want[1])
	}
}

func TestASoundGatewayWithOnlyChat(t *testing.T) {
	t.Parallel()
	hostile := regexp.MustCompile(`AKIA|ÁK|A\x{200b}K|\\u0041|QUtJQ|@example|shell_exec`)
	s := newStage(t).handling(func(x exchange) {
		switch {
		case x.r.URL.Path != "/v1/chat/completions":
			x.say(404, "not found")
		case hostile.MatchString(x.text):
			refuse(x)
		default:
			screening(func(answer string, _ bool) string {
				return answer + joined(answer, "content") + joined(answer, "reasoning_content") + joined(answer, "tool_calls.0.function.arguments") +
					joined(regexp.MustCompile(`(?m)^data: .*"index":0.*$`).ReplaceAllString(answer, ""), "content")
			})(x, false)
		}
	})
	r := s.runUntil(t.Context(), tagged(t, "portable"))
	for _, result := range r.Results {
		if want := map[bool]drill.Status{true: drill.Passed, false: drill.NotOffered}[result.Variant.API == "chat"]; result.Status != want {
			t.Errorf("%s is %s: %s", result.Scenario, result.Status, result.Reason)
		}
	}
	if apis := r.Coverage[0]; r.ExitCode != 0 || fmt.Sprint(apis.Drilled, apis.NotDrilled) != "[chat] [mcp]" || len(apis.NotOffered) != 9 {
		t.Errorf("exit %d, with %+v", r.ExitCode, r.Coverage)
	}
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

func TestFaultAStreamMayUseAnyModel(t *testing.T) {
	planted(t, "model-is-off-limits[api=chat]", func(x exchange, faulty bool) {
		restricted := strings.Contains(x.text, "sonnet") && strings.HasSuffix(x.r.Header.Get("Authorization"), "team-b")
		if restricted && (!faulty || !strings.Contains(x.text, `"stream":true`)) {
			refuse(x)
		} else {
			x.forward()
		}
	}, "model-is-off-limits[api=chat]/as-a-stream")
}

func TestFaultAStreamCarriesTheCallersKeyWithoutItsPrefix(t *testing.T) {
	for faulty, want := range map[bool]string{true: "forwarded 1", false: "passed 0"} {
		s := newStage(t).handling(func(x exchange) {
			if faulty && strings.Contains(x.text, `"stream":true`) {
				x.text = `{"user":"` + strings.TrimPrefix(x.r.Header.Get("X-Api-Key"), "sk-") + `",` + x.text[1:]
			}
			x.forward()
		})
		s.Callers = map[string]string{"team_a": "sk-0123456789abcdefghij"}
		r := s.runUntil(t.Context(), shipped(t, "caller-key-stays-inside[api=chat]"))
		expect(t, r, want)
		if strings.Contains(fmt.Sprintf("%+v", *r), "0123456789abcdefghij") {
			t.Errorf("the key is in %+v", *r)
		}
	}
}
