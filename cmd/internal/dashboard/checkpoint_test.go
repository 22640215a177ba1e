package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"mockryx/drill"
	"mockryx/internal/natsd"
)

func TestACheckpointChangesNoPage(t *testing.T) {
	b, a, look := watched(t)
	good := deploy("api", "good", "dlp", "budget")
	a.store(good)
	for i, last := 0, good; i < maxRuns+2; i++ {
		last = after(last, deploy("api", fmt.Sprint("v", i), "dlp:failed", "budget:accepted", "loop:inconclusive"))
		a.store(last)
	}
	byHand, open, waits := deploy("", "", "dlp:failed", "budget"), deploy("chat", "v1", "dlp:failed"), deploy("api", "next")
	byHand.Trigger = drill.Trigger{Kind: "run"}
	b.feed(append(whole(byHand), opening(open)...)...)
	a.announce(waits)
	look()

	saved, err := b.state.history.save()
	must(t, err)
	restarted := serve(t, Options{Agents: a})
	restarted.state.history, err = restoreHistory(saved)
	must(t, err)
	restarted.state.CaughtUp()
	(&poller{Dashboard: restarted.Dashboard}).poll(t.Context())
	compare := func() {
		for _, path := range []string{"/", "/?service=api", "/api/runs", "/api/holes", "/api/findings", "/metrics", "/run?id=" + byHand.RunID} {
			same(t, path, restarted.get(path).body, b.get(path).body)
		}
	}
	compare()
	restarted.says("/", "Regressed in v0", "The last good deploy was good")
	now := time.Now()
	for _, e := range whole(open, good) {
		b.state.Event(e, now)
		restarted.state.Event(e, now)
	}
	compare()
}

func TestAHistoryThatLacksSomethingIsNotSaved(t *testing.T) {
	b, a, look := watched(t)
	p := &poller{Dashboard: b.Dashboard}
	due := func() bool {
		for range checkpointRuns {
			b.feed(whole(deploy("api", "v1", "dlp"))...)
		}
		saved, err := p.dueCheckpoint()
		must(t, err)
		return saved != nil
	}
	same(t, "whole", due(), true)
	a.store(deploy("api", "v2", "dlp"))
	a.readErr = errors.New("no leader")
	for range maxTries {
		look()
	}
	same(t, "after an unreadable report", due(), false)
}

func TestAMalformedEventStopsNoCheckpoint(t *testing.T) {
	_, conn := startBus(t, natsd.Options{})
	for i := range checkpointRuns {
		must(t, conn.Publish(t.Context(), whole(deploy("api", fmt.Sprint("v", i), "dlp"))...))
	}
	_, err := conn.Client().JS.Publish(t.Context(), "agent.events.mockryx.sim_run", []byte("no event"))
	must(t, errors.Join(err, conn.Publish(t.Context(), rawEvent("sim_finding", "run", "[]"))))
	start := func(checkpoint *[]byte) (*board, *archive) {
		a := new(archive)
		a.checkpoint.Store(checkpoint)
		b := serve(t, Options{Bus: conn, Agents: a})
		b.follow()
		eventually(t, "the replay", func() bool { return b.get("/api/runs").status == http.StatusOK })
		return b, a
	}
	_, first := start(nil)
	eventually(t, "a checkpoint", func() bool { return first.checkpoint.Load() != nil })

	b, _ := start(first.checkpoint.Load())
	b.says("/", "2 events or reports could not be read", "sim_finding of run")
	same(t, "complete after a restart", fetch[runItem](b, "/api/runs").Complete, false)

	events, err := conn.Client().JS.Stream(t.Context(), "AGENT_EVENTS")
	must(t, err)
	must(t, events.Purge(t.Context()))
	b, _ = start(first.checkpoint.Load())
	b.says("/", "!could not be read")
	runs := fetch[runItem](b, "/api/runs")
	same(t, "runs", runs.Total, checkpointRuns)
	same(t, "complete once the events have expired", runs.Complete, true)
}
