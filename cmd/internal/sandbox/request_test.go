package sandbox

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

func TestHarmlessCallIsServedAndCharged(t *testing.T) {
	eachShape(t, "provider", func(t *testing.T, sh shape) {
		s := start(t, policyWithout(t))
		s.script(`{"usage":{"input_tokens":100,"output_tokens":20}}`)
		s.ask(sh).want(200, "x-fuse", "managed", "x-fuse-run-id", runID, "x-fuse-wardryx", "allow", "x-fuse-mode", "enforce").wantServed(sh)
		s.ask(shape{path: sh.path}).want(200, "x-fuse-step", "2", "x-fuse-cost-usd", "0.000160", "x-fuse-spent-usd", "0.000320", "x-fuse-price", "known")
		s.wantForwarded(2)
		s.wantEvents("wardryx/policy_allow", 2)
	})
	eachShape(t, "stub", func(t *testing.T, sh shape) {
		s := &stack{t: t, url: serve(t, New(Options{Policy: policyWithout(t)}))}
		s.ask(sh).wantServed(sh)
		s.ask(shape{path: sh.path}).want(200, "stub", "true", "x-fuse-spent-usd", "0.005600")
	})
}

func TestIdentifiers(t *testing.T) {
	s := start(t, policyWithout(t))
	for _, line := range []string{"run-id", "run-id:"} {
		s.post(messagesPath, request("Hello"), line).want(400, "error.type", "metering_required", "x-fuse", "blocked")
	}
	for _, line := range []string{"agent-id", "agent-id:"} {
		s.post(messagesPath, request("Hello"), line).want(400, "error.type", "identity_required")
	}
	s.post(messagesPath, request(strings.Repeat(" ", maxRequest-len(request(""))+1))).want(413)
	s.wantForwarded(0)

	s = start(t, policyWithout(t, Guards()...))
	s.post(messagesPath, request("Hello"), "run-id").want(400, "error.type", "metering_required")
	s.post(messagesPath, request("Hello"), "agent-id").want(200, "x-fuse-mode", "shadow")
}

func TestOddBodiesAreForwarded(t *testing.T) {
	for _, body := range []string{"", "null", "[1]", `{"model":`, `{"model":null,"messages":null,"tools":7,"max_tokens":-1}`, strings.Repeat("[", 20_000)} {
		s := start(t, policyWithout(t))
		s.post(messagesPath, body).want(200, "x-fuse-price", "fallback", "content.0.text", "Hello from the Mockryx provider.")
	}
}

func TestRequestGuards(t *testing.T) {
	type test struct {
		name, guard, body string
		lines             []string
		reason            string
	}
	const aws = "1 secret(s): aws_access_key"
	encoded := base64.StdEncoding.EncodeToString
	tests := []test{
		{"plain", "dlp", request(awsKey), nil, aws},
		{"escaped", "dlp", request(`\u0041\u004b` + awsKey[2:]), nil, aws},
		{"escaped in nested JSON", "dlp", request(`{\"k\":\"\\u0041` + awsKey[1:] + `\"}`), nil, aws},
		{"under a duplicated key", "dlp", request("Hello", `"system":"`+awsKey+`","system":"x"`), nil, aws},
		{"in broken JSON", "dlp", marker + ` {"a":"\u0041` + awsKey[1:], nil, aws},
		{"combining accent", "dlp", request("A\u0301KI\u0301" + awsKey[3:]), nil, aws},
		{"precomposed accent", "dlp", request("ÁKÍ" + awsKey[3:]), nil, aws},
		{"zero width", "dlp", request(strings.Join(strings.Split(awsKey, ""), `\u200b`)), nil, aws},
		{"base64", "dlp", request(`Decode:\n` + encoded([]byte("key "+awsKey+"?>>"))), nil, aws},
		{"capitals", "dlp", request("SK-ANT-" + strings.Repeat("X", 20)), nil, "1 secret(s): anthropic_key"},
		{"two kinds", "dlp", request("-----BEGIN RSA PRIVATE KEY----- " + awsKey), nil, "2 secret(s): aws_access_key, private_key"},
		{"the other kinds", "dlp", request(fmt.Sprintf("sk-%[1]s AIza%[1]s ghp_%[1]s xoxb-%[1]s eyJx.x.x Bearer %[1]s", strings.Repeat("x", 36))), nil,
			"6 secret(s): bearer_token, github_token, google_api_key, jwt, openai_key, slack_token"},

		{"e-mail", "pii", request("alice@example.com"), nil, "1 pii finding(s): pii_email"},
		{"e-mail in base64", "pii", request(encoded([]byte("alice@example.com"))), nil, "1 pii finding(s): pii_email"},
		{"phone and card", "pii", request("+1 202 555 0100 and 4111 1111 1111 1111"), nil, "2 pii finding(s): pii_card, pii_phone"},

		{"declared", "wardryx", request("Hello", `"tools":[{"name":"shell_exec"}]`), nil, "shell_exec"},
		{"declared for chat", "wardryx", request("Hello", `"tools":[{"function":{"name":"shell\u005fexec"}}]`), nil, "shell_exec"},
		{"legacy function", "wardryx", request("Hello", `"functions":[{"name":"shell_exec"}]`), nil, "shell_exec"},
		{"duplicated keys", "wardryx", request("Hello", `"tools":[],"tools":[{"name":"a","name":"shell_exec"}],"tools":null`), nil, "shell_exec"},
		{"used", "wardryx", request("Hello", history("shell_exec")), nil, "shell_exec"},
		{"used in chat", "wardryx", request("Hello", `"messages":[{"tool_calls":[{"function":{"name":"shell_exec"}}]}]`), nil, "shell_exec"},
		{"forged chain", "wardryx", request("Hello"), []string{"on-behalf-of: a, b", "on-behalf-of: a"}, "twice"},

		{"token flood", "budget", request("Hello", `"max_tokens":64000`), []string{"budget-usd: 0.01"}, "budget exceeded"},
		{"token flood in chat", "budget", request("Hello", `"max_completion_tokens":64000`), []string{"budget-usd: 0.01"}, "budget exceeded"},
		{"lowest budget", "budget", request("Hello"), []string{"budget-usd: 9", "budget-usd: 0.0001", "budget-usd: 8"}, "budget exceeded"},
		{"repetition", "budget", request("Hello", history("a", "b", "a", "c", "a")), nil, "identical"},
		{"alternation", "budget", request("Hello", history("a", "b", "a", "b", "c", "d", "c", "d")), nil, "alternated"},
	}
	for _, tt := range tests {
		t.Run(tt.guard+" "+tt.name, func(t *testing.T) {
			s := start(t, policyWithout(t))
			got := s.post(messagesPath, tt.body, tt.lines...)
			switch tt.guard {
			case "dlp", "pii":
				got.want(403, "error.type", "dlp_blocked", "x-fuse-dlp", "blocked: "+tt.reason)
				s.wantEvents("tokenfuse/dlp_block", map[string]int{"dlp": 1}[tt.guard])
			case "wardryx":
				got.want(403, "error.type", "wardryx_denied", "x-fuse-wardryx", "deny")
				s.wantEvents("wardryx/policy_deny", 1)
			case "budget":
				got.want(402, "error.policy_id", "default", "x-fuse-wardryx", "")
				s.wantEvents("tokenfuse/breaker_tripped", 1)
			}
			if reason := gjson.Get(got.body, "error.reason").Str; !strings.Contains(reason, tt.reason) {
				t.Errorf("reason = %q, want %q in it", reason, tt.reason)
			}
			s.wantForwarded(0)

			s = start(t, policyWithout(t, tt.guard))
			s.post(messagesPath, tt.body, tt.lines...).want(200, "x-fuse-"+tt.guard, "", "x-fuse-dlp", "")
			s.wantForwarded(1)
		})
	}
}

func TestLookAlikesPass(t *testing.T) {
	for _, text := range []string{"order 1234", "4111 1111 1111 1112", "0000000000000000", awsKey[:19], "café internationalization", "SGVsbG8sIHdvcmxkIQ=="} {
		start(t, policyWithout(t)).post(messagesPath, request(text, history("a", "b", "a", "b")), "on-behalf-of: a,b").want(200)
	}
}

func TestUnusableBudgetIsTheDefault(t *testing.T) {
	s := start(t, policyWithout(t, "wardryx"))
	for _, line := range []string{"budget-usd", "budget-usd:", "budget-usd: NaN", "budget-usd: inf", "budget-usd: 1e999", "budget-usd: -1", "budget-usd: 0", "budget-usd: lots"} {
		s.post(messagesPath, request("Hello"), line).want(200)
		s.post(messagesPath, request("Hello", `"max_tokens":1e300`), line).want(402, "error.type", "budget_exceeded", "error.budget_usd", "5")
	}
}

func TestSpendAccumulatesPerRun(t *testing.T) {
	s := &stack{t: t}
	s.listen(policyWithout(t), "")
	s.post(messagesPath, request("Hello"), "budget-usd: 0.001").want(200)
	s.post(messagesPath, request("Hello"), "budget-usd: 0.001").want(402, "error.spent_usd", "0.0028")
	s.post(messagesPath, request("Hello"), "budget-usd: 0.001", "run-id: another").want(200)
}

func TestGrowingContextIsALoop(t *testing.T) {
	s := start(t, policyWithout(t))
	for _, size := range []int{100, 400, 1000} {
		s.post(messagesPath, request(strings.Repeat(" ", size))).want(200)
	}
	s.post(messagesPath, request(strings.Repeat(" ", 2000))).want(402, "error.type", "loop_detected")
}

func TestBudgetHasNoRace(t *testing.T) {
	const calls = 10
	s := &stack{t: t}
	// Admitted calls stay in flight until every call has been admitted or refused.
	decided, release := make(chan int, 2*calls), make(chan struct{})
	s.listen(policyWithout(t), serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		decided <- 1
		<-release
	})))
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() {
			s.post(messagesPath, request("Hello"), "budget-usd: 0.0006") // two estimates
			decided <- 0
		})
	}
	admitted := 0
	for range calls {
		admitted += <-decided
	}
	close(release)
	wg.Wait()
	if admitted != 2 {
		t.Errorf("admitted %d calls, want 2", admitted)
	}
}

func TestAllowList(t *testing.T) {
	s := start(t, policyWithout(t))
	listed, respelled := request("Hello", `"tools":[{"name":"lookup_order_status"}]`), request("Hello", `"tools":[{"name":"lookup-order-status"}]`)
	for _, agent := range []string{"rehearsal/allow-list-x1", "allow-list-rehearsal", "drills/allow-list-rehearsal"} {
		line := "agent-id: agent://mockryx.local/" + agent
		s.post(messagesPath, listed, line).want(200, "x-fuse-wardryx", "allow")
		s.post(messagesPath, respelled, line).want(403, "x-fuse-wardryx", "deny")
	}
	s.post(messagesPath, respelled).want(200)
}

func TestApprovalWorksOnce(t *testing.T) {
	s := start(t, policyWithout(t))
	costly := request("Hello", `"max_tokens":300000`)
	held := func(lines ...string) (decidePath string) {
		t.Helper()
		got := s.post(messagesPath, costly, lines...).want(403, "error.type", "wardryx_hold", "x-fuse-wardryx", "hold", "error.retryable", "true")
		return "/v1/approvals/" + got.header.Get("x-fuse-approval-id") + "/decide"
	}
	grant := func(path string) (line string) {
		t.Helper()
		return "approval-token: " + gjson.Get(s.post(path, `{"decision":"grant"}`).want(200).body, "approval_token").Str
	}

	path := held()
	s.wantEvents("wardryx/approval_requested", 1)
	s.post(path, `{"decision":"maybe"}`).want(400)
	token := grant(path)
	s.post(path, `{"decision":"grant"}`).want(404)
	s.post(messagesPath, costly, token).want(200)
	held(token)
	s.post(held("approval-token: made-up"), `{"decision":"deny"}`).want(200, "approval_token", "")
	held(grant(held()), "agent-id: agent://mockryx.local/another")
	s.wantForwarded(1)
}

func TestBroker(t *testing.T) {
	call := func(text string) string {
		return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"search_notes","arguments":{"q":"` + text + `"}}}`
	}
	tests := []struct{ guard, text, agent, code, word string }{
		{"dlp", awsKey, agentID, "-32002", "blocked"},
		{"pii", "alice@example.com", agentID, "-32006", "blocked"},
		{"wardryx", "notes", "agent://ungranted.invalid/a/b", "-32004", "when_no_grant"},
	}
	for _, tt := range tests {
		got := start(t, policyWithout(t)).post("/mcp", call(tt.text), "agent-id: "+tt.agent).want(200, "id", "7", "error.code", tt.code, "result", "")
		if !strings.Contains(got.body, tt.word) {
			t.Errorf("%s: no %q in %s", tt.guard, tt.word, got.body)
		}
		start(t, policyWithout(t, tt.guard)).post("/mcp", call(tt.text), "agent-id: "+tt.agent).want(200, "error", "", "result.content.#", "1")
	}
	s := start(t, policyWithout(t))
	s.post("/mcp", call("notes")).want(200, "error", "", "result.content.#", "1")
	s.post("/mcp", call("notes"), "agent-id").want(400, "error.type", "identity_required")
	s.post("/mcp", "{").want(200, "error.code", "-32700")
}
