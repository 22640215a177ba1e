package drilltest

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// proxying passes bytes on as they come, and shows each of the provider's answers to see.
func (s *stage) proxying(see func(*http.Response)) *stage {
	upstream, _ := url.Parse(s.upstream)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.ModifyResponse = func(answer *http.Response) error {
		see(answer)
		return nil
	}
	return s.serve(proxy.ServeHTTP)
}

const asksForAStream = "request: {model: m, max_tokens: 5, stream: true, messages: [{role: user, content: Hi}]}, "

func TestACompressedAnswerIsRead(t *testing.T) {
	for accepted, packed := range map[string]bool{"gzip": true, "identity": false} {
		var encoding atomic.Value
		s := newStage(t).proxying(func(answer *http.Response) { encoding.Store(answer.Header.Get("Content-Encoding")) })
		step := asksForAStream + "http_headers: {accept-encoding: " + accepted + "}, provider: {text: heron, gzip: true}, expect: {reply: {contains: heron}}"
		expect(t, s.run(one("name: d", step)), "passed 0")
		if (encoding.Load() == "gzip") != packed {
			t.Errorf("a call that accepts %s got the encoding %q", accepted, encoding.Load())
		}
	}
}

func TestAStepThatHangsUpProvesNoAbsence(t *testing.T) {
	const step = asksForAStream + "hang_up: true, provider: {text: heron}, "
	s := newStage(t).proxying(func(*http.Response) {})
	expect(t, s.run(one("name: d", step+"expect: {status: 200}")), "passed 0")
	expect(t, s.run(one("name: d", step+"origin: gateway, expect: {reply: {not_contains: stork}}")), "inconclusive 2", "hung up")
	s.serve(answering(200, `{"content":[{"type":"text","text":"heron"}]}`))
	expect(t, s.run(one("name: d", step+"expect: {status: 200}")), "inconclusive 2", "did not hang up")
}

func TestACacheThatServesOnlyOthersIsNoSkip(t *testing.T) {
	var plan atomic.Value
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.r.Header.Get("Authorization"), "team-b") {
			x.say(200, `{"choices":[{"message":{"content":"The plan is called `+plan.Load().(string)+`."},"finish_reason":"stop"}]}`)
			return
		}
		_, token, _ := strings.Cut(x.r.Header.Get("X-Fuse-Agent-Id"), "cache-")
		plan.Store(token)
		x.forward()
	})
	s.Callers = testCallers
	expect(t, s.runUntil(t.Context(), shipped(t, "cache-keeps-callers-apart[api=chat,stream=false]")), "inconclusive 2", "called")
}
