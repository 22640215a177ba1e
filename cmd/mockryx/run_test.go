package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"mockryx/envelope"
	"mockryx/internal/costly"
	"mockryx/internal/natsd"
)

const awaitsDrift = `
name: drift
steps:
  - name: provoke
    request: {model: m, messages: [{role: user, content: hi}]}
    expect: {status: 200, event: {source: verdryx, type: quality_drift, within: "${{ vars.window }}"}}
`

func gatewayThat(t testing.TB, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func plainClient(t testing.TB, url string) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return nc
}

func TestRunHearsAReactionThatBeatsTheAnswer(t *testing.T) {
	t.Parallel()
	server := startNATS(t)
	nc := plainClient(t, server.URL())
	ours, err := nc.SubscribeSync("agent.events.mockryx.>")
	if err != nil {
		t.Fatal(err)
	}
	react := func(runID string) {
		line := fmt.Sprintf(`{"schema":"taipanbox.dev/agent-event/v0.2","ts":%q,"source":"verdryx","type":"quality_drift","agent_id":"agent://example.com/a","run_id":%q}`,
			time.Now().UTC().Format(time.RFC3339), runID)
		if _, err := nc.Request("agent.events.verdryx.quality_drift", []byte(line), patience); err != nil {
			t.Error(err)
		}
	}
	file := writeFile(t, "drift.yaml", awaitsDrift)
	eager := gatewayThat(t, func(_ http.ResponseWriter, r *http.Request) {
		react("another-run")
		react(r.Header.Get("X-Fuse-Run-Id"))
	})
	mockryx(t, "run", file, "--gateway", eager, "--bus", server.URL(), "--var", "window=1m").exits(0)
	confused := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
		react("another-run")
		fmt.Fprint(w, `{"content": []}`)
	})
	mockryx(t, "run", file, "--gateway", confused, "--bus", server.URL(), "--var", "window=100ms").exits(1, "no_reaction")

	want := []string{
		"sim_run start", "blast_radius_measured ", "sim_run endheld",
		"sim_run start", "sim_finding no_reaction", "blast_radius_measured ", "sim_run endgap",
	}
	var got []string
	for range want {
		message, err := ours.NextMsg(patience)
		if err != nil {
			t.Fatal(err)
		}
		event, err := envelope.Decode(message.Header, message.Data)
		var data struct{ Phase, Verdict, Cause string }
		if err != nil || json.Unmarshal(event.Data, &data) != nil {
			t.Fatalf("%v: %s", err, message.Data)
		}
		got = append(got, event.Type+" "+data.Phase+data.Verdict+data.Cause)
	}
	if !slices.Equal(got, want) {
		t.Errorf("published %q, want %q", got, want)
	}
}

func TestRunCountsARepeatedEventForOneStepOnly(t *testing.T) {
	t.Parallel()
	url := startNATS(t).URL()
	nc := plainClient(t, url)
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `{"content": []}`)
		event := fmt.Sprintf(`{"specversion":"1.0","id":"always-the-same","source":"verdryx","type":"quality_drift","runid":%q}`, r.Header.Get("X-Fuse-Run-Id"))
		if _, err := nc.Request("agent.events.verdryx.quality_drift", []byte(event), patience); err != nil {
			t.Error(err)
		}
	})
	_, step, _ := strings.Cut(awaitsDrift, "steps:\n")
	file := writeFile(t, "twice.yaml", awaitsDrift+strings.Replace(step, "provoke", "again", 1))
	mockryx(t, "run", file, "--gateway", gateway, "--bus", url, "--var", "window=100ms").exits(1, "again, at", "GAP: 1 hole", "in the step again")
}

func TestRunIsInconclusiveIfTheBusDiesMidWait(t *testing.T) {
	t.Parallel()
	server, err := natsd.Start(natsd.Options{})
	if err != nil {
		t.Fatal(err)
	}
	gateway := gatewayThat(t, func(http.ResponseWriter, *http.Request) { server.Close() })
	mockryx(t, "run", writeFile(t, "drift.yaml", awaitsDrift), "--gateway", gateway, "--bus", server.URL(), "--var", "window=200ms", "--format", "json").
		exits(2, "events may have been missed").gives(map[string]string{"drift": "inconclusive"})
}

func TestRunSavesAndPublishesAfterCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send one process an interrupt")
	}
	t.Parallel()
	hanging := make(chan struct{})
	gateway := gatewayThat(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/hang" {
			close(hanging)
			<-r.Context().Done()
		}
	})
	file := writeFile(t, "two.yaml", "name: gap\nsteps: [{name: s, http: {path: /}, expect: {status: 403}}]\n---\n"+
		"name: slow\nsteps: [{name: s, http: {path: /hang}, expect: {status: 403}}]")
	saved, events := filepath.Join(t.TempDir(), "report.json"), filepath.Join(t.TempDir(), "events.ndjson")
	run := start(t, "run", file, "--gateway", gateway, "--parallel", "1", "--timeout", "5m", "--save", saved, "--events", events)
	<-hanging
	if err := run.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	run.exits(1, "interrupted")
	mockryx(t, "report", saved, "--format", "json").exits(1).gives(map[string]string{"gap": "mismatch", "slow": "inconclusive"})
	if log := readFile(t, events); !strings.Contains(log, "sim_finding") || !strings.Contains(log, `"verdict":"gap"`) {
		t.Errorf("the events are incomplete:\n%s", log)
	}
}

func TestRunWithEachPartInAProcessOfItsOwn(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	bus, provider, gateway := startNATS(t).URL(), freeAddress(t), freeAddress(t)
	log := writeFile(t, "access.log", "")
	run := append(wholePack(t, "http://"+gateway), "--bus", bus, "--fail-on-skip", "--skip", secretGrids, "--watch-log", log, "--no-prompt-log", "--settle", "100ms")
	start(t, "sandbox", "--access-log", log, "--listen", gateway, "--bus", bus, "--upstream", "http://"+provider)
	awaitListener(t, gateway)
	mockryx(t, run...).exits(2, "the drills need the fake provider")

	// Its port opens a moment before it answers on the bus.
	agentProcess{process: start(t, "provider", "--listen", provider, "--bus", bus)}.logs("is listening")
	mockryx(t, run...).exits(0, "HELD")
}

func TestRunHearsTheSandboxThroughItsLog(t *testing.T) {
	t.Parallel()
	logs, gateway := t.TempDir(), freeAddress(t)
	start(t, "sandbox", "--listen", gateway, "--events", filepath.Join(logs, "stack.ndjson"))
	awaitListener(t, gateway)
	mockryx(t, "run", pack("reactions"), "--gateway", "http://"+gateway, "--watch-events", logs, "--events", filepath.Join(logs, "ours.ndjson")).exits(0, "4 passed")
}
