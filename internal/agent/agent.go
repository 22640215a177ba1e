// Package agent drills a gateway on every deploy event, and answers on the bus.
//
// [New] joins the bus and [Agent.Run] takes deploys. [Announce] and [Await]
// are the pipeline's side, and [ReadReport] fetches what was stored.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mockryx/bus"
	"mockryx/config"
	"mockryx/internal/rehearsal"
)

const (
	// A deploy goes to another replica after this silence. Its lease has ended by then.
	silence   = 10 * time.Second
	leaseTTL  = 8 * time.Second
	heartbeat = 2 * time.Second

	retryPause  = 250 * time.Millisecond
	maxBackoff  = time.Minute
	expiryRound = time.Hour
)

var (
	errStarting = errors.New("starting")
	errDraining = errors.New("shutting down")
)

// An Agent is one replica. It drills one deploy at a time.
type Agent struct {
	rig      *rehearsal.Rig
	settings config.Settings
	log      *slog.Logger
	queue    bus.Queue
	archive  archive
	leases   bus.Table
	health   health
	metrics  *metrics
	plan     atomic.Pointer[Plan]

	// These belong to Run, and are renewed by join.
	worker  *bus.Worker
	purpose string
	watches []watch
	joined  time.Time
}

// New checks the plan and joins the bus of rig, which was opened with settings.
// From then on no deploy of the plan is lost, whenever Run begins.
func New(ctx context.Context, rig *rehearsal.Rig, settings config.Settings, plan *Plan, log *slog.Logger) (*Agent, error) {
	if err := plan.check(rig, settings); err != nil {
		return nil, err
	}
	queue, err := rig.Bus.Queue(settings.DeployStream, settings.DeploySubject)
	if err != nil {
		return nil, err
	}
	a := &Agent{rig: rig, settings: settings, log: log, queue: queue, archive: openArchive(rig.Bus), leases: rig.Bus.Table(leaseBucket)}
	a.health.bus, a.metrics = errStarting, newMetrics(a.ready)
	a.plan.Store(plan)
	return a, a.join(ctx)
}

// Reload replaces the plan with the one that read returns. If that fails or is unfit, the old one stays.
func (a *Agent) Reload(read func() (*Plan, error)) {
	plan, err := read()
	if err == nil {
		err = plan.check(a.rig, a.settings)
	}
	if err == nil && a.settings.Consumer != "" && plan.purpose() != a.plan.Load().purpose() {
		err = fmt.Errorf("other triggers need another consumer than %s", a.settings.Consumer)
	}
	if err != nil {
		a.metrics.reloads.WithLabelValues("refused").Inc()
		a.log.Error("the reload failed; keeping the old drills", "error", err)
		return
	}
	a.plan.Store(plan)
	a.metrics.reloads.WithLabelValues("applied").Inc()
	a.log.Info("reloaded", "triggers", plan.purpose())
}

// Run answers deploys until ctx ends, and lets a run in progress finish within
// the drain timeout. It rides out every failure but a refused permission or credential.
func (a *Agent) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	work, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer interrupt(nil)
	defer stop()
	background.Go(func() { a.expireReports(ctx) })
	background.Go(func() {
		<-ctx.Done()
		a.health.set(&a.health.stopping, errDraining)
		sleep(work, a.settings.DrainTimeout)
		interrupt(errors.New("the drain timeout has passed"))
	})

	for wait := retryPause / 5; ctx.Err() == nil; {
		msg, err := a.next(ctx, wait)
		if ctx.Err() == nil {
			a.noteBus(err)
		}
		if msg != nil {
			err = a.handle(ctx, work, msg)
		}
		if bus.Denied(err) {
			return err
		}
		if err != nil && a.rig.Bus.NATS().IsClosed() {
			return fmt.Errorf("the bus has closed the connection for good: %w", cmp.Or(a.rig.Bus.NATS().LastError(), err))
		}
		// After trouble the first pull is short, as it is what shows that deploys arrive again.
		if wait = heartbeat; err != nil {
			a.joined, wait = time.Time{}, retryPause/5
			sleep(ctx, retryPause)
		}
	}
	return nil
}

func (a *Agent) next(ctx context.Context, wait time.Duration) (*bus.Delivery, error) {
	if time.Since(a.joined) > heartbeat/2 || a.plan.Load().purpose() != a.purpose {
		if err := a.join(ctx); err != nil {
			return nil, err
		}
	}
	return a.worker.Next(ctx, wait)
}

// join makes sure of all that the agent needs on the bus, any of which may have been deleted since the last time.
func (a *Agent) join(ctx context.Context) error {
	plan := a.plan.Load()
	if err := a.openStorage(ctx); err != nil {
		return err
	}
	watches, err := a.registerFilters(ctx, plan)
	if err != nil {
		return err
	}
	purpose := plan.purpose()
	mark := digest(a.settings.DeploySubject, purpose)
	worker, err := a.queue.Join(ctx, bus.Crew{
		Name:    cmp.Or(a.settings.Consumer, "mockryx-"+mark),
		Purpose: fmt.Sprintf("%.500s (%s)", purpose, mark),
		Since:   watches[0].since, Silence: silence,
	})
	if err != nil {
		return err
	}
	if worker.InHand == 0 {
		a.health.set(&a.health.deploy, nil) // another replica has dealt with it
	}
	a.worker, a.purpose, a.watches, a.joined = worker, purpose, watches, time.Now()
	return nil
}

func (a *Agent) openStorage(ctx context.Context) error {
	if err := a.archive.index.Ensure(ctx, 0); err != nil {
		return err
	}
	if err := a.archive.reports.Ensure(ctx); err != nil {
		return err
	}
	if err := a.leases.Ensure(ctx, leaseTTL); err != nil {
		return err
	}
	// A bus whose disk is full answers everything but a write.
	return a.leases.Put(ctx, "probe", nil)
}

// registerFilters returns every agent's watches, the plan's among them.
func (a *Agent) registerFilters(ctx context.Context, plan *Plan) ([]watch, error) {
	watches, err := a.archive.watches(ctx)
	for _, r := range plan.Routes {
		if err == nil && !slices.ContainsFunc(watches, func(w watch) bool { return w.Filter == r.Filter }) {
			if err = a.archive.register(ctx, r.Filter, plan.Made); err == nil {
				watches, err = a.archive.watches(ctx)
			}
		}
	}
	if err == nil && len(watches) == 0 {
		err = fmt.Errorf("%s has lost what was just written to it", indexBucket)
	}
	return watches, err
}

func (a *Agent) expireReports(ctx context.Context) {
	for ctx.Err() == nil {
		if err := a.archive.expire(ctx, time.Now().Add(-a.settings.Retention)); err != nil && ctx.Err() == nil {
			a.log.Warn("cannot delete old reports", "error", err)
		}
		sleep(ctx, min(expiryRound, max(a.settings.Retention, time.Second)))
	}
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
