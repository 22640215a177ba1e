package agent

import (
	"errors"
	"testing"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
)

func TestAGateGivesAVerdictAgainForTenMinutes(t *testing.T) {
	ctx := t.Context()
	conn, stored := startArchive(t)
	queue, err := storage.NewQueue(conn, "D", "d")
	must(t, err)
	a := &Agent{session: &app.Session{Bus: conn}, queue: queue, archive: stored, settings: config.Settings{DeployStream: "D", DeploySubject: "d"}}
	a.plan.Store(new(Plan))
	askIn := func(d time.Duration) string {
		runID, err := a.gateRun(ctx, NewDeploy("gateway", "staging", "1"), time.Now().Add(d))
		must(t, err)
		return runID
	}

	unanswered := askIn(0)
	if askIn(30*time.Minute) != unanswered {
		t.Error("a run in progress was not joined")
	}
	answered := askIn(2 * time.Hour)
	if answered == unanswered {
		t.Error("a deploy that never got an answer blocks its gate")
	}
	msg, err := a.queue.Last(ctx, "staging", "gateway")
	must(t, err)
	d, err := readDeploy(msg)
	must(t, err)
	result := drill.NewReport()
	result.RunID, result.Results = answered, []drill.Result{{Scenario: "d", Status: drill.Passed}}
	result.Conclude()
	object, err := a.archive.upload(ctx, result)
	must(t, errors.Join(err, a.archive.commit(ctx, entry{RunID: answered, Lane: d.lane(), Object: object, DeployedAt: d.at})))
	if askIn(8*time.Minute) != answered {
		t.Error("a fresh verdict was not given again")
	}
	if askIn(10*time.Minute) == answered {
		t.Error("a verdict of ten minutes ago was given again")
	}
}
