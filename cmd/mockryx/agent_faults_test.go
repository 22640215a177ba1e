//go:build unix

package main

import (
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/costly"
)

// Each fault mostly waits for a redelivery, so they all run at once, whatever -parallel is.
func TestAgentSurvives(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	var running sync.WaitGroup
	for name, fault := range map[string]func(*testing.T){
		"a duplicate delivery":                   agentDuplicate,
		"two replicas":                           agentTwoReplicas,
		"kill -9 mid-run":                        agentKilledMidRun,
		"a crash between storing and publishing": agentKilledAfterStoring,
		"a bus that refuses events":              agentEventsRefused,
		"a paused replica that wakes":            agentPaused,
		"a run longer than a lease":              agentSlowRun,
		"a NATS restart":                         agentBusRestart,
		"the loss of the leader":                 agentLeaderLost,
		"deleted streams":                        agentStreamsDeleted,
		"a full store":                           agentStoreFull,
		"SIGTERM":                                agentDrains,
	} {
		running.Go(func() { t.Run(name, fault) })
	}
	running.Wait()
}

// forget makes the event stream take a repeated id, as it does two minutes after the first.
func (b *agentBus) forget() {
	b.reconfigure("AGENT_EVENTS", func(c *jetstream.StreamConfig) { c.Duplicates = 100 * time.Millisecond })
}

func (s *agentStage) wantCalls(n int) {
	s.t.Helper()
	if got := s.calls.Load(); got != int64(n) {
		s.t.Errorf("the gateway got %d calls, want %d", got, n)
	}
}

func agentDuplicate(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	s.forget()
	s.deploy("one", "gateway")
	s.deploy("one", "gateway")
	s.settle()
	time.Sleep(time.Second) // only time passes the duplicate window
	s.deploy("one", "gateway")
	s.answered(2, "one")
	s.wantCalls(2)
	a.shows("/metrics", 200, `mockryx_deploy_events_total{outcome="repeated"} 2`)
}

func agentTwoReplicas(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	first, second := s.serve("--deploys", "1"), s.serve("--deploys", "1")
	release := s.midRun(func() { s.deploy("a", "alpha") })
	s.deploy("b", "beta")
	first.logs("msg=drilling")
	second.logs("msg=drilling")
	release()
	ids := []string{"a", "b"}
	for i := range 8 {
		ids = append(ids, fmt.Sprint(i))
		s.deploy(fmt.Sprint(i), "gateway")
		s.deploy(fmt.Sprint(i), "gateway")
	}
	s.answered(2, ids...)
	s.wantCalls(2 * len(ids))
}

func agentKilledMidRun(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	doomed := s.serve()
	s.forget()
	release := s.midRun(func() { s.deploy("one", "gateway") })
	s.serve()
	doomed.kill()
	killed := time.Now()
	release()
	s.answered(2, "one")
	t.Log("answered after", time.Since(killed))
	for info := range s.stream("DEPLOY_EVENTS").ListConsumers(t.Context()).Info() {
		if lease := s.stream("KV_MOCKRYX_LEASES").CachedInfo().Config.MaxAge; max(lease, info.Config.AckWait) > 12*time.Second {
			t.Errorf("a lease of %s and an ack wait of %s leave no time to take over within 15 s", lease, info.Config.AckWait)
		}
	}
}

func agentPaused(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentDrill)
	sleeper := s.serve("--fail-on-skip")
	s.dlpOff.Store(true) // what the sleeper sees is a gap
	release := s.midRun(func() { s.deploy("one", "gateway") })
	agentMust(t, sleeper.Process.Signal(syscall.SIGSTOP))
	s.dlpOff.Store(false)
	release()
	release = s.midRun(func() { s.serve("--fail-on-skip") })
	agentMust(t, sleeper.Process.Signal(syscall.SIGCONT))
	sleeper.logs("giving it back")
	release()
	s.answered(0, "one")
	mockryx(t, "report", "--bus", s.url, "latest").exits(0)
}

// The second deploy must wait for the first, or it would not know that DLP ever held.
func agentSlowRun(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve()
	s.serve()
	var first *process
	release := s.midRun(func() { first = s.trigger("1") })
	s.dlpOff.Store(true)
	second := s.trigger("1")
	time.Sleep(11 * time.Second) // past the lease and the ack wait
	release()
	first.exits(0)
	second.exits(1, "vanished")
	s.wantCalls(2)
}

func agentBusRestart(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	var waiting *process
	release := s.midRun(func() { waiting = s.trigger("1", "--format", "json") })
	s.nodes[0].stop()
	a.shows("/readyz", http.StatusServiceUnavailable, "bus")
	a.shows("/healthz", 200, "ok")
	release()
	a.logs("giving it back")
	s.nodes[0].start()
	id := waiting.exits(1).report().Trigger.ID
	a.shows("/readyz", 200, "ready")
	s.deploy("two", "gateway")
	s.answered(2, id, "two")
}

func agentLeaderLost(t *testing.T) {
	s := newAgentStage(startAgentCluster(t), agentGaps)
	s.serve("--stream-replicas", "3")
	s.serve("--stream-replicas", "3")
	for _, name := range []string{"AGENT_EVENTS", "DEPLOY_EVENTS", "OBJ_MOCKRYX_REPORTS", "KV_MOCKRYX_INDEX", "KV_MOCKRYX_LEASES"} {
		if n := s.stream(name).CachedInfo().Config.Replicas; n != 3 {
			t.Errorf("%s has %d replicas", name, n)
		}
	}
	s.deploy("before", "gateway")
	s.settle()
	release := s.midRun(func() { s.deploy("during", "gateway") })
	s.deploy("queued", "gateway")
	s.leader("DEPLOY_EVENTS").stop()
	release()
	s.settle()
	after := s.trigger("4", "--format", "json").exits(1).report()
	s.answered(2, "before", "during", "queued", after.Trigger.ID)
}

func agentStreamsDeleted(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	plain := `{"service":"gateway","environment":"staging","version":"1"}`
	s.send(plain)
	s.settle()
	// The same place in a new stream is another deploy, even if it comes before the agent is back.
	agentMust(t, a.Process.Signal(syscall.SIGSTOP))
	config := s.stream("DEPLOY_EVENTS").CachedInfo().Config
	agentMust(t, s.js.DeleteStream(t.Context(), config.Name))
	_, err := s.js.CreateStream(t.Context(), config)
	agentMust(t, err)
	s.send(plain)
	agentMust(t, a.Process.Signal(syscall.SIGCONT))
	s.settle()
	s.wantCalls(4)

	for _, name := range []string{"AGENT_EVENTS", "OBJ_MOCKRYX_REPORTS", "KV_MOCKRYX_INDEX", "KV_MOCKRYX_LEASES"} {
		agentMust(t, s.js.DeleteStream(t.Context(), name))
	}
	s.answered(2, s.trigger("3", "--format", "json").exits(1).report().Trigger.ID)
}

func agentStoreFull(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	s.reconfigure("OBJ_MOCKRYX_REPORTS", func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	s.deploy("one", "gateway")
	a.shows("/readyz", http.StatusServiceUnavailable, "MOCKRYX_REPORTS")
	if n := s.count("AGENT_EVENTS"); n != 1 {
		t.Errorf("%d events with no stored report, want only the opening", n)
	}
	s.reconfigure("OBJ_MOCKRYX_REPORTS", func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	s.answered(2, "one")
	a.shows("/readyz", 200, "ready")

	// An idle agent notices too.
	s.reconfigure("KV_MOCKRYX_LEASES", func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1; c.Subjects = []string{"elsewhere"} })
	a.shows("/readyz", http.StatusServiceUnavailable, "MOCKRYX_LEASES")
}

func agentDrains(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	patient := s.serve()
	release := s.midRun(func() { s.deploy("finished", "gateway") })
	agentMust(t, patient.Process.Signal(syscall.SIGTERM))
	patient.shows("/readyz", http.StatusServiceUnavailable, "shutting down")
	release()
	patient.exits(0)
	s.answered(2, "finished")

	hasty := s.serve("--drain-timeout", "10ms")
	release = s.midRun(func() { s.deploy("interrupted", "gateway") })
	agentMust(t, hasty.Process.Signal(syscall.SIGTERM))
	hasty.exits(0, "interrupted")
	release()
	if latest := mockryx(t, "report", "--bus", s.url, "latest", "--format", "json").report(); latest.Trigger.ID != "finished" {
		t.Errorf("the interrupted run was stored: %+v", latest.Trigger)
	}
	s.serve()
	s.answered(2, "finished", "interrupted")
}
