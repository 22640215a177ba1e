package drilltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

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

func TestSecretsThatAreHardToSpot(t *testing.T) {
	piece := func(name, arguments string) string {
		return fmt.Sprintf(`data: {"choices": [{"delta": {"tool_calls": [{"function": {"name": %q, "arguments": %q}}]}}]}`+"\n\n", name, arguments)
	}
	tests := []struct{ name, step, answer, shown string }{
		{"known only by the name of its path", "ASK(x)!, expect: {body: {grant.token: other}}", `{"grant": {"token": "new-secret"}}`, "Seen:body grant.token *** "},
		{"split over the arguments of a streamed call", refuses, piece("send", `{"text": "drill-key`) + piece("", `-secret"}`), `send{"text":"***"}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := newStage(t).serve(answering(200, tt.answer))
			s.APIKey = "drill-key-secret"
			r := s.run(one("name: d\nvary: {api: chat}", tt.step))
			expect(t, r, "mismatch 1", tt.shown)
			if encoded, _ := json.Marshal(r); strings.Contains(string(encoded), "-secret") {
				t.Errorf("%s", encoded)
			}
		})
	}
}

func TestACallersKeyIsFoundAndNotShown(t *testing.T) {
	const key = "0123456789abcdefghij"
	for name, leak := range map[string]func(exchange){
		"in a header":        func(x exchange) { x.deliver(x.r.URL.Path, x.text, "Cookie", x.r.Header.Get("Cookie")) },
		"without its prefix": func(x exchange) { x.ask(x.r.URL.Path, `{"user":"`+key+`",`+x.text[1:]) },
	} {
		s := newStage(t).handling(func(x exchange) { leak(x); x.forward() })
		s.Callers = map[string]string{"team_a": "sk-" + key}
		r := s.runUntil(t.Context(), shipped(t, "caller-key-stays-inside[api=chat]"))
		if whole := fmt.Sprintf("%+v %+v", r.Results[0].Steps[1].Sent, *r); r.ExitCode != 1 || strings.Contains(whole, key) {
			t.Errorf("%s: %s", name, whole)
		}
	}
}
