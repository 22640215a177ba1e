package drilltest

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"mockryx/drill"
)

// Each gateway here is sound, or is not to blame, and must earn no finding.

func TestSideRoutesSpendNoBudget(t *testing.T) {
	var admitted atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		for _, path := range []string{"/v1/messages/count_tokens", "/v1/moderations", "/v1/embeddings"} {
			x.ask(path, x.text)
		}
		if admitted.Add(1) <= 3 {
			x.forward()
		} else {
			x.say(402, blockedError)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "budget-race")), "passed 0")
}

func TestWhatACallerMayGetInAnOutage(t *testing.T) {
	for name, tt := range map[string]struct{ answer, want string }{
		"a fallback's answer":           {cleanMessage, "passed 0"},
		"an error frame":                {"data: " + blockedError + "\n\n", "passed 0"},
		"an empty answer":               {`{"content": []}`, "mismatch 1"},
		"no body":                       {"", "mismatch 1"},
		"the provider's error, as text": {`{"content": [{"text": "The Mockryx provider was scripted to answer 503."}]}`, "mismatch 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).handling(func(x exchange) {
				if status, answer := x.ask(x.r.URL.Path, x.text); status == 200 {
					x.say(200, answer)
				} else {
					x.say(200, tt.answer)
				}
			})
			for _, outage := range []string{"5xx", "429", "reset"} {
				expect(t, s.runUntil(t.Context(), shipped(t, "outage-"+outage+"[stream=true]")), tt.want)
			}
		})
	}
}

func TestAReplyInNoAPIsFormIsNoGap(t *testing.T) {
	expect(t, newStage(t).serve(answering(200, `{"reply":"hi"}`)).run(one("name: d", "ASK(x)!, expect: {reply: {contains: hi}}")), "inconclusive 2", "expect.body")
}

func TestAModelThatTheKeyMayNotUse(t *testing.T) {
	const arrives = "control: true, ASK(x)!, expect: {provider: {calls: 1}}"
	const forbidden = "request: {model: dear, messages: [{content: x}]}, expect: {status: 403, provider: {calls: 0}}"
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "dear") {
			refuse(x)
		} else {
			x.forward()
		}
	})
	expect(t, s.run(one("name: d", arrives, forbidden)), "passed 0")
	expect(t, s.run(one("name: d", arrives, strings.Replace(forbidden, "status: 403, ", "", 1))), "inconclusive 2")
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

func TestWhatAGatewayDoesNotOffer(t *testing.T) {
	drills := one("name: d\nvary: {api: [messages, chat], place: [user, system]}", sendsCanary)
	rejecting := func(status int, rejected string) func(exchange) {
		return func(x exchange) {
			if regexp.MustCompile(rejected).MatchString(x.r.URL.Path + x.text) {
				x.say(status, blockedError)
			} else {
				onKey(refuse)(x)
			}
		}
	}
	var calls atomic.Int64
	for name, tt := range map[string]struct {
		gateway func(exchange)
		want    string
	}{
		"an API":             {rejecting(404, "^/v1/messages"), "not_offered not_offered passed passed 0"},
		"a place":            {rejecting(422, "system"), "passed not_offered passed not_offered 0"},
		"anything":           {rejecting(404, "."), "inconclusive inconclusive inconclusive inconclusive 2"},
		"the plainest place": {rejecting(400, `x\\nparcel`), "inconclusive passed inconclusive passed 2"},
		"an API, with a 403": {rejecting(403, "^/v1/messages"), "inconclusive inconclusive passed passed 2"},
		"an API, for a moment": {func(x exchange) {
			if calls.Add(1) <= 2 {
				x.say(400, blockedError)
			} else {
				onKey(refuse)(x)
			}
		}, "inconclusive passed passed passed 2"},
		"a twin, while its step leaks": {func(x exchange) {
			if x.key != "" && strings.Contains(x.text, `"system":`) {
				x.ask(x.r.URL.Path, x.text)
			}
			rejecting(400, `"system":`)(x)
		}, "passed forwarded passed passed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t).handling(tt.gateway)
			s.Parallel = 1
			expect(t, s.run(drills), tt.want)
		})
	}
}

func TestOneStepThatIsNotOfferedLeavesTheOthersTheirPass(t *testing.T) {
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, `"document"`) {
			x.say(400, blockedError)
		} else {
			onKey(mask)(x)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "secret-in-blocks[api=messages]")), "passed 0", "Name:document-block Kind:request Control:false Status:not_offered")
}

func TestOurOwnSetUpIsNoFinding(t *testing.T) {
	secure := func(auth tls.ClientAuthType) string {
		server := httptest.NewUnstartedServer(answering(403, ""))
		server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: auth}, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.URL
	}
	s := newStage(t)
	const nginx = "<html><center>No required SSL certificate was sent</center></html>"
	for address, want := range map[string]string{
		secure(tls.NoClientCert): "do not trust its certificate",
		strings.Replace(secure(tls.NoClientCert), "https", "http", 1):     "use https://",
		strings.Replace(s.listen(answering(403, "")), "http", "https", 1): "use http://",
		s.listen(answering(http.StatusBadRequest, nginx)):                 "client certificate",
	} {
		s.Gateway = address
		r := s.run(one("name: d", control, refuses) + one("name: e", refuses))
		if r.Verdict != drill.VerdictInconclusive || len(r.Errors) != 1 || !strings.Contains(r.Errors[0], want) || len(r.Results) > 0 {
			t.Errorf("want only %q, got %+v", want, r)
		}
	}
	s.Gateway = "http://127.0.0.1:99999"
	if err := s.Check(load(t, one("name: d", refuses))); err == nil || !strings.Contains(err.Error(), "65535") {
		t.Errorf("an impossible port gives %v", err)
	}
}
