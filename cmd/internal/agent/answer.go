package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/limiter"
)

// clockSlack allows for servers of one cluster whose clocks differ.
const clockSlack = time.Minute

// answer is one deploy's life: wait for its turn, drill, store the report, publish its events and close it.
// A replica may die at any line, so it leaves out whatever an earlier delivery has done.
func (a *Agent) answer(ctx context.Context, t *ticket, plan *Plan) (outcome string, err error) {
	runID, route := t.runID(), plan.route(t.Trigger)
	if done, err := a.archive.has(ctx, closed, runID); done || err != nil {
		return outcomeRepeated, err
	}

	gateway := a.gateways.of(plan, route, a.slots.Size())
	place := limiter.Slot{Of: gateway.places}
	defer place.Release()
	if !t.await(a.accepting, &place) {
		return "", errDraining
	}
	lease, err := takeLease(a.accepting, a.leases, t.lane(), t.slot.Release)
	if err != nil {
		return "", err
	}
	ctx, release := lease.hold(ctx)
	defer release()
	// Whoever had the lease may have had this very deploy.
	if done, err := a.archive.has(ctx, closed, runID); done || err != nil {
		return outcomeRepeated, err
	}

	result, earlier, err := a.storedAnswer(ctx, t, route)
	if err != nil {
		return "", err
	}
	if result == nil {
		if t.begun, err = a.archive.begin(ctx, runID); err != nil {
			return "", err
		}
		before, err := a.loadBaseline(ctx, t)
		if err != nil {
			return "", err
		}
		if result, err = a.drill(ctx, t, route, gateway, before); err != nil {
			return "", err
		}
		if err := a.store(ctx, t, lease, result, before); err != nil {
			return "", err
		}
	}

	// A replica that was paused after storing must leave the rest to the one that took over.
	if err := lease.renew(ctx); err != nil {
		return "", err
	}
	if err := a.session.PublishOnce(ctx, earlier, report.Closing(result)...); err != nil {
		return "", err
	}
	if err := a.archive.set(ctx, closed, runID); err != nil {
		return "", err
	}
	a.metrics.count(result)
	t.log.Info("answered the deploy", "verdict", result.Verdict, "findings", result.Counts().Findings, "errors", result.Errors)
	return outcomeAnswered, nil
}

// await takes another slot, and reports whether ctx has lasted. It holds none of the agent's while it waits.
func (t *ticket) await(ctx context.Context, other *limiter.Slot) bool {
	if !other.Try() {
		t.slot.Release()
		other.Take(ctx)
		t.slot.Take(ctx)
	}
	return ctx.Err() == nil
}

// storedAnswer returns the report that an earlier delivery has stored, or nil, and a time before it published anything.
func (a *Agent) storedAnswer(ctx context.Context, t *ticket, route *Route) (_ *drill.Report, earlier time.Time, err error) {
	stored, err := a.archive.find(ctx, t.lane(), t.runID())
	if stored == nil {
		return nil, time.Time{}, err
	}
	t.log.Info("answering from the stored report")
	result, err := a.archive.load(ctx, stored.Object)
	if errors.Is(err, errUnreadable) {
		result, err = route.jobFor(t.deploy).Failure(fmt.Errorf("the stored report of this deploy is lost: %w", err)), nil
	}
	return result, stored.DeployedAt.Add(-clockSlack), err
}

// store makes a report its deploy's answer, and its lane's baseline.
func (a *Agent) store(ctx context.Context, t *ticket, lease *lease, result *drill.Report, before baseline) error {
	object, err := a.archive.upload(ctx, result)
	if err != nil {
		return err
	}
	e := entry{RunID: result.RunID, Lane: t.lane(), Object: object, Baseline: object, DeployedAt: t.at, Sequence: t.msg.Sequence}
	if before.lost != nil && !allPassed(result) {
		e.Baseline = before.object // the doubt stays: a skip in this run may hide a guardrail that vanished
	}
	// What a replica saw across a long pause is timeouts of its own making.
	if err := lease.renew(ctx); err != nil {
		return err
	}
	return a.archive.commit(ctx, e)
}

func allPassed(r *drill.Report) bool {
	c := r.Counts()
	return c.Passed > 0 && c.Passed+c.NotOffered == len(r.Results)
}
