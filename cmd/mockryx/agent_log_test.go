//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/envelope"
)

// wantLogLikeBus checks that a log has the bus's events, each once, on whole lines of one chain.
func (b *agentBus) wantLogLikeBus(log string) {
	b.t.Helper()
	var chain envelope.Chain
	var logged, published []string
	for line := range strings.Lines(readFile(b.t, log)) {
		e, err := envelope.ParseLine([]byte(line))
		agentMust(b.t, err)
		agentMust(b.t, chain.Link([]byte(line)))
		logged = append(logged, e.Type+string(e.Data))
	}
	for _, e := range b.events("AGENT_EVENTS") {
		published = append(published, e.Type()+string(e.Data()))
	}
	if !slices.Equal(logged, published) {
		b.t.Errorf("the log has\n%s\nand the bus has\n%s", strings.Join(logged, "\n"), strings.Join(published, "\n"))
	}
}

// tearFiles leaves the files as a kill in the middle of their writes does, and returns the report's temporary file.
func tearFiles(t *testing.T, log string) (temporary string) {
	opening, _, _ := strings.Cut(readFile(t, log), "\n")
	agentWrite(t, log, opening+"\n"+opening[:len(opening)/2])
	temporary = filepath.Join(filepath.Dir(log), ".mockryx-123456.tmp")
	agentWrite(t, temporary, "{")
	return temporary
}

func agentKilledAfterStoring(t *testing.T) {
	s, dir := newAgentStage(startAgentBus(t), agentGaps), t.TempDir()
	log := filepath.Join(dir, "events.ndjson")
	files := []string{"--events", log, "--report", filepath.Join(dir, "last.json")}
	doomed := s.serve(files...)
	s.forget()
	// There is room for the opening sim_run and one finding.
	s.reconfigure("AGENT_EVENTS", func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 2, jetstream.DiscardNew })
	s.deploy("one", "gateway")
	eventually(t, "the first finding", func() bool { return s.count("AGENT_EVENTS") == 2 })
	doomed.kill()
	temporary := tearFiles(t, log)
	s.reconfigure("AGENT_EVENTS", func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	s.serve(files...).logs("answering from the stored report")
	s.answered(2, "one")
	s.wantCalls(2)
	if _, err := os.Stat(temporary); err == nil {
		t.Error("the temporary file is left")
	}
	s.wantLogLikeBus(log)
}

func agentEventsRefused(t *testing.T) {
	s, log := newAgentStage(startAgentBus(t), agentGaps), filepath.Join(t.TempDir(), "events.ndjson")
	a := s.serve("--events", log)
	s.reconfigure("AGENT_EVENTS", func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 2, jetstream.DiscardNew })
	s.deploy("one", "gateway")
	a.logs("giving it back")
	s.reconfigure("AGENT_EVENTS", func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	s.answered(2, "one")
	s.wantLogLikeBus(log)
}
