package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

// A gateway that takes longer to say that it is up makes way for other gateways' deploys.
const promptAnswer = 500 * time.Millisecond

// drill returns an error only if the run must be neither stored nor closed.
func (t *task) drill(ctx context.Context, before memory) (*drill.Report, error) {
	route, unfit := t.readRoute(t.deploy, t.route)
	if unfit == nil {
		t.route = route
	}
	job := t.job()
	job.Baseline, job.Shared = cmp.Or(before.report, t.route.baseline), t.gateway.limits
	if t.begun {
		published, err := storage.PublishedSince(ctx, t.session.Bus, t.deploy.at.Add(-clockSlack))
		if err != nil {
			return nil, err
		}
		job.Quiet = published[report.Opening(&drill.Report{RunID: job.RunID}, 0).ID]
	}
	result, err := t.runIfSure(ctx, job, unfit)
	if err != nil {
		return nil, err
	}
	if before.lost != nil {
		result.AddError(before.lost)
	}
	// After the drills, since the next rollout may have begun during them.
	next, err := t.successor(ctx)
	if next != nil {
		result.AddError(fmt.Errorf("this deploy was superseded by %s before its run ended, so the drills may have met that version; "+
			"hold the next rollout until a deploy has its answer", cmp.Or(next.Version, "another")))
	}
	return result, err
}

// runIfSure drills, unless the job is unfit, or it is not known that the drills would meet the deploy.
func (t *task) runIfSure(ctx context.Context, job app.Job, unfit error) (*drill.Report, error) {
	if unfit != nil {
		return job.Failure(fmt.Errorf("the settings or the drills could not be loaded, so nothing was drilled: %w", unfit)), nil
	}
	t.log.Info("drilling", "drills", len(job.Drills), "attempt", t.delivery.Attempt)
	objection, err := t.findRival(ctx)
	if err != nil {
		return nil, err
	} else if objection != "" {
		return job.Failure(errors.New(objection)), nil
	}
	s := job.Settings
	if s.VersionFrom.Path != "" && t.deploy.Version == "" {
		return job.Failure(errors.New("version_from is set, and the deploy names no version to look for")), nil
	}
	alone := limiter.Slot{Of: t.pinned}
	defer alone.Release()
	notReady := t.awaitTurn(ctx, job, &alone)
	switch {
	case t.accepting.Err() != nil:
		return nil, errDraining
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	case notReady != nil && s.VersionFrom.Path != "":
		return job.Failure(fmt.Errorf("the gateway was not seen to run version %s, so nothing was drilled: %w", t.deploy.Version, notReady)), nil
	}
	result, err := t.run(ctx, job)
	if err != nil {
		return nil, err
	}
	switch {
	case s.VersionFrom.Path != "":
		if err := t.confirmVersion(ctx, s); err != nil {
			result.AddError(fmt.Errorf("after the drills the gateway was not seen to run version %s, so they may have met another: %w", t.deploy.Version, err))
		}
	case notReady != nil && result.ExitCode == 0:
		result.AddError(fmt.Errorf("the gateway was not ready within %s, so the drills may have met an unfinished rollout: %w; "+
			"raise --gateway-wait, or name another --ready-path", s.GatewayWait, notReady))
	case notReady != nil:
		result.Warnings = append(result.Warnings, fmt.Sprintf("the gateway did not answer within %s, and was drilled anyway: %v", s.GatewayWait, notReady))
	}
	return result, context.Cause(ctx)
}

func (t *task) run(ctx context.Context, job app.Job) (*drill.Report, error) {
	result, err := t.session.Run(ctx, job)
	switch lastTry := t.attempt() >= maxStartAttempts; {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the run was interrupted: %w", context.Cause(ctx))
	case err == nil && len(result.Errors) > 0 && !lastTry:
		return nil, errors.New(result.Errors[0]) // our own trouble, which may pass, and a stored answer is final
	case err != nil && lastTry && t.session.Bus.NATS().IsConnected():
		return job.Failure(err), nil
	}
	return result, err
}

// awaitTurn waits for the gateway, and then for a slot. A gateway that is not ready gets none, so that it delays no other.
func (t *task) awaitTurn(ctx context.Context, job app.Job, alone *limiter.Slot) (notReady error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.accepting, cancel)()
	s := job.Settings
	if err := t.awaitGateway(ctx, s); err != nil {
		return err
	}
	pinned := pinsAnID(job)
	if (!pinned || alone.Try()) && t.slot.Try() {
		return nil
	}
	if pinned {
		t.slot.Release()
		alone.Take(ctx)
	}
	t.slot.Take(ctx)
	if s.VersionFrom.Path != "" {
		return t.confirmVersion(ctx, s) // time has passed
	}
	return nil
}

// awaitGateway returns what was last wrong, if the gateway did not come up within --gateway-wait.
func (t *task) awaitGateway(ctx context.Context, s config.Settings) (notReady error) {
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
			if next, _ := t.successor(ctx); next != nil {
				return notReady
			}
		}
		if !wait.For(ctx, retryPause) {
			return notReady
		}
	}
}

// probe asks the gateway once, and gives up the slot if the answer is slow.
func (t *task) probe(ctx context.Context, s config.Settings) error {
	answer := make(chan error, 1)
	go func() {
		var err error
		if s.VersionFrom.Path == "" || s.ReadyPath != "" {
			err = checkReady(ctx, s)
		}
		if s.VersionFrom.Path != "" && err == nil {
			err = checkVersion(ctx, s, t.deploy.Version)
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

// confirmVersion rides out a call that fails, as the drills may have used up a rate limit, but not another version.
func (t *task) confirmVersion(ctx context.Context, s config.Settings) error {
	for try := 1; ; try++ {
		err := checkVersion(ctx, s, t.deploy.Version)
		if err == nil || errors.Is(err, errOtherVersion) || try == 3 || !wait.For(ctx, time.Second) {
			return err
		}
	}
}

// pinsAnID reports whether two runs of a job at once would share an id, and so each other's budgets and reactions.
func pinsAnID(job app.Job) bool {
	for i := range job.Drills {
		for j := range job.Drills[i].Steps {
			step := &job.Drills[i].Steps[j]
			byAgent := slices.ContainsFunc(step.Expect.Events, func(r scenario.Event) bool { return job.Settings.Correlate[r.Source] == "agent_id" })
			if id := step.Headers["run_id"]; id != nil && id.Static() || byAgent && (job.Settings.AgentID != "" || !step.Headers["agent_id"].Fresh()) {
				return true
			}
		}
	}
	return false
}
