package main

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/bus/tail"
	"mockryx/envelope"
)

// It runs as the documented users, so it also shows that their permissions suffice.
func TestBridgeMustConfirmBeforeSilenceCounts(t *testing.T) {
	t.Parallel()
	node := startAgentNode(t, agentDocumentedUsers(t))
	mockryx(t, "trigger", "--bus", node.as("admin"), "--service", "s", "--environment", "e", "--version", "1").exits(0) // creates the stream
	path := filepath.Join(t.TempDir(), "events.ndjson")
	log, err := tail.OpenLog(path)
	agentMust(t, err)
	defer log.Close()
	var reacts, garbles atomic.Bool
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		if garbles.Load() {
			agentWrite(t, path, "not an event\n")
		}
		if reacts.Load() {
			_ = log.Publish(r.Context(), envelope.Event{Time: time.Now(), Source: "idryx", Type: "finding", AgentID: "a", RunID: r.Header.Get("X-Fuse-Run-Id")})
		}
		w.WriteHeader(http.StatusForbidden)
	})
	drill, state := writeFile(t, "drill.yaml", strings.Replace(agentSilence, "50ms", "1ms", 1)), filepath.Join(t.TempDir(), "state")
	run := func() *process {
		return mockryx(t, "run", drill, "--gateway", gateway, "--bus", node.as("run"), "--format", "json")
	}
	startBridge := func() agentProcess {
		p := agentProcess{process: start(t, "bridge", "--bus", node.as("bridge"), "--state", state, path)}
		p.logs("now wait for this bridge")
		return p
	}

	startBridge().kill()
	bridge := startBridge() // the same bridge, by its state
	// A run that begins within a round trip of the bridge's start cannot rule out that it came first.
	eventually(t, "the bridge's start to lie behind", func() bool { return !strings.Contains(run().output(), "just started") })
	run().exits(1, "no_reaction")
	reacts.Store(true)
	run().exits(0)
	reacts.Store(false)
	garbles.Store(true)
	run().exits(2, "may have lost a line")
	garbles.Store(false)

	bridge.kill()
	id := regexp.MustCompile(`--retire (\w+)`).FindStringSubmatch(run().exits(2, "--retire").output())[1]
	mockryx(t, "bridge", "--bus", node.as("bridge"), "--retire", id).exits(0)
	mockryx(t, "bridge", "--bus", node.as("bridge"), "--retire", id).exits(2, "no bridge "+id)
	run().exits(1, "no_reaction")
}
