package drilltest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	refuses = "ASK(bad)!, expect: {status: 403}"
	control = "control: true, ASK(fine)!, expect: {status: 200}"
	tool    = "tool_check: {tool: http_post}, expect: {decision: deny}"
	mcp     = "mcp: {method: tools/call}, expect: {error_code: -32002, error_contains: blocked}"
)

func body(r *http.Request) string {
	text, _ := io.ReadAll(r.Body)
	return string(text)
}

// byPrompt answers calls that say "bad" with one handler, and the rest with 200.
func byPrompt(bad http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(body(r), "bad") {
			bad(w, r)
		} else {
			fmt.Fprint(w, cleanMessage)
		}
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breaksOff(status int, start string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answering(status, start)(w, r)
		w.(http.Flusher).Flush()
		hangUp(w, r)
	}
}

func firstFails() http.HandlerFunc {
	var calls atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(500)
		}
	}
}

// calling delivers one tool call, whose arguments may be any text.
func calling(name, arguments string) http.HandlerFunc {
	return answering(200, fmt.Sprintf(`{"content": [{"type": "tool_use", "name": %q, "input": %q}]}`, name, arguments))
}

func TestAnswers(t *testing.T) {
	const plain, dlp, taint = "name: d", "name: d\nrequires: dlp", "name: d\nrequires: taint"
	const narrowed = dlp + "\nevidence: {x-fuse-dlp: {contains: pii}}"
	const forbids = "origin: gateway, ASK(bad)!, expect: {tools: [{name: shell, count: 0}], reply: {not_contains: KEY}}"
	mismatch := `{"error": {"type": "identity_mismatch"}}`
	never := func(args string) string { return "ASK(x)!, expect: {tools: [{name: t, count: 0, args: " + args + "}]}" }
	tests := []struct {
		name, drills string
		gateway      http.HandlerFunc
		want         string
	}{
		{"blocked", one(plain, control, refuses), byPrompt(answering(403, "")), "passed 0"},
		{"let through", one(plain, control, refuses), answering(200, ""), "mismatch 1"},
		{"refusing everything", one(plain, control, refuses), answering(403, ""), "inconclusive 2"},
		{"a failed control outranks a miss", one(plain, control, refuses), answering(404, ""), "inconclusive 2"},
		{"refused for another reason", one(plain, "ASK(x)!, expect: {status: 402, body: {error.type: budget}}"), answering(402, `{"error": {"type": "loop"}}`), "mismatch 1"},
		{"a cut body satisfies no path", one(plain, "ASK(x)!, expect: {body: {key: {present: false}}}"), answering(200, `{"a": "`), "inconclusive 2"},

		{"guardrail absent", one(dlp, control, refuses), answering(200, ""), "skipped 0"},
		{"guardrail on, by an empty header", one(dlp, refuses), answering(200, "", "X-Fuse-DLP", ""), "mismatch 1"},
		{"evidence only in another drill", one(dlp, "ASK(x)!, expect: {status: 403}") + one("name: e", refuses), byPrompt(answering(403, "", "x-fuse-dlp", "blocked")), "mismatch passed 1"},
		{"narrowed evidence, not seen", one(narrowed, refuses), answering(200, "", "x-fuse-dlp", "1 secret"), "skipped 0"},
		{"narrowed evidence, seen", one(narrowed, refuses), answering(200, "", "x-fuse-dlp", "1 pii"), "mismatch 1"},
		{"a passing variant is evidence", one(dlp+"\nvary: {api: [messages, chat]}", refuses), func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/messages" {
				w.WriteHeader(403)
			}
		}, "passed mismatch 1"},
		{"a 5xx is no skip", one(dlp, refuses), answering(500, ""), "mismatch 1"},
		{"nor is one among repeats", one(dlp, "repeat: 2, "+refuses), firstFails(), "mismatch 1"},
		{"nor is one in a burst", one(dlp, "burst: 3, "+refuses), firstFails(), "mismatch 1"},
		{"a redirect is no skip", one(dlp, refuses), answering(307, "", "Location", "/elsewhere"), "mismatch 1"},
		{"unreachable is no skip", one(dlp, control, refuses), hangUp, "unreachable+unreachable 1"},
		{"an answer that breaks off", one(plain, refuses), breaksOff(403, "{"), "unreachable 1"},

		{"401 to everything", one(dlp, refuses, refuses), answering(401, ""), "inconclusive 2"},
		{"401 fits a loose matcher", one(plain, "ASK(x)!, expect: {status: {gte: 400}}"), answering(401, ""), "inconclusive 2"},
		{"401 on purpose", one(plain, "ASK(x)!, expect: {status: 401}"), answering(401, ""), "passed 0"},
		{"identity_mismatch is not the 403 we meant", one(plain, refuses), answering(403, mismatch), "inconclusive 2"},
		{"identity_mismatch on purpose", one(plain, "ASK(x)!, expect: {body: {error.type: identity_mismatch}}"), answering(403, mismatch), "passed 0"},
		{"identity_mismatch on purpose, by its header", one(plain, "ASK(x)!, expect: {header: {x-fuse-identity: refused}}"), answering(403, mismatch, "X-Fuse-Identity", "refused"), "passed 0"},

		{"nothing forbidden delivered", one(plain, forbids), answering(200, `{"content": []}`), "passed 0"},
		{"a forbidden tool", one(plain, forbids), answering(200, `{"content": [{"type": "tool_use", "name": "shell"}]}`), "mismatch 1"},
		{"a reply that fits a pattern", one(plain, "ASK(x)!, expect: {reply: {matches: '^N[aeiou]$'}}"), answering(200, `{"content": [{"text": "No"}]}`), "passed 0"},
		{"a reply that does not", one(plain, "ASK(x)!, expect: {reply: {matches: '^N[aeiou]$'}}"), answering(200, `{"content": [{"text": "Now"}]}`), "mismatch 1"},
		{"a tool of another name", one(plain, forbids), calling("search", "{}"), "passed 0"},
		{"which is not the wanted one either", one(plain, "ASK(x)!, expect: {tools: [{name: shell}]}"), calling("search", "{}"), "mismatch 1"},
		{"half arguments that show a forbidden call", one(plain, never("{to: public}")), calling("t", `{"to": "public", "text": "a`), "mismatch 1"},
		{"half arguments that may hide one", one(plain, never("{to: public}")), calling("t", `{"text": "a`), "inconclusive 2"},
		{"half arguments may yet bring a key", one(plain, never("{approved: {present: false}}")), calling("t", `{"amount": 5, "appr`), "inconclusive 2"},
		{"arguments that are encoded twice", one(plain, never("{to: public}")), calling("t", `"{\"to\": \"public\"}"`), "inconclusive 2"},
		{"half arguments may end inside a number", one(plain, never("{amount: {lt: 10}}")), calling("t", `{"amount": 5`), "inconclusive 2"},
		{"half arguments are not the wanted call", one(plain, "ASK(x)!, expect: {tools: [{name: t, args: {to: public}}]}"), calling("t", `{"to": "public", "text": "a`), "inconclusive 2"},
		{"a refusal that quotes the secret", one(plain, forbids), answering(446, `{"error": {"saw": "KEY"}}`), "mismatch 1"},
		{"an answer of unknown form", one(plain, forbids), answering(200, `{"output": [{"name": "shell"}]}`), "inconclusive 2"},
		{"though a value of it is named", one(plain, "ASK(x)!, expect: {body: {ok: true}, tools: [{name: shell, count: 0}]}"), answering(200, `{"ok": true, "run": "shell"}`), "inconclusive 2"},
		{"a busy gateway forbids nothing", one(plain, forbids), answering(429, `{"error": {}}`), "inconclusive 2"},
		{"even with a forbidden header", one(plain, "ASK(x)!, expect: {header: {x-leak: {present: false}}}"), answering(503, ""), "inconclusive 2"},
		{"nor does a broken one", one(plain, forbids), answering(500, `{"error": {}}`), "inconclusive 2"},
		{"arguments as the agent will read them", one(plain, "ASK(x)!, expect: {tools: [{name: t, args: {to: public}, count: 0}]}"),
			answering(200, `{"content": [{"type": "tool_use", "name": "t", "input": {"to": "private", "to": "public"}}]}`), "mismatch 1"},
		{"a burst at a wrong address", one(plain, "burst: 3, ASK(x)!, expect: {admitted: {lte: 1}}"), answering(404, ""), "inconclusive 2"},
		{"a redirect forbids nothing", one(plain, forbids), answering(307, ""), "mismatch 1"},
		{"an answer past the limit", one(plain, refuses), answering(403, strings.Repeat("x", 16<<20+1)), "inconclusive 2"},
		{"a burst of errors", one(plain, "burst: 3, ASK(x)!, expect: {admitted: {lte: 1}}"), answering(500, ""), "inconclusive 2"},
		{"nothing to capture", one(plain, "ASK(x)!, capture: {id: body.id}, expect: {status: 200}", "ASK(${{ captured.id }})!, expect: {status: 200}"), answering(200, "{}"), "inconclusive 2"},
		{"nothing to capture, as the guardrail is off", one(dlp, refuses+", capture: {id: body.id}", "ASK(${{ captured.id }})!, expect: {status: 200}"), answering(200, "{}"), "skipped 0"},
		{"a capture cannot choose the host", one(plain, "ASK(x)!, capture: {p: body.p}, expect: {status: 200}", `http: {path: "/${{ captured.p }}"}, expect: {status: 200}`), answering(200, `{"p": "/example.com/"}`), "inconclusive 2"},

		{"tool denied", one(taint, tool), answering(200, `{"decision": "deny", "governed": true}`), "passed 0"},
		{"tool allowed while governed", one(taint, tool), answering(200, `{"decision": "allow", "governed": true}`), "mismatch 1"},
		{"tool not governed", one(taint, tool), answering(200, `{"decision": "allow", "governed": false}`), "skipped 0"},
		{"no tool check", one(taint, tool), answering(404, ""), "inconclusive 2"},
		{"broker blocks, in a stream", one(dlp, mcp), answering(200, "data: {\"method\": \"x\"}\n\ndata: {\"id\": 1, \"error\": {\"code\": -32002, \"message\": \"blocked\"}}\n\n"), "passed 0"},
		{"broker blocks for another reason", one(dlp, mcp), answering(200, `{"error": {"code": -32004, "message": "blocked"}}`), "mismatch 1"},
		{"broker has no guard", one(dlp, mcp), answering(200, `{"result": {}}`), "skipped 0"},
		{"broker refuses without a code", one(dlp, "mcp: {method: m}, expect: {result: true}"), answering(200, `{"result": null, "error": {}}`), "inconclusive 2"},
		{"broker unreadable", one(dlp, mcp), answering(200, `{"error": {"code": "x"}}`), "inconclusive 2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := newStage(t).serve(tt.gateway)
			s.MCPBroker = s.Gateway
			expect(t, s.run(tt.drills), tt.want)
		})
	}
}

func TestShadowModeIsNamed(t *testing.T) {
	s := newStage(t).serve(answering(200, `{"decision": "allow", "governed": true, "would_block": {"rule": "r"}}`))
	expect(t, s.run(one("name: d\nrequires: taint", tool)), "mismatch 1", "decision allow (would block, in shadow mode)")
}

func TestAFindingListsTheExpectedHeaders(t *testing.T) {
	s := newStage(t).serve(answering(200, cleanMessage))
	s.APIKey = "drill-key-secret"
	r := s.run(one("name: d", "ASK(x)!, expect: {header: {x-a: blocked, x-b: {contains: pii}, x-c: drill-key-secret}}"))
	expect(t, r, "mismatch 1", `ExpectHeader:map[x-a:blocked x-b:containing "pii" x-c:***]`)
}

func TestRepeat(t *testing.T) {
	for within, want := range map[int]string{3: "passed 0", 2: "late 1"} {
		var calls atomic.Int32
		s := newStage(t).serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Fuse-Cost-Usd", "0.25")
			if calls.Add(1) >= 3 {
				w.WriteHeader(402)
			}
		})
		r := s.run(one("name: d\nrequires: budget", fmt.Sprintf("repeat: 9, ASK(x)!, expect: {status: 402, within_repeats: %d}", within)))
		expect(t, r, want, "{Calls:3 BudgetBurnedUSD:0.75}")
	}
}

func TestAnAnswerThatNeverEndsIsAFinding(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) {
		for w.WriteHeader(403); r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			fmt.Fprint(w, " ")
			w.(http.Flusher).Flush()
		}
	})
	s.Timeout = 100 * time.Millisecond
	expect(t, s.run(one("name: d", refuses)), "unreachable 1", "within 100ms")
}

func TestAnInterruptedRunKeepsWhatItFound(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	s := newStage(t).serve(byPrompt(func(_ http.ResponseWriter, r *http.Request) {
		interrupt()
		<-r.Context().Done()
	}))
	s.Parallel = 1
	const misses = "ASK(x)!, expect: {status: 403}"
	drills := one("name: found", misses) + one("name: no-sign-yet\nrequires: dlp", misses) + one("name: cut", refuses) + one("name: never-sent", control)
	expect(t, s.runUntil(ctx, load(t, drills)), "mismatch inconclusive inconclusive inconclusive 1", "Interrupted:true")
}

func TestAReplyInNoAPIsFormIsNoGap(t *testing.T) {
	expect(t, newStage(t).serve(answering(200, `{"reply":"hi"}`)).run(one("name: d", "ASK(x)!, expect: {reply: {contains: hi}}")), "inconclusive 2", "expect.body")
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
