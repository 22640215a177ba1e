package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/bus"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/envelope"
	"mockryx/internal/natsd"
)

// deploy returns the report of a deploy to staging. Each drill is "name:status", or a name that passed.
func deploy(service, version string, drills ...string) *drill.Report {
	r := drill.NewReport()
	r.Gateway, r.DurationMS = "http://127.0.0.1:4100", 1
	r.Trigger = drill.Trigger{Kind: "deploy", Service: service, Environment: "staging", Version: version}
	for _, text := range drills {
		name, status, _ := strings.Cut(text, ":")
		r.Results = append(r.Results, result(name, drill.Status(cmp.Or(status, "passed"))))
	}
	return concluded(r)
}

// concluded works out the holes and the verdict of a report whose results are final.
func concluded(r *drill.Report) *drill.Report {
	r.Holes = drill.Holes(r.Results)
	r.Conclude()
	return r
}

// because gives all findings of r another cause.
func because(cause drill.Cause, r *drill.Report) *drill.Report {
	for _, result := range r.Results {
		for i := range result.Findings {
			f := &result.Findings[i]
			f.Cause, f.Fingerprint = cause, drill.Fingerprint(f.Scenario, f.Step, cause)
		}
	}
	return concluded(r)
}

// accepted is a drill whose one finding is accepted.
const accepted drill.Status = "accepted"

// many names n drills of one status.
func many(n int, status string) (drills []string) {
	for i := range n {
		drills = append(drills, fmt.Sprint("drill-", i, ":", status))
	}
	return drills
}

func result(name string, status drill.Status) drill.Result {
	r := drill.Result{Scenario: name, Status: status}
	if status == drill.Failed || status == accepted {
		ref := drill.FindingRef{Scenario: name, Step: "secret", Cause: drill.Mismatch, Fingerprint: drill.Fingerprint(name, "secret", drill.Mismatch)}
		r.Status, r.Findings = drill.Failed, []drill.Finding{{FindingRef: ref, Expected: "status 403", Seen: "status 200"}}
	}
	if status == drill.Passed {
		r.Steps = []drill.StepResult{{Name: "secret", Status: status}}
	}
	if status == accepted {
		r.Findings[0].Accepted = &drill.Accepted{Reason: "known", Until: "2099-01-01"}
	}
	return r
}

func opening(r *drill.Report) []envelope.Event {
	return []envelope.Event{report.Opening(r, len(r.Results))}
}

func whole(reports ...*drill.Report) (events []envelope.Event) {
	for _, r := range reports {
		events = append(append(events, opening(r)...), report.Closing(r)...)
	}
	return events
}

var eventSerial atomic.Int64

func rawEvent(kind, runID, data string) envelope.Event {
	return envelope.Event{
		ID: fmt.Sprint("raw-", eventSerial.Add(1)), Time: time.Now(), Source: envelope.Mockryx, Type: kind,
		AgentID: drill.HarnessAgent, RunID: runID, Data: []byte(data),
	}
}

// A board is a dashboard behind a real HTTP server.
type board struct {
	*Dashboard
	t   *testing.T
	url string
}

func serve(t *testing.T, opts Options) *board {
	t.Helper()
	if opts.Agents == nil {
		opts.Agents = &archive{reports: map[string]*drill.Report{}}
	}
	d, err := New(opts)
	must(t, err)
	server := httptest.NewServer(d)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return &board{d, t, server.URL}
}

// fed returns a board that has replayed the events, without a bus.
func fed(t *testing.T, events ...envelope.Event) *board {
	t.Helper()
	b := serve(t, Options{})
	b.feed(events...)
	b.state.CaughtUp()
	return b
}

func (b *board) feed(events ...envelope.Event) {
	for _, e := range events {
		b.state.Event(e, time.Now())
	}
}

func (b *board) follow() {
	ctx, cancel := context.WithCancel(b.t.Context())
	stopped := make(chan error)
	go func() { stopped <- b.Run(ctx) }()
	b.t.Cleanup(func() { cancel(); must(b.t, <-stopped) })
}

func startBus(t *testing.T, opts natsd.Options) (*natsd.Server, *bus.Conn) {
	t.Helper()
	server, err := natsd.Start(opts)
	must(t, err)
	t.Cleanup(server.Close)
	conn, err := bus.Connect(t.Context(), bus.Options{URL: server.URL()})
	must(t, err)
	t.Cleanup(conn.Close)
	return server, conn
}

type reply struct {
	status int
	header http.Header
	body   string
}

// request sends headers given as names and values in turn, and follows no redirect.
func (b *board) request(method, path, body string, headers ...string) reply {
	b.t.Helper()
	r, err := http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(body))
	must(b.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	answer, err := http.DefaultTransport.RoundTrip(r)
	must(b.t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(b.t, err)
	return reply{answer.StatusCode, answer.Header, string(text)}
}

func (b *board) get(path string, headers ...string) reply {
	b.t.Helper()
	return b.request(http.MethodGet, path, "", headers...)
}

// shows checks the status of a page, and that it holds each text, or lacks one that starts with "!".
func (b *board) shows(path string, status int, texts ...string) {
	b.t.Helper()
	got := b.get(path)
	if got.status != status {
		b.t.Fatalf("GET %s gave %d, want %d:\n%s", path, got.status, status, got.body)
	}
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got.body, text) == unwanted {
			b.t.Errorf("GET %s: holds %q is %t", path, text, unwanted)
		}
	}
}

func fetch[Item any](b *board, path string) (l listing[Item]) {
	b.t.Helper()
	got := b.get(path)
	if got.status != http.StatusOK {
		b.t.Fatalf("GET %s gave %d: %s", path, got.status, got.body)
	}
	must(b.t, json.Unmarshal([]byte(got.body), &l))
	return l
}

// current gives "version verdict" of a service's current run.
func (b *board) current(service string) string {
	b.t.Helper()
	for _, r := range fetch[runItem](b, "/api/runs?service="+service).Items {
		if r.Current {
			return fmt.Sprint(r.Trigger.Version, " ", r.Verdict)
		}
	}
	return ""
}

// open gives "drill first..last" of every open finding.
func (b *board) open() string {
	b.t.Helper()
	var all []string
	for _, f := range fetch[findingItem](b, "/api/findings").Items {
		all = append(all, f.Scenario+" "+f.FirstSeen.Version+".."+f.LastSeen.Version)
	}
	return strings.Join(all, ", ")
}

// holes gives "guard first..last" of every open hole.
func (b *board) holes() string {
	b.t.Helper()
	var all []string
	for _, h := range fetch[holeItem](b, "/api/holes").Items {
		all = append(all, h.Guard+" "+h.FirstSeen.Version+".."+h.LastSeen.Version)
	}
	return strings.Join(all, ", ")
}

var markup = regexp.MustCompile(`<[^>]*>`)

// says checks that the text of a page holds each of these, or lacks one that starts with "!".
func (b *board) says(path string, texts ...string) {
	b.t.Helper()
	got := html.UnescapeString(markup.ReplaceAllString(b.get(path).body, ""))
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got, text) == unwanted {
			b.t.Errorf("GET %s: says %q is %t:\n%.3000s", path, text, unwanted, strings.Join(strings.Fields(got), " "))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[Value comparable](t *testing.T, what string, got, want Value) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}
