package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/envelope"
	"mockryx/internal/limiter"
)

const (
	// clockSlack allows for servers of one cluster whose clocks differ.
	clockSlack = time.Minute
	// A run that cannot start or announce itself, as during an election, is tried this often before that is its answer.
	maxStartAttempts = 3
	// A baseline that has not come through in so many deliveries is taken to be damaged.
	maxBaselineAttempts = 6
)

// A task is one attempt to answer one deploy.
type task struct {
	*runLoop
	delivery     *storage.Delivery
	subscription *subscription // through which it came
	letGo        func()        // stops keeping it from other replicas
	deploy       deploy
	log          *slog.Logger
	slot         limiter.Slot // given up during waits

	route   *Route
	gateway gateway
	lease   *lease
	begun   bool // an earlier delivery got as far as drilling
}

// attempt does not count deliveries that only waited their turn in an agent that then stopped.
func (t *task) attempt() uint64 {
	if t.begun {
		return t.delivery.Attempt
	}
	return 1
}

// answer does whatever is left of drilling, storing and publishing.
func (t *task) answer(work context.Context) (outcome string, err error) {
	if closed, err := t.closed(work); closed || err != nil {
		return outcomeRepeated, err
	}
	place := limiter.Slot{Of: t.gateway.places}
	defer place.Release()
	if !place.Try() {
		t.slot.Release()
		place.Take(t.accepting)
		t.slot.Take(t.accepting)
	}
	if t.accepting.Err() != nil {
		return "", errDraining
	}
	if t.lease, err = takeLease(t.accepting, t.leases, t.deploy.lane(), t.slot.Release); err != nil {
		return "", err
	}
	defer t.lease.release(context.WithoutCancel(work))
	ctx, lose := context.WithCancelCause(work)
	defer lose(nil)
	defer every(ctx, heartbeat, func(ctx context.Context) {
		if err := t.lease.renew(ctx); errors.Is(err, errLeaseLost) {
			lose(err)
		}
	})()

	// Whoever had the lease may have had this very deploy.
	if closed, err := t.closed(ctx); closed || err != nil {
		return outcomeRepeated, err
	}
	stored, err := t.archive.find(ctx, t.deploy.lane(), t.deploy.runID())
	if err != nil {
		return "", err
	}
	if stored != nil {
		return outcomeAnswered, t.resume(ctx, stored)
	}
	result, err := t.drillAndStore(ctx)
	if err != nil {
		return "", err
	}
	return outcomeAnswered, t.close(ctx, result, nil)
}

func (t *task) closed(ctx context.Context) (bool, error) {
	closed, err := t.archive.closed(ctx, t.deploy.runID())
	if closed {
		t.log.Info("the deploy is answered already")
	}
	return closed, err
}

// resume closes a run that was stored, and perhaps published in part.
func (t *task) resume(ctx context.Context, stored *entry) error {
	t.log.Info("answering from the stored report")
	result, err := t.archive.load(ctx, stored.Object)
	if errors.Is(err, errUnreadable) {
		result = t.job().Failure(fmt.Errorf("the stored report of this deploy is lost: %w", err))
	} else if err != nil {
		return err
	}
	published, err := storage.PublishedSince(ctx, t.session.Bus, stored.DeployedAt.Add(-clockSlack))
	if err != nil {
		return err
	}
	return t.close(ctx, result, published)
}

func (t *task) close(ctx context.Context, result *drill.Report, published map[string]bool) error {
	events := slices.DeleteFunc(report.Closing(result), func(e envelope.Event) bool { return published[e.ID] })
	// A replica that was paused after storing must leave this to the one that took over.
	if err := t.lease.renew(ctx); err != nil {
		return err
	}
	if err := t.session.Publish(ctx, events...); err != nil {
		return err
	}
	if err := t.archive.markClosed(ctx, result.RunID); err != nil {
		return err
	}
	t.metrics.count(result)
	t.log.Info("answered the deploy", "verdict", result.Verdict, "findings", result.Counts().Findings, "errors", result.Errors)
	return nil
}

func (t *task) job() app.Job {
	job := t.route.Job
	job.RunID, job.Trigger = t.deploy.runID(), t.deploy.Trigger
	return job
}

func (t *task) drillAndStore(ctx context.Context) (*drill.Report, error) {
	var err error
	if t.begun, err = t.archive.markBegun(ctx, t.deploy.runID()); err != nil {
		return nil, err
	}
	before, err := t.recall(ctx)
	if err != nil {
		return nil, err
	}
	result, err := t.drill(ctx, before)
	if err != nil {
		return nil, err
	}
	t.route.files.Save(result) // first, since a file that cannot be saved changes the verdict
	e := entry{RunID: result.RunID, Lane: t.deploy.lane(), DeployedAt: t.deploy.at}
	if e.Object, err = t.archive.upload(ctx, result); err != nil {
		return nil, err
	}
	e.Baseline = e.Object
	if before.lost != nil && !allPassed(result) {
		e.Baseline = before.Baseline // the doubt stays: a skip in this run may hide a guardrail that vanished
	}
	// What a replica saw across a long pause is timeouts of its own making.
	if err := t.lease.renew(ctx); err != nil {
		return nil, err
	}
	return result, t.archive.commit(ctx, e)
}

func allPassed(r *drill.Report) bool {
	c := r.Counts()
	return c.Passed > 0 && c.Passed+c.NotOffered == len(r.Results)
}

// A memory is what the lane's previous run left, if there was one.
type memory struct {
	entry
	report *drill.Report
	lost   error // why there is no report, though there should be
}

func (t *task) recall(ctx context.Context) (m memory, err error) {
	previous, err := t.archive.find(ctx, t.deploy.lane(), "*")
	if previous != nil {
		m.entry = *previous
		m.report, err = t.archive.load(ctx, m.Baseline)
	}
	hopeless := previous != nil && t.attempt() >= maxBaselineAttempts && !bus.Denied(err)
	if err != nil && (hopeless || errors.Is(err, errUnreadable)) {
		own := entry{Lane: t.deploy.lane(), RunID: t.deploy.runID()}
		m.lost = fmt.Errorf("the baseline is lost, so a guardrail that vanished would go unseen: %w; a run in which every drill passes mends this, as does \"nats kv del %s %s\"", err, indexBucket, own.key())
		return m, nil
	}
	return m, err
}
