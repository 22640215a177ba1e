package drilltest

import (
	"net/http"
	"strings"
	"testing"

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
