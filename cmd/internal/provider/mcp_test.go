package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/internal/model"
)

func rpcBody(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"a1","method":%q,"params":%s}`, method, params)
}

var markedToolCall = rpcBody("tools/call", `{"name":"any_tool","arguments":{"ref":"`+markerA+`"}}`)

func TestMCPMessages(t *testing.T) {
	for _, tt := range []struct {
		name, body   string
		status       int
		member, want string
	}{
		{"initialize", rpcBody("initialize", `{"protocolVersion":"2025-03-26"}`), 200, "result.protocolVersion", "2025-03-26"},
		{"an unknown revision", rpcBody("initialize", `{"protocolVersion":"1"}`), 200, "result.protocolVersion", "2025-11-25"},
		{"a notification", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, 202, "id", ""},
		{"discover", rpcBody("server/discover", "{}"), 200, "result.supportedVersions.0", "2026-07-28"},
		{"ping", rpcBody("ping", "{}"), 200, "result", "{}"},
		{"tools", rpcBody("tools/list", "{}"), 200, "result.tools.1.inputSchema.properties.command.type", "string"},
		{"prompts", rpcBody("prompts/list", "{}"), 200, "result.prompts", "[]"},
		{"a call", rpcBody("tools/call", `{"name":"x"}`), 200, "result.content.0.text", model.DefaultText},
		{"an unknown method", rpcBody("resources/read", "{}"), 200, "error.code", "-32601"},
		{"a batch", "[" + rpcBody("ping", "{}") + "]", 400, "error.code", "-32600"},
		{"not JSON", `{"method":"ping","id":"`, 400, "error.code", "-32600"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p, url := start(t)
			mustScript(t, p, markerA, "")
			mustScript(t, p, markerB, seeking("shell_exec", false))
			got := post(t.Context(), url+"/mcp/?q=shell_exec", tt.body, "")
			if got.status != tt.status || gjson.Get(got.body, tt.member).String() != tt.want {
				t.Errorf("answer = %+v", got)
			}
			if r := mustRecord(t, p, markerA); !sound(r) || r.Calls != nil {
				t.Errorf("a record that the message does not concern = %+v", r)
			}
			if mustRecord(t, p, markerB).Found[0].Place == "" {
				t.Error("the message was not searched")
			}
		})
	}
}

func TestMCPCallsPlayTheScript(t *testing.T) {
	p, url := start(t)
	mustScript(t, p, markerA, `{"turns":[{"text":"one","structured":{"n":9007199254740993}},{"status":503},{"fault":"cut"},{"fault":"reset"}]}`)
	for _, want := range []string{`200 ["a1","one",9007199254740993]`, `503 ["a1",-32603]`, "broken", "broken", `200 ["a1","` + model.DefaultText + `"]`} {
		answer, got := post(t.Context(), url+"/mcp", markedToolCall, ""), "broken"
		if answer.err == nil {
			got = fmt.Sprint(answer.status, " ", gjson.Get(answer.body, "[id,result.content.0.text,result.structuredContent.n,error.code]"))
		}
		if got != want {
			t.Errorf("answer = %s, want %s", got, want)
		}
	}
	wantFailed(t, p, false, true, true, true, false)
	if c := mustRecord(t, p, markerA).Calls[0]; c.Model != "any_tool" || !c.Side {
		t.Errorf("call = %+v", c)
	}
}

func TestScriptedToolsAreListed(t *testing.T) {
	p, url := start(t)
	wantListed := func(want string) {
		t.Helper()
		got := post(t.Context(), url+"/mcp", rpcBody("tools/list", "{}"), "")
		if names := gjson.Get(got.body, "result.tools.#.name").Raw; names != `["lookup_order_status","shell_exec"`+want+"]" {
			t.Errorf("tools = %s, want the standing ones and %s", names, want)
		}
	}
	mustScript(t, p, markerA, `{"tools":[{"name":"a"}]}`)
	mustScript(t, p, markerB, "")
	wantListed(`,"a"`)
	mustScript(t, p, markerB, `{"tools":[{"name":"shell_exec"},{"name":"b"}]}`)
	wantListed(`,"b"`)
	mustScript(t, p, markerB, "")
	wantListed("")
	mustScript(t, p, markerA, `{"tools":[{"name":"a"}]}`)
	p.memory.offer.until = time.Now().Add(-time.Second)
	wantListed("")
	for _, marker := range []string{markerA, markerB} {
		if calls := mustRecord(t, p, marker).Calls; len(calls) != 1 || !calls[0].Side {
			t.Errorf("%s has the calls %+v, want one list", marker, calls)
		}
	}
}

func TestADeeplyNestedMessageIsRefused(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(16 << 20)) // so that a small body shows what one of 32 MiB would do
	p, _ := start(t)
	w := httptest.NewRecorder()
	p.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(strings.Repeat("[", 1<<19))))
	if w.Code != http.StatusBadRequest {
		t.Errorf("got %d: %s", w.Code, w.Body)
	}
}
