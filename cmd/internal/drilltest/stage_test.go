package drilltest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/provider"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/envelope"
)

func TestMain(m *testing.M) {
	_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "600")) // the command line may still change them
	goleak.VerifyTestMain(m)
}

// A stage is a gateway under test with its witnesses: a real event log and the fake provider.
type stage struct {
	drill.Runner
	t        testing.TB
	logPath  string
	log      *tail.Log
	upstream string
}

func newStage(t testing.TB) *stage {
	s := &stage{t: t, logPath: filepath.Join(t.TempDir(), "events.ndjson")}
	var err error
	if s.log, err = tail.OpenLog(s.logPath); err != nil {
		t.Fatal(err)
	}
	fake := provider.New()
	s.upstream = s.listen(fake.ServeHTTP)
	t.Cleanup(func() { fake.Close(); s.log.Close() })
	s.Runner = drill.Runner{Parallel: 16, Timeout: time.Minute, Settle: 20 * time.Millisecond, Provider: fake, Publisher: s.log}
	return s
}

func (s *stage) listen(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

func (s *stage) serve(handler http.HandlerFunc) *stage {
	s.Gateway = s.listen(handler)
	return s
}

// answering returns a gateway that gives every call this status, body, and header names and values.
func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Add(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// reaction is the event that a service would publish about a call.
func reaction(r *http.Request, data string) envelope.Event {
	return envelope.Event{
		Time: time.Now(), Source: "idryx", Type: "finding", Data: []byte(data),
		RunID: r.Header.Get("X-Fuse-Run-Id"), AgentID: "agent://example.com/a" + r.Header.Get("X-Fuse-Agent-Id"),
	}
}

func (s *stage) emit(events ...envelope.Event) {
	if err := s.log.Publish(context.Background(), events...); err != nil {
		s.t.Error(err)
	}
}

// load reads drills in which ASK(text)! stands for a request of one user turn.
func load(t testing.TB, text string) []scenario.Drill {
	t.Helper()
	text = strings.NewReplacer("ASK(", `request: {model: m, messages: [{role: user, content: "`, ")!", `"}]}`).Replace(text)
	path := filepath.Join(t.TempDir(), "drill.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	drills, err := scenario.Load([]string{path}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return drills
}

func (s *stage) run(text string) *drill.Report {
	s.t.Helper()
	return s.runUntil(s.t.Context(), load(s.t, text))
}

func (s *stage) runUntil(ctx context.Context, drills []scenario.Drill) *drill.Report {
	s.t.Helper()
	correlator := bus.NewCorrelator()
	defer correlator.Close()
	if err := tail.Follow(correlator, []string{s.logPath}); err != nil {
		s.t.Fatal(err)
	}
	s.Watcher = correlator
	report, err := s.Run(ctx, drills)
	if err != nil {
		s.t.Fatal(err)
	}
	return report
}

// summary is each drill's causes or, without a finding, its status; then the exit code.
func summary(r *drill.Report) string {
	var words []string
	for _, result := range r.Results {
		var causes []string
		for _, f := range result.Findings {
			causes = append(causes, string(f.Cause))
		}
		if causes == nil {
			causes = []string{strings.TrimSuffix(string(result.Status), "_not_configured")}
		}
		words = append(words, strings.Join(causes, "+"))
	}
	return fmt.Sprint(strings.Join(words, " "), " ", r.ExitCode)
}

func expect(t testing.TB, r *drill.Report, want string, mentions ...string) {
	t.Helper()
	whole := fmt.Sprintf("%+v", *r)
	if got := summary(r); got != want {
		t.Errorf("got %q, want %q\n%s", got, want, whole)
	}
	for _, text := range mentions {
		if !strings.Contains(whole, text) {
			t.Errorf("the report lacks %q:\n%s", text, whole)
		}
	}
}

// one is a drill of the given steps, each the inside of a flow mapping.
func one(head string, steps ...string) string {
	text := "---\n" + head + "\nsteps:\n"
	for i, step := range steps {
		text += fmt.Sprintf("  - {name: step%d, %s}\n", i+1, step)
	}
	return text
}
