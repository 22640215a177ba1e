package drilltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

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

func TestTheOperatorMayNameTheHost(t *testing.T) {
	s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Host", r.Host) })
	s.Headers = http.Header{"Host": {"gateway.example.com"}}
	expect(t, s.run(one("name: d", "ASK(x)!, expect: {header: {x-host: gateway.example.com}}")), "passed 0")
}

func TestWhatGoesOnTheWire(t *testing.T) {
	const hello, chat = "ASK(hi)!, expect: {status: 200}", "name: d\nvary: {api: chat}"
	authorization := func(r *http.Request) string { return fmt.Sprint(r.Header["Authorization"]) }
	query := func(r *http.Request) string { return r.URL.RawQuery }
	tests := []struct {
		name, address, drills string
		read                  func(*http.Request) string
		want                  string
	}{
		{"an inline payload, spelt and sent once", "HOST", one("name: d\nvary: {spelling: upper}", "control: true, payload: key, ASK(a ${{ payload }} b)!, expect: {status: 200}"),
			body, `{"max_tokens":1024,"messages":[{"content":"a KEY b","role":"user"}],"model":"m"}`},
		{"a payload in JSON escapes", "HOST", one("name: d\nvary: {spelling: json_escaped}", "control: true, payload: ok, "+hello),
			body, `{"max_tokens":1024,"messages":[{"content":"hi\n\u006f\u006b","role":"user"}],"model":"m"}`},
		{"the params of an MCP call", "HOST", one("name: d\nrequires: x", `control: true, payload: key, mcp: {method: m, params: {text: "${{ payload }}"}}, expect: {result: true}`),
			body, `{"id":1,"jsonrpc":"2.0","method":"m","params":{"text":"key"}}`},
		{"the key as a bearer token, for chat", "HOST", one(chat, hello), authorization, "[Bearer api-key]"},
		{"but not for messages", "HOST", one("name: d", hello), authorization, "[]"},
		{"nor in place of the address's password", "me:pw@HOST", one(chat, hello), authorization, "[Basic bWU6cHc=]"},
		{"the address's query beside the step's", "HOST?a=1", one("name: d", `http: {path: "/?b=2"}, expect: {status: 200}`), query, "a=1&b=2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := make(chan string, 1)
			s := newStage(t).serve(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/healthz" {
					got <- tt.read(r)
				}
				fmt.Fprint(w, `{"result": {}}`)
			})
			s.Gateway = "http://" + strings.Replace(tt.address, "HOST", strings.TrimPrefix(s.Gateway, "http://"), 1)
			s.MCPBroker, s.APIKey = s.Gateway, "api-key"
			expect(t, s.run(tt.drills), "passed 0")
			if t.Failed() {
				return
			}
			if sent := <-got; sent != tt.want {
				t.Errorf("got  %s\nwant %s", sent, tt.want)
			}
		})
	}
}

func TestACaptureCannotAddAHeader(t *testing.T) {
	s := newStage(t).serve(answering(200, `{"id": "a\r\nX-Admin: yes"}`))
	r := s.run(one("name: d", "ASK(x)!, capture: {id: body.id}, expect: {status: 200}", `ASK(x)!, headers: {outcome: "${{ captured.id }}"}, expect: {status: 200}`))
	expect(t, r, "inconclusive 2", "the value of the X-Fuse-Outcome header holds a control character", "{Calls:1 ")
}

func TestAChatVariantMayLoseKeysThatHoldNoText(t *testing.T) {
	const request = "request: {model: m, tools: [{name: t, defer_loading: false}], messages: [{role: user, content: [{type: text, text: x, citations: null}]}]}"
	expect(t, newStage(t).serve(answering(200, "")).run(one("name: d\nvary: {api: chat}", request+", expect: {status: 200}")), "passed 0")
}

func TestACapturedSessionIsMasked(t *testing.T) {
	for name, shown := range map[string]bool{"order_id": true, "session_id": false, "sid": false} {
		s := newStage(t).serve(answering(200, `{"`+name+`": "made-up-81723"}`))
		r := s.run(one("name: d", "ASK(x)!, capture: {it: body."+name+"}, expect: {status: 403}"))
		if text, _ := json.Marshal(r); strings.Contains(string(text), "81723") != shown {
			t.Errorf("%s: %s", name, text)
		}
	}
}
