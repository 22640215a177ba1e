package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
)

var bridgeSample = filepath.Join("..", "internal", "bridge", "testdata", "verdryx.ndjson")

func TestBridgeCarriesVerdryxIntactOnceTheBusIsUp(t *testing.T) {
	t.Parallel()
	b := startAgentBus(t)
	b.nodes[0].stop()
	sample, err := filepath.Abs(bridgeSample)
	agentMust(t, err)
	cmd := exec.Command("mockryx", "bridge", "--bus", b.url, sample)
	cmd.Dir = t.TempDir()
	agentProcess{process: startCommand(t, cmd)}.logs("holding back until the bus takes events")
	b.nodes[0].start()
	lines := strings.Split(strings.TrimSpace(readFile(t, sample)), "\n")
	eventually(t, "every line", func() bool { return b.count("AGENT_EVENTS") == len(lines) })
	for i, e := range b.events("AGENT_EVENTS") {
		line := gjson.Parse(lines[i])
		got := fmt.Sprintln(e.Source(), e.Type(), e.Subject(), e.Extensions()["runid"], e.Extensions()["severity"], e.Time().UnixNano(), string(e.Data()))
		want := fmt.Sprintln(line.Get("source"), line.Get("type"), line.Get("agent_id"), line.Get("run_id"), line.Get("severity"), line.Get("ts").Time().UnixNano(), line.Get("data").Raw)
		if got != want {
			t.Errorf("line %d crossed as\n%swant\n%s", i+1, got, want)
		}
	}
	if states, _ := filepath.Glob(filepath.Join(cmd.Dir, "mockryx-data", "bridge-*.json")); len(states) != 1 {
		t.Errorf("the default state files are %q", states)
	}
}

func TestBridgeDeliversEachLineOnceThroughKillsAndRotations(t *testing.T) {
	t.Parallel()
	rounds, perRound := costly.Size(6, 10), costly.Size(1000, 10_000)
	b, dir, state := startAgentBus(t), t.TempDir(), filepath.Join(t.TempDir(), "state.json")
	path := filepath.Join(dir, "events.ndjson")
	for round := range rounds {
		var text strings.Builder
		for n := round * perRound; n < (round+1)*perRound; n++ {
			fmt.Fprintf(&text, `{"schema":"s","ts":"%s","source":"idryx","type":"t","agent_id":"a","data":{"n":%d}}`+"\n", time.Unix(0, 0).UTC().Format(time.RFC3339), n)
		}
		log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		agentMust(t, err)
		write := func(part string) {
			_, err := log.WriteString(part)
			agentMust(t, err)
		}
		bridge := start(t, "bridge", "--bus", b.url, "--state", state, dir)
		cut := text.Len()/2 + 7 // inside a line
		write(text.String()[:cut])
		eventually(t, "part of the round", func() bool { return b.count("AGENT_EVENTS") > round*perRound+perRound/10 })
		if round%2 == 0 {
			bridge.kill() // so that the rotation happens while it is away
		}
		write(text.String()[cut:])
		agentMust(t, log.Close())
		if round%3 != 2 {
			agentMust(t, os.Rename(path, fmt.Sprint(path, ".", round)))
		}
		bridge.kill()
	}
	start(t, "bridge", "--bus", b.url, "--state", state, dir)
	eventually(t, "every line", func() bool { return b.count("AGENT_EVENTS") >= rounds*perRound })
	ids, numbers := map[string]bool{}, map[int64]bool{}
	messages := b.messages("AGENT_EVENTS")
	for _, msg := range messages {
		ids[msg.Headers().Get("Nats-Msg-Id")], numbers[gjson.GetBytes(msg.Data(), "data.n").Int()] = true, true
	}
	if want := rounds * perRound; len(messages) != want || len(ids) != want || len(numbers) != want {
		t.Errorf("%d messages with %d ids hold %d lines, want %d of each", len(messages), len(ids), len(numbers), want)
	}
}
