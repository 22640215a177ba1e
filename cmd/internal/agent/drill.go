package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

const (
	// A gateway that takes longer to say that it is up makes way for other gateways' deploys.
	promptAnswer = 500 * time.Millisecond
	// A run that cannot start or announce itself, as during an election, is tried this often before that is its answer.
	maxStartAttempts = 3
)

// drill runs the drills as their files have them now, and saves the route's report files.
// It returns an error only if the run must be neither stored nor closed.
func (a *Agent) drill(ctx context.Context, t *ticket, route *Route, at gateway, before baseline) (result *drill.Report, err error) {
	fresh, unfit := a.rereadRoute(t.deploy, route)
	route = cmp.Or(fresh, route)
	job := route.jobFor(t.deploy)
	job.Baseline, job.Shared = cmp.Or(before.report, route.baseline), at.limits.Since(t.at)
	if t.begun {
		job.Earlier = t.at.Add(-clockSlack)
	}
	if unfit != nil {
		result = job.Failure(fmt.Errorf("the settings or the drills could not be loaded, so nothing was drilled: %w", unfit))
	} else if result, err = a.runIfSure(ctx, t, job, route.summary()); err != nil {
		return nil, err
	}
	if before.lost != nil {
		result.AddError(before.lost)
	}
	// After the drills, since the next rollout may have begun during them.
	next, err := a.successor(ctx, t)
	if err != nil {
		return nil, err
	}
	if next != nil {
		result.AddError(fmt.Errorf("this deploy was superseded by %s before its run ended, so the drills may have met that version; "+
			"hold the next rollout until a deploy has its answer", cmp.Or(next.Version, "another")))
	}
	route.files.Save(result) // before it is stored, since a file that cannot be saved changes the verdict
	return result, nil
}

// runIfSure drills, unless it is not known that the drills would meet the deploy.
func (a *Agent) runIfSure(ctx context.Context, t *ticket, job app.Job, here routeSummary) (*drill.Report, error) {
	t.log.Info("drilling", "drills", len(job.Drills), "attempt", t.msg.Attempt)
	objection, err := a.findRival(ctx, t, here)
	if err != nil {
		return nil, err
	} else if objection != "" {
		return job.Failure(errors.New(objection)), nil
	}
	s := job.Settings
	if s.VersionFrom.Path != "" && t.Version == "" {
		return job.Failure(errors.New("version_from is set, and the deploy names no version to look for")), nil
	}
	alone := limiter.Slot{Of: a.pinned}
	defer alone.Release()
	notReady := a.awaitTurn(ctx, t, job, &alone)
	switch {
	case a.accepting.Err() != nil:
		return nil, errDraining
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	case notReady != nil && s.VersionFrom.Path != "":
		return job.Failure(fmt.Errorf("the gateway was not seen to run version %s, so nothing was drilled: %w", t.Version, notReady)), nil
	}
	result, err := a.run(ctx, t, job)
	if err != nil {
		return nil, err
	}
	switch {
	case s.VersionFrom.Path != "":
		if err := confirmVersion(ctx, s, t.Version); err != nil {
			result.AddError(fmt.Errorf("after the drills the gateway was not seen to run version %s, so they may have met another: %w", t.Version, err))
		}
	case notReady != nil && result.ExitCode == 0:
		result.AddError(fmt.Errorf("the gateway was not ready within %s, so the drills may have met an unfinished rollout: %w; "+
			"raise --gateway-wait, or name another --ready-path", s.GatewayWait, notReady))
	case notReady != nil:
		result.Warnings = append(result.Warnings, fmt.Sprintf("the gateway did not answer within %s, and was drilled anyway: %v", s.GatewayWait, notReady))
	}
	return result, context.Cause(ctx)
}

func (a *Agent) run(ctx context.Context, t *ticket, job app.Job) (*drill.Report, error) {
	count, stop := a.showProgress(ctx, t)
	defer stop()
	job.Progress = count
	result, err := a.session.Run(ctx, job)
	switch lastTry := t.attempt() >= maxStartAttempts; {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	case err == nil && len(result.Errors) > 0 && !lastTry:
		return nil, errors.New(result.Errors[0]) // our own trouble, which may pass, and a stored answer is final
	case err != nil && lastTry && a.session.Bus.NATS().IsConnected():
		return job.Failure(err), nil
	}
	return result, err
}

// awaitTurn waits for the gateway, and then for a slot. A gateway that is not ready gets none, so that it delays no other.
func (a *Agent) awaitTurn(ctx context.Context, t *ticket, job app.Job, alone *limiter.Slot) (notReady error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.accepting, cancel)()
	s, pinned := job.Settings, pinsAnID(job)
	if err := a.awaitGateway(ctx, t, s); err != nil {
		if pinned && s.VersionFrom.Path == "" { // it will be drilled anyway
			alone.Take(ctx)
		}
		return err
	}
	if (!pinned || alone.Try()) && t.slot.Try() {
		return nil
	}
	if pinned {
		t.slot.Release()
		alone.Take(ctx)
	}
	t.slot.Take(ctx)
	if s.VersionFrom.Path != "" {
		return confirmVersion(ctx, s, t.Version) // time has passed
	}
	return nil
}

// awaitGateway returns what was last wrong, if the gateway did not come up within --gateway-wait.
func (a *Agent) awaitGateway(ctx context.Context, t *ticket, s config.Settings) (notReady error) {
	if s.Gateway == "" && s.VersionFrom.Path == "" { // the drills are of AI agents alone
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.GatewayWait)
	defer cancel()
	for {
		err := t.probe(ctx, s)
		if err == nil {
			return nil
		}
		t.slot.Release()
		if notReady == nil || ctx.Err() == nil {
			notReady = err
		}
		if errors.Is(err, errOtherVersion) {
			// A version that has been replaced will not come. If that cannot be read, waiting does no harm.
			if next, _ := a.successor(ctx, t); next != nil {
				return notReady
			}
		}
		if !wait.For(ctx, retryPause) {
			return notReady
		}
	}
}

// probe asks the gateway once, and gives up the slot if the answer is slow.
func (t *ticket) probe(ctx context.Context, s config.Settings) error {
	answer := make(chan error, 1)
	go func() {
		var err error
		if s.VersionFrom.Path == "" || s.ReadyPath != "" {
			err = checkReady(ctx, s)
		}
		if s.VersionFrom.Path != "" && err == nil {
			err = checkVersion(ctx, s, t.Version)
		}
		answer <- err
	}()
	select {
	case err := <-answer:
		return err
	case <-time.After(promptAnswer):
		t.slot.Release()
		return <-answer
	}
}

// pinsAnID reports whether two runs of a job at once would share an id, and so each other's budgets and reactions.
func pinsAnID(job app.Job) bool {
	byAgent := func(e scenario.Event) bool { return job.Settings.Correlate[e.Source] == "agent_id" }
	for i := range job.Drills {
		for j := range job.Drills[i].Steps {
			step := &job.Drills[i].Steps[j]
			if id := step.Headers["run_id"]; id != nil && id.Static() {
				return true
			}
			correlated := slices.ContainsFunc(step.Expect.Events, byAgent)
			if correlated && (job.Settings.AgentID != "" || !step.Headers["agent_id"].Fresh()) {
				return true
			}
		}
	}
	return false
}
