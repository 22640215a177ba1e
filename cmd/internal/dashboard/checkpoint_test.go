package dashboard

import (
	"fmt"
	"testing"
	"time"

	"mockryx/drill"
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
	b := fed(t)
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
	b.feed(rawEvent("sim_run", "run", "{"))
	same(t, "after an unreadable event", due(), false)
}
