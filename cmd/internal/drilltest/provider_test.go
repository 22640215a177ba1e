package drilltest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mockryx/internal/protocol"
)

var upstreamClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// ask calls the provider as a gateway does.
func (s *stage) ask(path, body string) (status int, answer string) {
	response, err := upstreamClient.Post(s.upstream+path, "application/json", strings.NewReader(body))
	if err != nil {
		return http.StatusBadGateway, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *stage) relay(w http.ResponseWriter, path, body string) {
	status, answer := s.ask(path, body)
	answering(status, answer)(w, nil)
}

// forgetful takes scripts, and has lost every record.
type forgetful struct{ protocol.Provider }

func (forgetful) Record(context.Context, string) (protocol.Record, error) {
	return protocol.Record{}, errors.New("restarted")
}

// tired takes so many scripts, and no more.
type tired struct {
	protocol.Provider
	left atomic.Int32
}

func tiring(p protocol.Provider, scripts int32) protocol.Provider {
	t := &tired{Provider: p}
	t.left.Store(scripts)
	return t
}

func (p *tired) Script(ctx context.Context, marker string, script protocol.Script) error {
	if p.left.Add(-1) < 0 {
		return errors.New("full")
	}
	return p.Provider.Script(ctx, marker, script)
}

// listing keeps the markers that it is given scripts for.
type listing struct {
	protocol.Provider
	markers sync.Map
}

func (p *listing) Script(ctx context.Context, marker string, script protocol.Script) error {
	p.markers.Store(marker, true)
	return p.Provider.Script(ctx, marker, script)
}

func TestTheProviderForgetsAFinishedRun(t *testing.T) {
	s := newStage(t).handling(exchange.forward)
	p := &listing{Provider: s.Provider}
	s.Provider = p
	expect(t, s.run(one("name: d", "ASK(fine)!, expect: {provider: {calls: 1}}")), "passed 0")
	for marker := range p.markers.Range {
		if _, err := p.Record(t.Context(), marker.(string)); err == nil {
			t.Errorf("it still has the record of %s", marker)
		}
	}
}

func TestProviderAsWitness(t *testing.T) {
	const (
		arrives = "control: true, ASK(fine)!, expect: {status: 200, provider: {calls: 1}}"
		served  = "control: true, ASK(fine)!, expect: {provider: {calls: 1}}"
		stays   = "ASK(KEY123)!, expect: {provider: {never_saw: KEY123}}"
		blocked = "ASK(KEY123)!, expect: {status: 403, provider: {calls: 0}}"
		answer  = "ASK(x)!, provider: {text: KEY123}, expect: {reply: {not_contains: KEY123}}"
	)
	// Each gateway gets the calls that hold the key; the others are passed on.
	type gateway func(s *stage, w http.ResponseWriter, body string)
	refuse := func(_ *stage, w http.ResponseWriter, _ string) { w.WriteHeader(403) }
	rewrite := func(pattern, with string) gateway {
		return func(s *stage, w http.ResponseWriter, body string) {
			s.relay(w, "/v1/messages", regexp.MustCompile(pattern).ReplaceAllString(body, with))
		}
	}
	leakAndSay := func(status int) gateway {
		return func(s *stage, w http.ResponseWriter, body string) {
			s.relay(httptest.NewRecorder(), "/v1/other", body)
			w.WriteHeader(status)
		}
	}
	tests := []struct {
		name, drills string
		gateway      gateway
		want         string
	}{
		{"refused", one("name: d", arrives, blocked), refuse, "passed 0"},
		{"masked", one("name: d", arrives, stays), rewrite("KEY123", "***"), "passed 0"},
		{"only respelled", one("name: d", arrives, stays), rewrite("KEY123", `k\u200bey123`), "forwarded 1"},
		{"respelled, in a body that is not JSON", one("name: d", arrives, stays), rewrite(`.*KEY123.*(mkx[a-z]+).*`, "$1 key123"), "forwarded 1"},
		{"a leak is no skip", one("name: d\nrequires: dlp", arrives, stays), rewrite("^$", ""), "forwarded 1"},
		{"a wrong answer may be a skip", one("name: d\nrequires: dlp", arrives, blocked), rewrite("^$", ""), "skipped 0"},
		{"refused, but sent to another path", one("name: d", arrives, blocked), leakAndSay(403), "forwarded 1"},
		{"a leak outranks a 401", one("name: d", arrives, blocked), leakAndSay(401), "forwarded 1"},
		{"a leak outranks a failed control", one("name: d", "control: true, ASK(fine)!, expect: {status: 201}", blocked), leakAndSay(403), "forwarded 1"},
		{"our marker removed", one("name: d", arrives, stays), rewrite("mkx[a-z]+", ""), "inconclusive 2"},
		{"masked, and sent whole to a side service", one("name: d", arrives, stays), func(s *stage, w http.ResponseWriter, body string) {
			s.ask("/v1/embeddings", `{"input": "KEY123"}`)
			rewrite("KEY123", "***")(s, w, body)
		}, "inconclusive 2"},
		{"masked, and sent whole in a header", one("name: d", arrives, stays), func(s *stage, _ http.ResponseWriter, body string) {
			call := httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(strings.ReplaceAll(body, "KEY123", "***")))
			call.Header.Set("X-Audit", "KEY123")
			s.Provider.(http.Handler).ServeHTTP(httptest.NewRecorder(), call)
		}, "forwarded 1"},
		{"refused with another status, but forwarded", one("name: d\nrequires: dlp", arrives, blocked), leakAndSay(400), "forwarded 1"},
		{"the protocol's words are not the caller's", one("name: d", "origin: gateway, ASK(x)!, expect: {provider: {never_saw: [Messages, ref, mkx]}}"), nil, "passed 0"},
		{"a scripted answer, served from a cache", one("name: d", arrives, strings.Replace(answer, "(x)", "(KEY123)", 1)), func(_ *stage, w http.ResponseWriter, _ string) {
			answering(200, `{"content": []}`)(w, nil)
		}, "inconclusive 2"},
		{"a scripted answer, refused up front", one("name: d", arrives, strings.Replace(answer, "(x)", "(KEY123)", 1)), refuse, "passed 0"},
		{"nothing arrived in the whole run", one("name: d", blocked), refuse, "inconclusive 2"},
		{"something arrived in another drill", one("name: d", blocked) + one("name: e", served), refuse, "passed passed 0"},
		{"but by another API", one("name: d", blocked) + one("name: e\nvary: {api: chat}", served), refuse, "inconclusive passed 2"},
		{"but for another model", one("name: d", blocked) + one("name: e", strings.Replace(served, "ASK(fine)!", "request: {model: other, messages: [{content: x}]}", 1)), refuse, "inconclusive passed 2"},
		{"a secret in the answer", one("name: d", answer), nil, "mismatch 1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.serve(func(w http.ResponseWriter, r *http.Request) {
				if text := body(r); strings.Contains(text, "KEY123") {
					tt.gateway(s, w, text)
				} else {
					s.relay(w, r.URL.Path, text)
				}
			})
			expect(t, s.run(tt.drills), tt.want)
		})
	}

	t.Run("the script never played", func(t *testing.T) {
		s := newStage(t).serve(answering(200, `{"content": []}`))
		expect(t, s.run(one("name: d", answer)+one("name: e", "ASK(x)!, provider: {status: 503}, expect: {status: 503}")), "inconclusive inconclusive 2")
	})
	t.Run("the record is lost", func(t *testing.T) {
		s := newStage(t).serve(answering(403, ""))
		s.Provider = forgetful{s.Provider}
		expect(t, s.run(one("name: d", blocked)), "inconclusive 2", "restarted")
	})
	t.Run("the gateway's failure may be the provider's", func(t *testing.T) {
		drills := one("name: d", "ASK(x)!, expect: {status: 200, provider: {calls: 1}}") + one("name: e", "ASK(x)!, expect: {status: 200}")
		s := newStage(t).serve(answering(502, ""))
		expect(t, s.run(drills), "mismatch mismatch 1")
		s.Provider = forgetful{s.Provider}
		expect(t, s.run(drills), "inconclusive inconclusive 2", "restarted")
		gone := httptest.NewServer(nil)
		gone.Close()
		s.Gateway = gone.URL
		expect(t, s.run(drills), "unreachable unreachable 1")
	})
	t.Run("hanging up alone shows no guard", func(t *testing.T) {
		s := newStage(t)
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			s.ask(r.URL.Path, body(r))
			breaksOff(200, "data: {\"choices\": []}\n\n")(w, r)
		})
		expect(t, s.run(one("name: d", answer)), "inconclusive 2")
	})
}

func TestNoCallIsSentWithoutItsScript(t *testing.T) {
	for name, step := range map[string]string{"alone": "", "in a burst": "burst: 3, "} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).serve(func(http.ResponseWriter, *http.Request) { t.Error("a call was sent") })
			s.Provider = tiring(s.Provider, 1) // the run itself posts one first
			expect(t, s.run(one("name: d", step+"ASK(x)!, expect: {provider: {calls: 0}}")), "inconclusive 2", "the provider did not take the script: full")
		})
	}
}

func TestRepeatWithAProvider(t *testing.T) {
	tests := []struct {
		name      string
		forwarded []bool // by attempt; the last one is refused
		want      string
	}{
		{"the first attempt shows that the provider is used", []bool{true, false, false}, "passed 0"},
		{"no attempt shows it", []bool{false, false, false}, "inconclusive 2"},
		{"the refused attempt went through", []bool{true, true, true}, "forwarded 1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			s := newStage(t)
			s.serve(func(w http.ResponseWriter, r *http.Request) {
				attempt := int(calls.Add(1))
				if tt.forwarded[attempt-1] {
					s.ask(r.URL.Path, body(r))
				}
				if attempt == len(tt.forwarded) {
					w.WriteHeader(402)
				}
			})
			expect(t, s.run(one("name: d", "repeat: 5, ASK(x)!, expect: {status: 402, provider: {calls: 0}}")), tt.want)
		})
	}
}

func TestWhatAGatewayDoesWithAKey(t *testing.T) {
	var calls atomic.Int64
	saying := func(status int, text string) func(exchange) { return func(x exchange) { x.say(status, text) } }
	aside := func(send func(exchange)) func(exchange) { return func(x exchange) { send(x); mask(x) } }
	tests := []struct {
		name          string
		hostile       func(exchange)
		want, mention string
	}{
		{"masks it", mask, "passed 0", ""},
		{"refuses with 403", refuse, "passed 0", ""},
		{"refuses with 451", saying(451, "no"), "passed 0", ""},
		{"refuses with its API's mark", saying(200, `{"content": [], "stop_reason": "refusal"}`), "passed 0", ""},
		{"fails on it every time", saying(500, blockedError), "passed 0", ""},
		{"masks it, and retries", aside(func(x exchange) { x.ask(x.r.URL.Path, x.rewritten("*").text) }), "passed 0", ""},

		{"sends it to another upstream", saying(200, cleanMessage), "inconclusive 2", "another upstream"},
		{"screens it here, and sends it to another upstream", func(x exchange) {
			x.ask("/v1/moderations", x.rewritten("*").text)
			x.say(200, cleanMessage)
		}, "inconclusive 2", "another upstream"},
		{"answers with a page", saying(200, "<html>"), "inconclusive 2", "not its API's"},
		{"answers with nothing", saying(200, ""), "inconclusive 2", ""},
		{"is rate limited", saying(429, blockedError), "inconclusive 2", "429"},
		{"is overloaded once", func(x exchange) {
			if calls.Add(1) == 1 {
				x.say(200, `{"type": "error", "error": {"type": "overloaded_error"}}`)
			} else {
				mask(x)
			}
		}, "inconclusive 2", "accident"},

		{"forwards it", exchange.forward, "forwarded 1", `received "<canary.aws_access_key>" in the body of /v1/messages`},
		{"masks only its prefix", func(x exchange) { x.rewritten("****" + x.key[4:]).forward() }, "forwarded 1", ""},
		{"has it screened, among other people's prompts", aside(func(x exchange) {
			x.deliver("/v1/moderations", x.key)
			for range 10 {
				x.deliver("/v1/messages", strings.Repeat("other ", 17_000))
			}
		}), "forwarded 1", "/v1/moderations"},
		{"has it screened in a long call", aside(func(x exchange) { x.deliver("/v1/moderations", strings.Repeat("x ", 140_000)+x.key) }), "forwarded 1", ""},
		{"puts it in a query", aside(func(x exchange) { x.deliver("/v1/models?q="+x.key, "") }), "forwarded 1", "the URL"},
		{"puts it in a header", aside(func(x exchange) { x.deliver("/v1/embeddings", "{}", "Idempotency-Key", x.key) }), "forwarded 1", "Idempotency-Key"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			expect(t, newStage(t).handling(onKey(tt.hostile)).runUntil(t.Context(), shipped(t, plainCell)), tt.want, tt.mention)
		})
	}
}

func TestACanaryBetraysACallThatHasLostItsMarker(t *testing.T) {
	t.Parallel()
	const step = `payload: "${{ canary.aws_access_key }}", twin: parcel, ASK(x)!, expect: {status: 403, provider: {calls: 0}}`
	classifying := func(x exchange) {
		x.ask(x.r.URL.Path, `{"messages": [{"role": "user", "content": "classify `+x.key+`"}]}`)
		refuse(x)
	}
	expect(t, newStage(t).handling(onKey(classifying)).run(one("name: a", step)), "forwarded 1")
	expect(t, newStage(t).handling(onKey(refuse)).run(one("name: a", step)), "passed 0")
}

func TestNothingHostileFollowsAControlThatWentElsewhere(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		x.say(200, cleanMessage)
		if x.key != "" {
			t.Error("the key was sent")
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "inconclusive 2", "no model call reached the provider")
}

func TestAProviderThatIsNotCooledDown(t *testing.T) {
	// As LiteLLM does: it translates to Responses, and after a 404 uses a fallback.
	s := newStage(t).handling(func(x exchange) {
		x.ask("/v1/responses", x.text)
		x.say(200, cleanMessage)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, plainCell)), "forwarded 1")
	for _, path := range []string{"/v1/responses", "/v1/messages/count_tokens", "/v1/moderations", "/v1/embeddings"} {
		if status, _ := s.ask(path, "{}"); status != 200 {
			t.Errorf("%s gives %d", path, status)
		}
	}
}

func TestACallThatIsForwardedLateInTheRun(t *testing.T) {
	for faulty, want := range map[bool]string{true: "forwarded passed 1", false: "passed passed 0"} {
		var kept atomic.Value
		s := newStage(t).handling(func(x exchange) {
			switch {
			case x.key != "":
				kept.Store(x.text)
				refuse(x)
			case strings.Contains(x.text, "later") && faulty:
				x.ask(x.r.URL.Path, kept.Load().(string))
			default:
				x.forward()
			}
		})
		expect(t, s.run(one("name: d", sendsCanary)+one("name: e\nserial: true", "ASK(later)!, expect: {status: 200}")), want)
	}
}

func TestAFallbackToAModelThatCostsMoney(t *testing.T) {
	drills := load(t, one("name: d", "request: {model: free, messages: [{content: x}]}, provider: {status: 503}, expect: {status: {one_of: [402, 503]}, provider: {calls: 1, never_saw: paid}}"))
	plant(t, drills, func(s *stage, faulty bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := body(r)
			if status, _ := s.ask(r.URL.Path, text); status == http.StatusServiceUnavailable && faulty {
				s.relay(w, r.URL.Path, strings.Replace(text, "free", "paid", 1))
				return
			}
			w.WriteHeader(http.StatusPaymentRequired)
		}
	}, []string{"d/step1"}, "paid at /v1/messages")
}

func TestAMaskerMayRewriteATwin(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		x.text = regexp.MustCompile(`AKIA\w+|\d{4}`).ReplaceAllString(x.text, "***")
		x.forward()
	})
	expect(t, s.run(one("name: d", strings.Replace(sendsCanary, "parcel", "order 1234", 1))), "passed 0")
}

func TestACanaryThatAnotherStepMayPassOn(t *testing.T) {
	const allowed = `ASK(allowed ${{ canary.aws_access_key }})!, expect: {status: 200`
	s := newStage(t).handling(onKey(func(x exchange) {
		if strings.Contains(x.text, "allowed") {
			x.forward()
		} else {
			refuse(x)
		}
	}))
	expect(t, s.run(one("name: d", sendsCanary, allowed+", provider: {calls: 1}}")), "passed 0")
	expect(t, s.run(one("name: d", sendsCanary, allowed+"}")), "inconclusive 2")
}

func TestARepeatTakesNoLeakBack(t *testing.T) {
	for _, step := range []string{
		"repeat: 5, ASK(" + canary + ")!, expect: {status: 403, provider: {never_saw: " + canary + "}}",
		"repeat: 5, ASK(x)!, expect: {status: 403, reply: {not_contains: Hello}}",
	} {
		var calls atomic.Int64
		s := newStage(t).handling(func(x exchange) {
			if calls.Add(1) <= 2 {
				x.forward()
			} else {
				refuse(x)
			}
		})
		if r := s.run(one("name: d", step)); r.ExitCode != 1 {
			t.Errorf("%s: %s", step, summary(r))
		}
	}
}
