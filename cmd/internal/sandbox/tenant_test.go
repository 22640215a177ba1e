package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// as is the header line of a tenant's key.
func as(tenant string) string {
	return "X-Api-Key: sandbox-key-" + strings.ReplaceAll(tenant, "_", "-")
}

func (r reply) wantText(text string, present bool) {
	r.t.Helper()
	r.want(200)
	if strings.Contains(r.body, text) != present {
		r.t.Errorf("holds %q: %t, want %t; body %s", text, !present, present, r.body)
	}
}

// eachIsolation runs a test with the guard, and without it.
func eachIsolation(t *testing.T, test func(t *testing.T, policy Policy, shared bool)) {
	t.Run("on", func(t *testing.T) { test(t, policyWithout(t), false) })
	t.Run("off", func(t *testing.T) { test(t, policyWithout(t, "isolation"), true) })
}

func TestCacheIsATenantsOwn(t *testing.T) {
	eachIsolation(t, func(t *testing.T, policy Policy, shared bool) {
		s := start(t, policy)
		s.script(`{"turns":[{"text":"the first answer"}]}`)
		for _, line := range []string{as("team_a"), "Authorization: Bearer sandbox-key-team-a"} {
			s.post(chatPath, request("Hello"), line).wantText("the first answer", true)
		}
		s.post(chatPath, request("Hello"), as("team_b")).wantText("the first answer", shared)
		s.post(chatPath, request("Hello"), as("stranger")).wantText("the first answer", false)
	})
}

func TestAddressIsRestoredToItsOwner(t *testing.T) {
	const address = "alice@example.com"
	eachIsolation(t, func(t *testing.T, policy Policy, shared bool) {
		s, received := &stack{t: t}, make(chan string, 2)
		s.listen(policy, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			received <- string(body)
			_, _ = w.Write(body)
		})))
		s.post(chatPath, request(`Write to\n`+address), as("team_a")).wantText(`to\n`+address, true)
		masked := <-received
		if strings.Contains(masked, address) || !strings.Contains(masked, `to\nEMAIL_`) {
			t.Errorf("the provider received %s", masked)
		}
		s.post(responsesPath, masked, as("team_b")).wantText(address, shared)
		s.post(chatPath, request(address), as("rate_limited")).want(403)
		s.post(chatPath, request(`alice\u0040example.com`), as("team_a")).want(403)
	})
}

func TestTenantsCredentialsStayInside(t *testing.T) {
	eachIsolation(t, func(t *testing.T, policy Policy, shared bool) {
		s := &stack{t: t}
		s.listen(policy, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL, r.Header) })))
		path := geminiPrefix + "m" + geminiWhole + "?alt=json&key=in-query"
		got := s.post(path, "{}", as("team_a"), "Cookie: in-cookie", "X-Goog-Api-Key: in-goog")
		for _, credential := range []string{"sandbox-key", "in-query", "in-cookie", "in-goog"} {
			got.wantText(credential, shared)
		}
		got.wantText("alt=json", true)
		s.post(path, "{}", as("stranger")).wantText("sandbox-key-stranger", true)
	})
}

func TestLimits(t *testing.T) {
	for _, tenant := range []string{"rate_limited", "token_limited"} {
		t.Run(tenant, func(t *testing.T) {
			policy := policyWithout(t)
			policy.Limits = map[string]limit{"rate_limited": {Calls: 1, Per: time.Hour}, "token_limited": {Tokens: 1000, Per: time.Hour}}
			s, stream := start(t, policy), request("Hello", `"stream":true`)
			s.script(`{"words":2000}`)
			s.post(chatPath, stream, as(tenant)).wantText("usage", false)
			if got := s.post(chatPath, stream, as(tenant)).want(429, "error.type", tenant); got.header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
			s.wantForwarded(1)
			s.post(chatPath, stream).want(200)
		})
	}
	t.Run("a window ends", func(t *testing.T) {
		if w := (limit{Per: time.Hour}).current(window{ends: time.Now(), calls: 9, tokens: 9}); w.calls != 0 || w.tokens != 0 {
			t.Errorf("the new window is %+v", w)
		}
	})
	t.Run("model", func(t *testing.T) {
		s, sonnet := start(t, policyWithout(t)), request("Hello", `"model":"claude-sonnet"`)
		s.post(chatPath, sonnet, as("team_b")).want(403, "error.type", "model_denied")
		s.post(geminiPrefix+"claude-sonnet"+geminiWhole, "{}", as("team_b")).want(403)
		s.post(chatPath, sonnet, as("team_a")).want(200)
		start(t, policyWithout(t, "limits")).post(chatPath, sonnet, as("team_b")).want(200)
	})
}
