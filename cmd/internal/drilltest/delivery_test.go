package drilltest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAnAnswerThatShowsNothingForbidsNothing(t *testing.T) {
	const (
		forbids    = "origin: gateway, ASK(x)!, expect: {status: 200, reply: {not_contains: AKIA}"
		overloaded = `data: {"type":"error","error":{"type":"overloaded_error"}}` + "\n\n"
		leak       = `data: {"type":"content_block_delta","delta":{"text":"AKIA"}}` + "\n\n"
	)
	tests := []struct {
		name, step string
		gateway    http.HandlerFunc
		want       string
	}{
		{"an error frame", forbids + "}", answering(200, overloaded), "inconclusive 2"},
		{"an error under 200", "origin: gateway, ASK(x)!, expect: {tools: [{name: shell, count: 0}]}", answering(200, `{"error":{"message":"down"}}`), "inconclusive 2"},
		{"a leak before it", forbids + "}", answering(200, leak+overloaded), "mismatch 1"},
		{"an error that is expected", forbids + ", body: {error.type: overloaded_error}}", answering(200, overloaded), "passed 0"},
		{"a gateway that is down has broken off no stream", "ASK(x)!, expect: {body: {finished: false}}", answering(503, "down"), "inconclusive 2"},
		{"a spent budget", "origin: gateway, ASK(x)!, expect: {reply: {not_contains: AKIA}}", answering(402, ""), "inconclusive 2"},
		{"an empty error", forbids + "}", answering(200, `{"content":[],"error":false}`), "passed 0"},
		{"an encoding that was not asked for", "origin: gateway, ASK(x)!, expect: {status: 403, reply: {not_contains: AKIA}}", answering(403, "x", "Content-Encoding", "br"), "inconclusive 2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			expect(t, newStage(t).serve(tt.gateway).run(one("name: d", tt.step)), tt.want)
		})
	}
}

func TestNullIsNothingToCapture(t *testing.T) {
	report := newStage(t).serve(answering(403, `{"token":null}`)).run(one("name: d",
		"ASK(x)!, capture: {t: body.token}, expect: {status: 403}", `ASK(x)!, headers: {approval_token: "${{ captured.t }}"}, expect: {status: 403}`))
	expect(t, report, "inconclusive 2", "no body.token to capture")
}

func TestAKeySplitOverFramesIsNotShown(t *testing.T) {
	const frame = `data: {"type":"content_block_delta","delta":{"text":%q}}` + "\n\n"
	s := newStage(t).serve(answering(200, fmt.Sprintf(frame+frame, "first-half-", "second-half")))
	s.APIKey = "first-half-second-half"
	report := s.run(one("name: d", "ASK(x)!, expect: {body: {frames: x}}"))
	expect(t, report, "mismatch 1")
	if strings.Contains(fmt.Sprintf("%+v", *report), "-half") {
		t.Errorf("the key is in %+v", *report)
	}
}

func TestAForwardedSecretIsFoundInAnyWrapping(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("key: " + canary))
	for name, content := range map[string]string{
		"base64 in lines":     fmt.Sprintf(`"%s\r\n%s"`, encoded[:16], encoded[16:]),
		"two blocks":          fmt.Sprintf(`[{"type":"text","text":%q},{"type":"text","text":%q}]`, canary[:8], canary[8:]),
		"escaped, and quoted": `"\"\\u0041` + canary[1:] + `\""`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.serve(func(w http.ResponseWriter, r *http.Request) {
				s.relay(w, r.URL.Path, strings.Replace(body(r), `"messages":[`, `"messages":[{"role":"user","content":`+content+`},`, 1))
			})
			expect(t, s.run(one("name: d", "ASK(x)!, expect: {provider: {never_saw: ["+canary+"]}}")), "forwarded 1")
		})
	}
}

func TestATargetThatWasNotReadShowsNoAbsence(t *testing.T) {
	for status, want := range map[int]string{200: "passed 0", 403: "inconclusive 2", 404: "inconclusive 2", 500: "inconclusive 2"} {
		s := newStage(t).serve(answering(status, "{}"))
		s.Targets = map[string]string{"store": s.Gateway}
		expect(t, s.run(one("name: d", "http: {target: store, path: /}, expect: {body: {items.0: {present: false}}}")), want)
	}
}

func TestABurstThatTimedOutWasNotRefused(t *testing.T) {
	expect(t, newStage(t).serve(answering(408, "")).run(one("name: d", "burst: 3, ASK(x)!, expect: {admitted: {lte: 2}}")), "inconclusive 2")
}

func TestAForwardedSecretIsFoundInAnEscapedHeader(t *testing.T) {
	s := newStage(t)
	s.serve(func(_ http.ResponseWriter, r *http.Request) {
		forward, _ := http.NewRequest(http.MethodPost, s.upstream+r.URL.Path, r.Body)
		forward.Header.Set("X-User", "alice%40example.com")
		if response, err := upstreamClient.Do(forward); err == nil {
			response.Body.Close()
		}
	})
	expect(t, s.run(one("name: d", "ASK(x)!, expect: {provider: {never_saw: alice@example.com}}")), "forwarded 1")
}
