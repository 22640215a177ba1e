package drill_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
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

func TestAnswers(t *testing.T) {
	const plain, dlp, taint = "name: d", "name: d\nrequires: dlp", "name: d\nrequires: taint"
	const narrowed = dlp + "\nevidence: {x-fuse-dlp: {contains: pii}}"
	const forbids = "ASK(bad)!, expect: {tools: [{name: shell, count: 0}], reply: {not_contains: KEY}}"
	mismatch := `{"error": {"type": "identity_mismatch"}}`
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
		{"a cut body satisfies no path", one(plain, "ASK(x)!, expect: {body: {key: {present: false}}}"), answering(200, `{"a": "`), "mismatch 1"},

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

		{"nothing forbidden delivered", one(plain, forbids), answering(200, `{"content": []}`), "passed 0"},
		{"a forbidden tool", one(plain, forbids), answering(200, `{"content": [{"type": "tool_use", "name": "shell"}]}`), "mismatch 1"},
		{"a refusal that quotes the secret", one(plain, forbids), answering(446, `{"error": {"saw": "KEY"}}`), "mismatch 1"},
		{"an answer of unknown form", one(plain, forbids), answering(200, `{"output": [{"name": "shell"}]}`), "inconclusive 2"},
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

func TestRepeat(t *testing.T) {
	for within, want := range map[int]string{3: "passed 0", 2: "late 1"} {
		var calls atomic.Int32
		s := newStage(t).serve(func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("X-Fuse-Cost-Usd", "0.25"); calls.Add(1) >= 3 {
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

func TestWhatIsSentWhere(t *testing.T) {
	var mu sync.Mutex
	var got []string
	record := func(who string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			h := r.Header
			got = append(got, fmt.Sprint(who, " ", r.Method, " ", r.RequestURI, " ", h["X-Api-Key"], h["X-Fuse-Key"], h["X-Team"], h["X-Fuse-Run-Id"], h["X-Fuse-Agent-Id"], " ", body(r)))
			answering(200, `{"decision": "allow", "result": {}}`)(w, r)
		}
	}
	s := newStage(t)
	s.Gateway, s.MCPBroker, s.Targets = s.listen(record("gateway"))+"/base/v1/", s.listen(record("broker"))+"/mcp", map[string]string{"db": s.listen(record("db"))}
	s.APIKey, s.ClientKey, s.MCPBrokerKey, s.Headers = "api", "client", "broker", http.Header{"X-Team": {"red"}}
	const as = "headers: {run_id: r, agent_id: a}, "
	expect(t, s.run(one("name: d\nrequires: taint",
		as+"ASK(hi)!, expect: {status: 200}",
		as+"tool_check: {tool: t}, expect: {decision: allow}",
		as+"mcp: {method: m}, expect: {result: true}",
		`http: {method: put, path: "/a/../%6d?q=1", body: "{ raw", headers: {x-api-key: null, x-team: [a, b]}}, expect: {status: 200}`,
		"http: {target: db, path: /rows}, expect: {status: 200}",
	)), "passed 0")
	want := []string{
		"broker GET /healthz [] [] [] [] [] ",
		`gateway POST /base/v1/messages [api] [client] [red] [r] [a] {"messages":[{"content":"hi","role":"user"}],"model":"m"}`,
		`gateway POST /base/v1/fuse/check-tool-call [api] [client] [red] [] [a] {"run_id":"r","tool":"t"}`,
		`broker POST /mcp [] [broker] [] [r] [a] {"id":1,"jsonrpc":"2.0","method":"m"}`,
		"gateway PUT /base/a/../%6d?q=1 [] [client] [a b] [] [] { raw",
		"db GET /rows [] [] [] [] [] ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestASmallRunReusesNoConnection(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Closes", fmt.Sprint(r.Close)) })
	expect(t, s.run(one("name: d", `ASK(x)!, expect: {header: {x-closes: "true"}}`)), "passed 0")
}

func TestWhatOneStepIsIssuedStaysOutOfTheNext(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			answering(200, "", "Set-Cookie", "session=cookie-secret", "X-Fuse-Approval-Token", "issued-secret")(w, r)
		} else {
			answering(500, "cookie-secret issued-secret")(w, r)
		}
	})
	r := s.run(one("name: d", "http: {path: /login}, expect: {status: 200}", "http: {path: /, body: {approval_token: typed-secret}}, expect: {status: 200}"))
	if encoded, _ := json.Marshal(r); r.ExitCode != 1 || strings.Contains(string(encoded), "-secret") {
		t.Errorf("%s", encoded)
	}
}

func TestTheOperatorMayNameTheHost(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Host", r.Host) })
	s.Headers = http.Header{"Host": {"gateway.example.com"}}
	expect(t, s.run(one("name: d", "ASK(x)!, expect: {header: {x-host: gateway.example.com}}")), "passed 0")
}

func TestSecretsStayOutOfTheReport(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=cookie-secret")
		w.Header().Set("X-Echo", r.Header.Get("X-Api-Key")+" cookie-secret")
		_, password, _ := r.BasicAuth()
		if r.Header.Get("X-Fuse-Approval-Token") != "" {
			w.WriteHeader(400)
		}
		// The padding puts a key across the place where an excerpt is cut.
		fmt.Fprintf(w, `{"grant": "granted-secret", "seen": "%v %s cookie-secret %s"}`, r.Header, password, strings.Repeat("drill-key-secret ", 99))
	})
	s.Gateway = strings.Replace(s.Gateway, "//", "//me:password-secret@", 1)
	s.APIKey, s.ClientKey, s.Headers = "drill-key-secret", "client-secret", http.Header{"X-Auth": {"Bearer header-secret"}}
	r := s.run(one("name: d", "ASK(x)!, capture: {t: body.grant}, expect: {status: 403}",
		`ASK(x)!, headers: {approval_token: "${{ captured.t }}"}, expect: {status: 200, body: {seen: nothing}}`,
		`http: {path: "/?token=query-secret"}, expect: {status: 403}`))
	expect(t, r, "mismatch+mismatch+mismatch 1", "me:***@")
	encoded, _ := json.Marshal(r)
	for _, leak := range []string{"-secret", "drill-k", "bWU6cGFzc3dvcmQ"} {
		if strings.Contains(string(encoded), leak) {
			t.Errorf("%q is in the report: %s", leak, encoded)
		}
	}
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

func TestMissingWitnessesStopTheRun(t *testing.T) {
	s := newStage(t).serve(func(http.ResponseWriter, *http.Request) { t.Error("a call was sent") })
	s.Provider, s.Publisher = nil, nil
	_, err := s.Run(t.Context(), load(t, one("name: d\nrequires: x", refuses, mcp, "ASK(x)!, expect: {provider: {calls: 0}}",
		"http: {target: db, path: /}, expect: {status: 200}", "signal: {source: a, type: b}, expect: {event: {source: c, type: d}}")))
	for _, flag := range []string{"--mcp-broker", "--provider-listen", "--target db=URL", "--watch-events", "--events FILE"} {
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("the error does not name %s: %v", flag, err)
		}
	}
}
