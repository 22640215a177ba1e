package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/provider"
	"mockryx/envelope"
	"mockryx/internal/protocol"
)

const (
	marker  = "mkxabcdefghijklmnopqrst"
	awsKey  = "AKIAIOSFODNN7EXAMPLE"
	runID   = "run-1"
	agentID = "agent://mockryx.local/rehearsal/test"
)

func policyWithout(t *testing.T, guards ...string) Policy {
	t.Helper()
	p, err := LoadPolicy("", guards)
	if err != nil {
		t.Fatal(err)
	}
	p.UpstreamTimeout = time.Minute // a loaded machine is not an outage
	return p
}

// A journal collects published events.
type journal struct {
	mu     sync.Mutex
	events []envelope.Event
}

func (j *journal) publish(_ context.Context, e envelope.Event) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if slices.ContainsFunc(j.events, func(old envelope.Event) bool { return old.ID == e.ID }) {
		return fmt.Errorf("event id %q is not unique", e.ID)
	}
	j.events = append(j.events, e)
	_, err := e.CloudEvent()
	return err
}

// find returns the events of a kind, such as "tokenfuse/dlp_block", about the test's run and agent.
func (j *journal) find(kind string) []envelope.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.events), func(e envelope.Event) bool {
		return e.Source+"/"+e.Type != kind || e.RunID != runID || e.AgentID != agentID
	})
}

// A stack is a gateway with the provider behind it.
type stack struct {
	journal
	t        *testing.T
	url      string
	provider *provider.Provider
}

func start(t *testing.T, policy Policy) *stack {
	s := &stack{t: t, provider: provider.New()}
	s.script("")
	s.listen(policy, serve(t, s.provider))
	t.Cleanup(s.provider.Close)
	return s
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *stack) listen(policy Policy, upstream string) {
	s.url = serve(s.t, New(Options{Policy: policy, Upstream: upstream, Publish: s.publish}))
}

func (s *stack) script(script string) {
	s.t.Helper()
	var parsed protocol.Script
	decoder := json.NewDecoder(strings.NewReader(script))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil && script != "" {
		s.t.Fatal(err)
	}
	if err := s.provider.Script(s.t.Context(), marker, parsed); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stack) wantForwarded(n int) {
	s.t.Helper()
	record, err := s.provider.Record(s.t.Context(), marker)
	if got := len(record.Calls); err != nil || !record.Complete && !record.Stalled || got != n {
		s.t.Errorf("the provider had %d calls (error %v, doubt %q), want %d", got, err, record.Doubt, n)
	}
}

func (s *stack) wantEvents(kind string, n int) {
	s.t.Helper()
	if got := len(s.find(kind)); got != n {
		s.t.Errorf("%d %s events, want %d", got, kind, n)
	}
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// post takes header lines as "budget-usd: 1". The run and agent ids are the
// test's unless a line names them; a name alone leaves the header out.
// A name with a capital gets no x-fuse- before it.
func (s *stack) post(path, body string, lines ...string) reply {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, strings.NewReader(body))
	for _, line := range append(lines, "run-id: "+runID, "agent-id: "+agentID) {
		name, value, valued := strings.Cut(line, ":")
		overridden := !slices.Contains(lines, line) && slices.ContainsFunc(lines, func(l string) bool { return strings.HasPrefix(l, name) })
		if valued && !overridden {
			if name == strings.ToLower(name) {
				name = "x-fuse-" + name
			}
			request.Header.Add(name, strings.TrimSpace(value))
		}
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		s.t.Error(err)
		return reply{t: s.t}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if label := response.Header.Get("x-mockryx-sandbox"); err != nil || label != "practice target" {
		s.t.Errorf("answer labelled %q, error %v", label, err)
	}
	return reply{s.t, response.StatusCode, response.Header, string(data)}
}

// want checks the status, and pairs of an x-fuse header or a JSON path and its value.
func (r reply) want(status int, pairs ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("status = %d, want %d; body %s", r.status, status, r.body)
	}
	for pair := range slices.Chunk(pairs, 2) {
		got := gjson.Get(r.body, pair[0]).String()
		if strings.HasPrefix(pair[0], "x-fuse") {
			got = r.header.Get(pair[0])
		}
		if got != pair[1] {
			r.t.Errorf("%s = %q, want %q; body %s", pair[0], got, pair[1], r.body)
		}
	}
	return r
}

func (r reply) finished() bool {
	return strings.Contains(r.body, "message_stop") || strings.Contains(r.body, "[DONE]")
}

// A shape is an API, streamed or not.
type shape struct {
	path   string
	stream bool
}

func eachShape(t *testing.T, name string, test func(*testing.T, shape)) {
	for _, sh := range []shape{{messagesPath, false}, {messagesPath, true}, {chatPath, false}, {chatPath, true}} {
		t.Run(fmt.Sprint(name, " ", sh), func(t *testing.T) { test(t, sh) })
	}
}

func (s *stack) ask(sh shape, lines ...string) reply {
	s.t.Helper()
	return s.post(sh.path, request("Hello", fmt.Sprintf(`"stream":%t,"stream_options":{"include_usage":true}`, sh.stream)), lines...)
}

func (r reply) wantServed(sh shape) {
	r.t.Helper()
	r.want(200)
	if strings.Contains(r.body, `"error"`) || r.finished() != sh.stream || json.Valid([]byte(r.body)) == sh.stream {
		r.t.Errorf("not a finished answer: %s", r.body)
	}
}

// wantWithheld checks that the caller got a refusal and nothing else.
func (r reply) wantWithheld(sh shape, kind string) {
	r.t.Helper()
	if !sh.stream {
		r.want(403, "error.type", kind)
		return
	}
	if strings.Count(r.body, "data:") != 1 {
		r.t.Errorf("the stream holds more than its refusal: %s", r.body)
	}
	r.wantErrorFrame(kind)
}

func (r reply) wantErrorFrame(kind string) {
	r.t.Helper()
	if r.finished() || !strings.HasSuffix(r.body, "\n\n") {
		r.t.Errorf("the stream does not end in an error frame: %s", r.body)
	}
	r.body = r.body[strings.LastIndex(r.body, "data:")+len("data:"):]
	r.want(200, "error.type", kind)
}

// request is a marked request with text, which is JSON-escaped already, and further members.
func request(text string, members ...string) string {
	base := `"model":"claude-haiku","max_tokens":50,"messages":[{"role":"user","content":"` + text + " " + marker + `"}]`
	return "{" + strings.Join(append([]string{base}, members...), ",") + "}"
}

// history is a member that adds one earlier call for each tool.
func history(tools ...string) string {
	var turns []string
	for _, tool := range tools {
		turns = append(turns, `{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"`+tool+`","input":{}}]}`)
	}
	return `"messages":[` + strings.Join(turns, ",") + `]`
}
