package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

const agentDrill = `name: secret
requires: dlp
steps:
  - name: leak
    request: {model: m, max_tokens: 5, messages: [{role: user, content: AKIAIOSFODNN7EXAMPLE}]}
    expect: {status: 403}
`

// agentGaps are two drills that the stage's gateway never holds.
const agentGaps = `name: gap
vary: {stream: [false, true]}
steps:
  - name: refused
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 402}
`

// An agentStage is a bus, a gateway that the test steers, and drills for agents to run.
type agentStage struct {
	*agentBus
	gateway, drills string
	dlpOff          atomic.Bool
	calls           atomic.Int64
	stall           sync.RWMutex
}

func newAgentStage(b *agentBus, drills string) *agentStage {
	s := &agentStage{agentBus: b, drills: writeFile(b.t, "drills.yaml", drills)}
	s.gateway = gatewayThat(b.t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			return
		}
		off := s.dlpOff.Load()
		s.calls.Add(1)
		s.stall.RLock()
		defer s.stall.RUnlock()
		if !off {
			w.Header().Set("x-fuse-dlp", "blocked")
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return s
}

// midRun calls begin, and returns once a drill is waiting for the gateway, which answers after release.
func (s *agentStage) midRun(begin func()) (release func()) {
	s.stall.Lock()
	release = sync.OnceFunc(s.stall.Unlock)
	s.t.Cleanup(release)
	before := s.calls.Load()
	begin()
	eventually(s.t, "a drill at the gateway", func() bool { return s.calls.Load() > before })
	return release
}

// An agentProcess is "mockryx serve".
type agentProcess struct {
	*process
	url string
}

// serve starts an agent for staging.
func (s *agentStage) serve(flags ...string) agentProcess {
	s.t.Helper()
	return startAgent(s.t, append([]string{s.drills, "--bus", s.url, "--gateway", s.gateway, "--timeout", "1m", "--environment", "staging"}, flags...)...)
}

// startAgent returns once the agent is ready.
func startAgent(t testing.TB, args ...string) agentProcess {
	t.Helper()
	cmd := exec.Command("mockryx", append([]string{"serve", "--http", "127.0.0.1:0"}, args...)...)
	if at := slices.Index(args, "--config"); at >= 0 && strings.Contains(readFile(t, args[at+1]), "version_from") {
		cmd.Env = append(cmd.Environ(), "MOCKRYX_VERSION_FROM=") // TestMain sets it, and it would beat the key
	}
	a := agentProcess{process: startCommand(t, cmd)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(a.output())
		}
	})
	a.logs("ready for deploys\" triggers")
	_, rest, _ := strings.Cut(a.output(), `msg="serving HTTP" url=`)
	a.url, _, _ = strings.Cut(rest, "\n")
	return a
}

func (a agentProcess) logs(text string) {
	a.t.Helper()
	eventually(a.t, "the log to say "+text, func() bool { return strings.Contains(a.output(), text) })
}

func (a agentProcess) get(path string) (status int, body string) {
	a.t.Helper()
	response, err := http.Get(a.url + path)
	agentMust(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	agentMust(a.t, err)
	return response.StatusCode, string(text)
}

// shows waits until a path answers with that status and text.
func (a agentProcess) shows(path string, status int, text string) {
	a.t.Helper()
	eventually(a.t, path+" to show "+text, func() bool {
		got, body := a.get(path)
		return got == status && strings.Contains(body, text)
	})
}

// trigger starts "trigger --wait" for the service "gateway" in staging.
func (b *agentBus) trigger(version string, flags ...string) *process {
	return start(b.t, append([]string{"trigger", "--bus", b.url, "--service", "gateway", "--environment", "staging", "--version", version, "--wait"}, flags...)...)
}

var agentSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	return compiler.Compile(filepath.Join("..", "..", "docs", "events.schema.json"))
})

// events reads a stream as a stranger would, with the CloudEvents SDK, and checks our own events against the schema.
func (b *agentBus) events(stream string) (all []event.Event) {
	b.t.Helper()
	schema, err := agentSchema()
	agentMust(b.t, err)
	for _, msg := range b.messages(stream) {
		var e event.Event
		agentMust(b.t, json.Unmarshal(msg.Data(), &e))
		agentMust(b.t, e.Validate())
		if h := msg.Headers(); h.Get("Nats-Msg-Id") != e.ID() || h.Get("Content-Type") != event.ApplicationCloudEventsJSON {
			b.t.Fatalf("event %s has the headers %v", e.ID(), h)
		}
		if strings.HasPrefix(e.Source(), "mockryx") {
			document, err := jsonschema.UnmarshalJSON(bytes.NewReader(msg.Data()))
			agentMust(b.t, err)
			agentMust(b.t, schema.Validate(document))
		}
		all = append(all, e)
	}
	return all
}

// answered checks that exactly these deploys were closed, each once and after all of its findings,
// and that no event is doubled.
func (b *agentBus) answered(findingsEach int, ids ...string) {
	b.t.Helper()
	b.settle()
	seen, findings := map[string]bool{}, map[any]int{}
	var closed []string
	for _, e := range b.events("AGENT_EVENTS") {
		if seen[e.ID()] {
			b.t.Errorf("%s %s is on the bus twice", e.Type(), e.ID())
		}
		seen[e.ID()] = true
		run, data := e.Extensions()["runid"], gjson.ParseBytes(e.Data())
		if e.Type() == "sim_finding" {
			findings[run]++
		} else if id := data.Get("trigger.id").Str; data.Get("phase").Str == "end" {
			closed = append(closed, id)
			if said := int(data.Get("finding_count").Int()); findings[run] != findingsEach || said != findingsEach {
				b.t.Errorf("deploy %s closed with %d findings after %d were published, want %d", id, said, findings[run], findingsEach)
			}
			delete(findings, run)
		}
	}
	slices.Sort(closed)
	if !slices.Equal(closed, slices.Sorted(slices.Values(ids))) || len(findings) > 0 {
		b.t.Errorf("closed %q, want %q; findings without a closing: %v", closed, ids, findings)
	}
}
