package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

const (
	// A deploy goes to another replica after this silence. Its lease has ended by then.
	ackWait   = 10 * time.Second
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

// An Agent is one replica.
type Agent struct {
	id           string
	session      *app.Session
	settings     config.Settings
	log          *slog.Logger
	queue        storage.Queue
	archive      archive
	leases       storage.Table
	ledger       ledger
	health       health
	metrics      *metrics
	gate         *gateServer
	plan         atomic.Pointer[Plan]
	subscription atomic.Pointer[subscription]

	accepting context.Context // set by Run; it ends when no new run may begin
	quit      context.CancelCauseFunc

	lanes    lanes
	slots    *limiter.Limiter // for the deploys that are being drilled
	pinned   *limiter.Limiter // for the one among them whose drills pin an id
	gateways gateways

	joining sync.Mutex // guards the rest
	arrived time.Time  // by the server's clock
	warned  map[string]time.Time
}

// New checks the plan and joins the bus of session, which was opened with settings.
// From then on no deploy of the plan is lost, whenever Run begins.
func New(ctx context.Context, session *app.Session, settings config.Settings, plan *Plan, log *slog.Logger) (*Agent, error) {
	if err := plan.check(session, settings); err != nil {
		return nil, err
	}
	queue, err := storage.NewQueue(session.Bus, settings.DeployStream, settings.DeploySubject)
	if err != nil {
		return nil, err
	}
	a := &Agent{
		id: rand.Text(), session: session, settings: settings, log: log,
		queue: queue, archive: openArchive(session.Bus), leases: openLeases(session.Bus),
		slots: limiter.New(settings.Deploys), pinned: limiter.New(1), gateways: gateways{byName: map[string]gateway{}},
	}
	a.health.bus, a.metrics, a.gate = errStarting, newMetrics(a.ready), newGateServer(a)
	a.plan.Store(plan)
	return a, a.join(ctx)
}

// readPlan reads the plan as the files have it now.
func (a *Agent) readPlan() (*Plan, error) {
	plan := a.plan.Load()
	if plan.load == nil {
		return plan, nil
	}
	plan, err := ReadPlan(plan.load, plan.paths)
	if err != nil {
		return nil, err
	}
	return plan, plan.check(a.session, a.settings)
}

// rereadRoute reads again the route that takes a deploy. Other agents have been told where it leads, so that must hold.
func (a *Agent) rereadRoute(d deploy, known *Route) (*Route, error) {
	plan, err := a.readPlan()
	if err != nil {
		return nil, err
	}
	route := plan.route(d.Trigger)
	if route == nil || route.gatewayName() != known.gatewayName() {
		return nil, errors.New("the config no longer takes this deploy to the same gateway; send the agent SIGHUP, or restart it")
	}
	return route, nil
}

// Reload changes which deploys the agent takes, and to which gateways. If the new plan is unfit, the old triggers stay.
func (a *Agent) Reload() {
	plan, err := a.readPlan()
	if err == nil && a.settings.Consumer != "" && plan.purpose() != a.plan.Load().purpose() {
		err = fmt.Errorf("other triggers need another consumer than %s", a.settings.Consumer)
	}
	if err != nil {
		a.metrics.reloads.WithLabelValues("refused").Inc()
		a.log.Error("the reload failed; keeping the old triggers", "error", err)
		return
	}
	a.plan.Store(plan)
	a.metrics.reloads.WithLabelValues("applied").Inc()
	a.log.Info("reloaded", "triggers", plan.purpose())
}

// Run answers deploys until ctx ends, and lets the runs in progress finish within
// the drain timeout. It rides out every failure but a refused permission or credential.
func (a *Agent) Run(ctx context.Context) error {
	a.accepting, a.quit = context.WithCancelCause(ctx)
	work, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer interrupt(nil)
	background.Go(func() { a.expireReports(a.accepting) })
	background.Go(func() {
		<-a.accepting.Done()
		a.health.set(&a.health.stopping, errDraining)
		wait.For(work, a.settings.DrainTimeout)
		interrupt(errors.New("the drain timeout has passed"))
	})

	a.takeDeploys(work)
	a.leave(work)
	a.lanes.wait()
	a.gate.close()
	if err := context.Cause(a.accepting); !errors.Is(err, context.Cause(ctx)) {
		return err
	}
	return nil
}

func (a *Agent) expireReports(ctx context.Context) {
	for ctx.Err() == nil {
		if err := a.archive.expire(ctx, time.Now().Add(-a.settings.Retention)); err != nil && ctx.Err() == nil {
			a.log.Warn("cannot delete old reports", "error", err)
		}
		wait.For(ctx, min(expiryRound, max(a.settings.Retention, time.Second)))
	}
}
