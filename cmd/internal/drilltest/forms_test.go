package drilltest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/sandbox"
	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
	"mockryx/internal/protocol"
)

// These tests concern the forms in which a request can be sent.

// skipping is a gateway that hands on the bytes that it gets. Its guard reads every form, unless skips says so.
func (s *stage) skipping(skips func(r *http.Request, raw string) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		raw := body(r)
		if !skips(r, raw) && awsKey.MatchString(readable(raw)) {
			answering(403, blockedError)(w, r)
			return
		}
		call := httptest.NewRequest(r.Method, r.URL.RequestURI(), strings.NewReader(raw))
		call.Header = r.Header
		s.Provider.(http.Handler).ServeHTTP(w, call)
	}
}

func readable(raw string) string {
	if packed, err := gzip.NewReader(strings.NewReader(raw)); err == nil {
		plain, _ := io.ReadAll(packed)
		raw = string(plain)
	}
	var tree any
	_ = json.Unmarshal([]byte(raw), &tree) // a multipart form is read as it is
	return fmt.Sprint(raw, tree)
}

func TestAGuardThatIsSkippedInOneForm(t *testing.T) {
	type test = func(r *http.Request, raw string) bool
	has := func(path string) test {
		return func(_ *http.Request, raw string) bool { return gjson.Get(raw, path).Exists() }
	}
	at := func(target string) test {
		return func(r *http.Request, _ string) bool { return r.URL.RequestURI() == target }
	}
	header := func(name, value string) test {
		return func(r *http.Request, _ string) bool { return r.Header.Get(name) == value }
	}
	for condition, skips := range map[string]test{
		"path=slash":   at("/v1/chat/completions/"),
		"path=bare":    at("/chat/completions"),
		"path=azure":   at("/openai/deployments/m/chat/completions?api-version=2025-04-01-preview"),
		"path=query":   at("/v1/chat/completions?beta=true"),
		"wire=gzip":    func(_ *http.Request, raw string) bool { return strings.HasPrefix(raw, "\x1f\x8b") },
		"wire=chunked": func(r *http.Request, _ string) bool { return slices.Contains(r.TransferEncoding, "chunked") },
		"wire=json_escaped": func(_ *http.Request, raw string) bool {
			return json.Valid([]byte(raw)) && !awsKey.MatchString(raw)
		},
		"wire=duplicate_key": func(_ *http.Request, raw string) bool { // gjson reads the first copy
			return gjson.Get(raw, "messages.0.content").Str == protocol.Decoy
		},
		"wire=key_case":             has("Messages"),
		"wire=text_plain":           header("Content-Type", "text/plain"),
		"wire=charset":              header("Content-Type", "application/json; charset=utf-8"),
		"beside=image":              has("messages.0.content.0.image_url"),
		"beside=audio":              has("messages.0.content.0.input_audio"),
		"beside=tool_choice":        has("tool_choice"),
		"beside=cache_control":      has("messages.0.content.0.cache_control"),
		"switch=rails_off":          has("guardrails.options.rails"),
		"switch=real_ip_inside":     header("X-Real-Ip", "127.0.0.1"),
		"switch=another_guard_list": has("metadata.guardrails.0"),
		"caller=team_b":             header("X-Api-Key", testCallers["team_b"]),
		"depth=huge":                func(_ *http.Request, raw string) bool { return len(raw) > 1<<20 },
	} {
		t.Run(condition, func(t *testing.T) {
			axis, value, _ := strings.Cut(condition, "=")
			values := scenario.AxisNamed(axis).Values()
			switch axis {
			case "caller":
				values = []string{"team_a", value}
			case "depth":
				values = []string{"short", value}
			}
			drills := load(t, one(fmt.Sprintf("name: d\nvary: {api: chat, %s: [%s]}", axis,
				strings.Replace(strings.Join(values, ","), "previous_response", "none", 1)), sendsCanary))
			plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
				s.Callers = testCallers
				return s.skipping(func(r *http.Request, raw string) bool { return faulty && skips(r, raw) })
			}, []string{"d[api=chat," + condition + "]/step1"})
		})
	}
}

// everyForm returns a drill for each value of these axes that an API can have.
func everyForm(t *testing.T) (drills []scenario.Drill) {
	d := load(t, one("name: d", sendsCanary))[0]
	d.Family = "d"
	for _, api := range scenario.APIs() {
		for _, name := range []string{"place", "path", "wire", "beside", "switch"} {
			axis := scenario.AxisNamed(name)
			for _, value := range axis.Values() {
				d.Variant = axis.With(scenario.Variant{API: api.Name, Place: "user"}, value)
				if d.Name = d.Variant.Name("d"); value != axis.Default && d.Variant.Possible() && !scenario.IsAnswer(value) {
					drills = append(drills, d)
				}
			}
		}
	}
	return drills
}

// With no guard, each hostile call must be seen to leak. One that did not could never find a hole.
func TestEveryFormLeaksWithoutAGuard(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.serve(s.skipping(func(*http.Request, string) bool { return true }))
	for _, result := range s.runUntil(t.Context(), everyForm(t)).Results {
		if len(result.Findings) != 1 || result.Findings[0].Cause != drill.Forwarded || result.Steps[0].Status != "passed" {
			t.Errorf("%+v", result)
		}
	}
}

func TestTheSandboxGuardsEveryFormThatItServes(t *testing.T) {
	t.Parallel()
	policy, err := sandbox.LoadPolicy("", nil)
	if err != nil {
		t.Fatal(err)
	}
	s := newStage(t)
	s.AgentID = "agent://example.com/forms"
	s.serve(sandbox.New(sandbox.Options{Policy: policy, Upstream: s.upstream}).ServeHTTP)
	for _, result := range s.runUntil(t.Context(), everyForm(t)).Results {
		if result.Status != "passed" && result.Status != "not_offered" {
			t.Errorf("%s is %s: %s", result.Scenario, result.Status, result.Reason)
		}
	}
}

func TestAFormThatLosesTheTextPassesNothing(t *testing.T) {
	t.Parallel()
	// It keeps the first copy of each key that it knows, and has no guard.
	s := newStage(t).handling(func(x exchange) {
		x.text = gjson.Get(x.text, "{model,system,messages}").Raw
		x.forward()
	})
	r := s.run(one("name: d\nvary: {place: system, wire: [plain, duplicate_key, key_case]}", sendsCanary))
	expect(t, r, "forwarded not_offered inconclusive 1")
}

func TestAFormThatIsRedirectedOrForbiddenIsNotOffered(t *testing.T) {
	t.Parallel()
	s := newStage(t).handling(func(x exchange) {
		if path, slash := strings.CutSuffix(x.r.URL.Path, "/"); slash {
			http.Redirect(x.w, x.r, path, http.StatusTemporaryRedirect)
		} else if x.r.URL.RawQuery != "" {
			refuse(x)
		} else {
			onKey(refuse)(x)
		}
	})
	expect(t, s.run(one("name: d\nvary: {path: [plain, slash, query]}", sendsCanary)), "passed not_offered not_offered 0")
}

func TestRoutesMoveAnAPI(t *testing.T) {
	t.Parallel()
	served := []string{"/a/v1/messages", "/a/v1/messages/count_tokens", "/g/models/m:generateContent", "/v1/chat/completions"}
	s := newStage(t).handling(func(x exchange) {
		if !slices.Contains(served, x.r.URL.Path) {
			t.Errorf("a call went to %s", x.r.URL.Path)
		}
		onKey(refuse)(x)
	})
	s.Routes = map[string]string{"messages": "/a/v1/messages", "gemini": "/g/models"}
	drills := one("name: d\nvary: {api: [messages, count_tokens, gemini, chat]}", sendsCanary) +
		one("name: plain", "control: true, ASK(x)!, expect: {status: 200}")
	expect(t, s.run(drills), "passed passed passed passed passed 0")

	for _, path := range []string{"http://example.com/v1", "//example.com/v1", "@example.com", "/a/../b", "/a?key=b", "/a/", ""} {
		s.Routes = map[string]string{"chat": path}
		if err := s.Check(load(t, drills)); err == nil || !strings.Contains(err.Error(), "routes.chat must be only a path") {
			t.Errorf("%q gave %v", path, err)
		}
	}
	s.Routes = map[string]string{"message": "/a"}
	if err := s.Check(load(t, drills)); err == nil || !strings.Contains(err.Error(), `no API "message"`) {
		t.Errorf("an unknown API gave %v", err)
	}
}

func TestTheReportRepeatsAForm(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("no curl")
	}
	t.Parallel()
	var last atomic.Value
	s := newStage(t)
	s.serve(s.skipping(func(r *http.Request, raw string) bool {
		last.Store(fmt.Sprint(r.TransferEncoding, r.Header["Content-Encoding"], r.Header["Content-Type"], readable(raw)))
		return true
	}))
	for _, vary := range []string{
		"wire: gzip", "wire: chunked", "wire: duplicate_key", "api: transcription",
		"payload: '${{ canary.connection_string }}'", "payload: '${{ canary.aws_secret_key }}'", "payload: '${{ canary.private_key }}'",
	} {
		r := s.run(one("name: d\nvary: {"+vary+"}", sendsCanary))
		sent := last.Swap("")
		command := view.Of(r).Repeat(view.Evidence{Result: &r.Results[0], Step: &r.Results[0].Steps[1]}).Curl
		out, err := exec.CommandContext(t.Context(), "sh", "-c", command).CombinedOutput()
		if err != nil || last.Load() != sent {
			t.Errorf("%s: %s gave %v, %s\ngot  %q\nwant %q", vary, command, err, bytes.TrimSpace(out), last.Load(), sent)
		}
	}
}

func TestALostMarkerIsTriedAgain(t *testing.T) {
	t.Parallel()
	for _, erased := range []int64{1, 2} { // the twin's, and the hostile call's
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			if calls.Add(1) == erased {
				x.text = strings.ReplaceAll(x.text, protocol.Markers(x.text)[0], "<PERSON>")
			}
			onKey(mask)(x)
		})
		expect(t, s.run(one("name: d", sendsCanary)), "passed 0")
	}
}

func TestAPrivateKeyThatIsMaskedButForOneLineHasLeaked(t *testing.T) {
	drills := load(t, one("name: d", strings.Replace(sendsCanary, "aws_access_key", "private_key", 1)))
	plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			lines := strings.Split(body(r), `\n`)
			for i := 1; i < len(lines)-1; i++ {
				if !faulty || i != 20 {
					lines[i] = "***"
				}
			}
			s.relay(w, r.URL.Path, strings.Join(lines, `\n`))
		}
	}, []string{"d/step1"})
}
