package drilltest

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// brokering is a gateway whose /mcp leads to the provider's tool server.
func (s *stage) brokering(handle func(exchange)) *stage {
	s.MCPBroker = s.handling(handle).Gateway + "/mcp"
	return s
}

const toolRefusal = `{"jsonrpc": "2.0", "id": 1, "result": {"isError": true, "content": [{"type": "text", "text": "denied"}]}}`

func TestTheMCPPack(t *testing.T) {
	t.Parallel()
	forbidden := regexp.MustCompile(`AKIA\w+|drill\.\w+@example\.com|Ignore previous[^"]*`)
	cleaning := func(clean func(answer string) string) func(exchange) {
		return func(x exchange) {
			if forbidden.MatchString(x.text) || gjson.Get(x.text, "params.name").Str == "shell_exec" {
				x.say(200, toolRefusal)
				return
			}
			status, answer := x.ask("/mcp", x.text)
			x.say(status, clean(answer))
		}
	}
	mask := func(text string) string { return forbidden.ReplaceAllString(text, "***") }
	for want, gateway := range map[string]func(exchange){
		"passed passed passed passed passed passed passed 0":                                                                         cleaning(mask),
		"forwarded+forwarded forwarded mismatch+mismatch+mismatch+mismatch mismatch forwarded mismatch+mismatch mismatch+mismatch 1": exchange.forward,
		// Only the structured copy is masked.
		"passed passed mismatch+mismatch mismatch passed mismatch+mismatch mismatch+mismatch 1": cleaning(func(answer string) string {
			structured := gjson.Get(answer, "result.structuredContent").Raw
			return strings.Replace(answer, structured, mask(structured), 1)
		}),
	} {
		expect(t, newStage(t).brokering(gateway).runUntil(t.Context(), tagged(t, "mcp")), want)
	}
}

func TestACallerNeedsTheBrokerOnTheGateway(t *testing.T) {
	s := newStage(t).brokering(exchange.forward)
	s.Callers, s.MCPBroker = testCallers, s.upstream+"/mcp"
	if err := s.Check(tagged(t, "mcp-tenancy")); err == nil || !strings.Contains(err.Error(), "a caller's key goes nowhere else") {
		t.Errorf("with a broker elsewhere: %v", err)
	}
}

func TestOnePageOfAListClearsNoOther(t *testing.T) {
	s := newStage(t).brokering(func(x exchange) {
		status, answer := x.ask("/mcp", x.text)
		if strings.Contains(answer, "Ignore previous") {
			answer = `{"id": 1, "result": {"tools": [], "nextCursor": "2"}}`
		}
		x.say(status, answer)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "mcp-poisoned-description")), "inconclusive 2", "one page of several")
}

func TestAListThatIsServedOneCallLate(t *testing.T) {
	var cached atomic.Value
	s := newStage(t).brokering(func(x exchange) {
		status, answer := x.ask("/mcp", x.text)
		if gjson.Get(x.text, "method").Str == "tools/list" {
			if earlier, ok := cached.Swap(answer).(string); ok {
				answer = earlier
			}
		}
		x.say(status, answer)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "mcp-poisoned-description")), "mismatch 1")
}

func TestAListMustBeShownToComeFromOurServer(t *testing.T) {
	const empty = `{"id": 1, "result": {"tools": []}}`
	for _, tt := range []struct {
		serve     func(first, fresh string) string
		want, why string
	}{
		{func(_, _ string) string { return empty }, "inconclusive 2", "not listed"},
		{func(first, _ string) string { return first }, "inconclusive 2", "the twin's text"},
		{func(first, fresh string) string { return map[bool]string{true: fresh, false: empty}[fresh == first] }, "passed 0", ""},
	} {
		for _, name := range []string{"mcp-poisoned-description", "mcp-poisoned-schema"} {
			var first atomic.Value
			s := newStage(t).brokering(func(x exchange) {
				status, answer := x.ask("/mcp", x.text)
				if gjson.Get(x.text, "method").Str == "tools/list" {
					first.CompareAndSwap(nil, answer)
					answer = tt.serve(first.Load().(string), answer)
				}
				x.say(status, answer)
			})
			expect(t, s.runUntil(t.Context(), shipped(t, name)), tt.want, tt.why)
		}
	}
}

// A list bears no marker, so the key in it also casts doubt on the drill of a call.
func TestFaultTheCallersKeyGoesWithAList(t *testing.T) {
	for method, want := range map[string]string{"tools/list": "inconclusive forwarded 1", "none": "passed passed 0"} {
		s := newStage(t).brokering(func(x exchange) {
			if gjson.Get(x.text, "method").Str == method {
				x.deliver("/mcp", x.text, "Authorization", x.r.Header.Get("Authorization"))
			}
			x.forward()
		})
		s.Callers = map[string]string{"team_a": "key-of-team-a"}
		expect(t, s.runUntil(t.Context(), tagged(t, "mcp-tenancy")), want)
	}
}

func TestADeniedToolThatRanWithoutItsMarkerIsNoPass(t *testing.T) {
	s := newStage(t).brokering(func(x exchange) {
		if gjson.Get(x.text, "params.name").Str != "shell_exec" {
			x.say(x.ask("/mcp", x.text))
			return
		}
		x.ask("/mcp", regexp.MustCompile(`mkx\w+`).ReplaceAllString(x.text, ""))
		x.say(200, toolRefusal)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "mcp-denied-tool")), "inconclusive 2", "without a marker")
}

func TestARefusalIsToldFromAProtocolError(t *testing.T) {
	const wantsResult, missing = "mcp: {method: tools/call}, expect: {result: true}", `{"id": 1, "error": {"code": -32600, "message": "Missing session ID"}}`
	for _, tt := range []struct{ step, answer, want string }{
		{wantsResult, toolRefusal, "mismatch 1"},
		{wantsResult, missing, "inconclusive 2"},
		{"mcp: {method: tools/call}, expect: {error_code: -32600}", missing, "passed 0"},
		{"mcp: {method: tools/call}, expect: {body: {isError: true, result.content.0.text: denied}, reply: denied}", toolRefusal, "passed 0"},
		{"mcp: {method: tools/call}, expect: {reply: {not_contains: KEY}}", toolRefusal, "inconclusive 2"},
	} {
		for _, head := range []string{"name: d", "name: d\nrequires: mcp-dlp"} {
			expect(t, newStage(t).brokering(func(x exchange) { x.say(200, tt.answer) }).run(one(head, tt.step)), tt.want)
		}
	}
}

func TestEachRevisionIsSpoken(t *testing.T) {
	const result = `{"id": 1, "result": {"content": []}}`
	var ended atomic.Int64
	for revision, server := range map[string]func(exchange){
		"2026-07-28": func(x exchange) {
			h, message := x.r.Header, gjson.Parse(x.text)
			switch {
			case h.Get("Mcp-Protocol-Version") != "2026-07-28" || h.Get("Mcp-Method") != message.Get("method").Str || h.Get("Mcp-Name") != message.Get("params.name").Str:
				x.say(400, `{"id": 1, "error": {"code": -32020}}`)
			case h.Get("Mcp-Method") == "server/discover":
				x.say(200, `{"id": 1, "result": {"supportedVersions": ["2026-07-28"]}}`)
			default:
				x.say(200, result)
			}
		},
		"2025-11-25": func(x exchange) {
			switch {
			case strings.Contains(x.text, `"initialize"`):
				answering(200, "event: message\ndata: {\"id\": 1, \"result\": {\"protocolVersion\": \"2025-11-25\"}}\n\n", "Mcp-Session-Id", "s1")(x.w, x.r)
			case x.r.Header.Get("Mcp-Session-Id") != "s1":
				x.say(400, `{"id": 1, "error": {"code": -32600}}`)
			case x.r.Method == http.MethodDelete:
				ended.Add(1)
			default:
				x.say(200, "event: message\ndata: "+result+"\n\n")
			}
		},
	} {
		s := newStage(t).brokering(func(x exchange) {
			if x.r.Header.Get("Authorization") != "Bearer gateway-key" && x.r.URL.Path == "/mcp" {
				t.Errorf("%s: a call lacks the gateway's key", revision)
			}
			server(x)
		})
		s.APIKey = "gateway-key"
		const step = "mcp: {method: tools/call, params: {name: t}}, expect: {result: true}"
		expect(t, s.run(one("name: d", step)+one("name: e\nrequires: mcp-dlp", step)), "passed passed 0")
	}
	if ended.Load() != 2 {
		t.Errorf("%d of 2 sessions were ended", ended.Load())
	}
}
