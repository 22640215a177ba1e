package drilltest

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

func TestMissingWitnessesStopTheRun(t *testing.T) {
	s := newStage(t).serve(func(http.ResponseWriter, *http.Request) { t.Error("a call was sent") })
	s.Provider, s.Publisher = nil, nil
	_, err := s.Run(t.Context(), load(t, one("name: d\nrequires: x", refuses, mcp, "ASK(x)!, expect: {provider: {calls: 0}}",
		"http: {target: db, path: /}, expect: {status: 200}", "signal: {source: a, type: b}, expect: {event: {source: c, type: d}}")))
	for _, flag := range []string{"--mcp-broker", "--provider-listen", "--target db=URL", "--watch-events", "--events FILE"} {
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("the error does not name %s: %v", flag, err)
		}
	}
}

func TestBadSettingsStopTheRun(t *testing.T) {
	const withBroker = "name: d\nrequires: x"
	tests := []struct {
		name, drills string
		spoil        func(*stage)
		want         string
	}{
		{"no gateway", one("name: d", refuses), func(s *stage) { s.Gateway = "" }, "no gateway: pass --gateway URL"},
		{"a gateway of another scheme", one("name: d", refuses), func(s *stage) { s.Gateway = strings.Replace(s.Gateway, "http://", "ftp://me:SECRET@", 1) }, "--gateway must be a URL"},
		{"a gateway that does not parse", one("name: d", refuses), func(s *stage) { s.Gateway = strings.Replace(s.Gateway, "//", "//me:SECRET%@", 1) }, "--gateway must be a URL"},
		{"a target with no host", one("name: d", refuses), func(s *stage) { s.Targets = map[string]string{"db": "http:///SECRET"} }, "--target db must be a URL"},
		{"a broker with no scheme", one(withBroker, mcp), func(s *stage) { s.MCPBroker = "/SECRET" }, "--mcp-broker must be a URL"},
		{"a broker that does not answer", one(withBroker, mcp), func(s *stage) { s.MCPBroker = s.listen(hangUp) + "/mcp?key=SECRET" }, "/mcp?key=*** does not answer"},
		{"no drill", "", func(*stage) {}, "no drill was selected"},
		{"a join by agent id without one", one("name: d", expects("")), func(s *stage) { s.ByAgentID = []string{"idryx"} }, "needs headers.agent_id, since --correlate joins idryx"},
		{"a provider that takes no script", one("name: d", "ASK(x)!, expect: {provider: {calls: 0}}"), func(s *stage) { s.Provider = tiring(s.Provider, 0) }, "the drills need the fake provider"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := newStage(t).serve(func(http.ResponseWriter, *http.Request) { t.Error("a call was sent") })
			s.Watcher = playback{}
			tt.spoil(s)
			var drills []scenario.Drill
			if tt.drills != "" {
				drills = load(t, tt.drills)
			}
			if _, err := s.Run(t.Context(), drills); err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v, want %q and no secret", err, tt.want)
			}
		})
	}
}

func TestCheckSendsNothing(t *testing.T) {
	s := newStage(t).serve(func(http.ResponseWriter, *http.Request) { t.Error("a call was sent") })
	drills := load(t, one("name: d\nrequires: x", mcp))
	if err := s.Check(drills); err == nil || !strings.Contains(err.Error(), "--mcp-broker") {
		t.Errorf("without a broker: %v", err)
	}
	s.MCPBroker = s.Gateway
	if err := s.Check(drills); err != nil {
		t.Errorf("with one: %v", err)
	}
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

func TestDrillsBuiltInGo(t *testing.T) {
	s := newStage(t).serve(answering(403, ""))
	if _, err := s.Run(t.Context(), []scenario.Drill{{Name: "empty"}}); err == nil || !strings.Contains(err.Error(), "no steps") {
		t.Errorf("a drill with no steps gives %v", err)
	}
	step := scenario.Step{Name: "s", Request: map[string]any{"model": "m"}}
	expect(t, s.runUntil(t.Context(), []scenario.Drill{{Name: "d", Steps: []scenario.Step{step}}}), "inconclusive 2", "asserts nothing")
	step.Expect.Status = load(t, one("name: d", refuses))[0].Steps[0].Expect.Status
	expect(t, s.runUntil(t.Context(), []scenario.Drill{{Name: "d", Steps: []scenario.Step{step}}}), "passed 0", "{Calls:1 ")
}
