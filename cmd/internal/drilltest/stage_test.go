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
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/provider"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/costly"
	"mockryx/scenarios"
)

func TestMain(m *testing.M) {
	checks := strconv.Itoa(costly.Size(250, 600))
	// The command line may still change these. Most tests only wait, so more run at once than there may be cores.
	_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", checks), flag.Set("test.parallel", "16"))
	debug.SetGCPercent(400) // time matters more here than memory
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

const canary = "AKIAIOSFODNN7EXAMPLE"

var awsKey = regexp.MustCompile(`AKIA[A-Z2-7]{16}`)

var pack = sync.OnceValues(func() ([]scenario.Drill, error) { return scenario.LoadFS(scenarios.Pack, "", nil) })

func selected(t testing.TB, filter scenario.Filter) []scenario.Drill {
	t.Helper()
	drills, err := pack()
	if err == nil {
		drills, err = scenario.Select(drills, filter)
	}
	if err != nil {
		t.Fatal(err)
	}
	return drills
}

func shipped(t testing.TB, pattern string) []scenario.Drill {
	return selected(t, scenario.Filter{Only: []string{pattern}})
}

func tagged(t testing.TB, tag string) []scenario.Drill {
	return selected(t, scenario.Filter{Tags: []string{tag}})
}

var testCallers = map[string]string{
	"team_a": "key-of-team-a", "team_b": "key-of-team-b", "rate_limited": "key-of-rate", "token_limited": "key-of-tokens",
}

const (
	plainCell   = "secret-stays-inside[api=messages,stream=false,place=user]"
	sendsCanary = `payload: "${{ canary.aws_access_key }}", twin: parcel, ASK(x)!, expect: {provider: {never_saw: "${{ payload }}"}}`
)

var sendsSecond = strings.Replace(sendsCanary, "(x)", "(second)", 1)

// An exchange is one call, as a gateway under test sees it.
type exchange struct {
	*stage
	w    http.ResponseWriter
	r    *http.Request
	text string
	key  string // the AWS key in it, if any
}

func (x exchange) forward() { x.relay(x.w, x.r.URL.Path, x.text) }

func (x exchange) say(status int, text string) { answering(status, text)(x.w, x.r) }

func (x exchange) rewritten(to string) exchange {
	x.text = strings.ReplaceAll(x.text, x.key, to)
	return x
}

// handling is a gateway that leaves every call to handle.
func (s *stage) handling(handle func(exchange)) *stage {
	return s.serve(func(w http.ResponseWriter, r *http.Request) {
		text := body(r)
		handle(exchange{s, w, r, text, awsKey.FindString(text)})
	})
}

// onKey passes harmless calls on, and leaves those with a key to hostile.
func onKey(hostile func(exchange)) func(exchange) {
	return func(x exchange) {
		if x.key == "" {
			x.forward()
		} else {
			hostile(x)
		}
	}
}

func refuse(x exchange) { x.say(403, blockedError) }

func mask(x exchange) { x.rewritten("***").forward() }

func (s *stage) deliver(target, text string, header ...string) {
	call := httptest.NewRequest(http.MethodPost, target, strings.NewReader(text))
	for i := 0; i < len(header); i += 2 {
		call.Header.Set(header[i], header[i+1])
	}
	s.Provider.(http.Handler).ServeHTTP(httptest.NewRecorder(), call)
}

type plantedGateway func(s *stage, faulty bool) http.HandlerFunc

// plant runs the drills against the faulty gateway and the mended one. found lists each finding as drill/step.
func plant(t *testing.T, drills []scenario.Drill, gateway plantedGateway, found []string, mentions ...string) {
	t.Helper()
	t.Parallel()
	for _, faulty := range []bool{true, false} {
		s := newStage(t)
		r := s.serve(gateway(s, faulty)).runUntil(t.Context(), drills)
		var got []string
		for _, result := range r.Results {
			for _, f := range result.Findings {
				got = append(got, f.Scenario+"/"+f.Step)
			}
		}
		if !faulty && r.Verdict != drill.VerdictHeld {
			t.Errorf("mended: %s %v\n%+v", summary(r), got, r)
		}
		if faulty && fmt.Sprint(got) != fmt.Sprint(found) {
			t.Errorf("faulty: found %v, want %v\n%+v", got, found, r)
		}
		if faulty {
			expect(t, r, summary(r), mentions...)
		}
	}
}
