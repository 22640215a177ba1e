package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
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

	slots    *limiter.Limiter // for the deploys that are being drilled
	pinned   *limiter.Limiter // for the one among them whose drills pin an id
	gateways gateways

	joining sync.Mutex // guards the rest
	arrived time.Time  // by the server's clock
	warned  map[string]time.Time
}

// A subscription is the agent's place on the bus for one plan's triggers.
type subscription struct {
	plan    *Plan
	worker  *storage.Worker
	watches []watch
	joined  time.Time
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
		id: rand.Text(), session: session, settings: settings, log: log, queue: queue, archive: openArchive(session.Bus), leases: storage.NewTable(session.Bus, leaseBucket),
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

// readRoute reads again the route that takes a deploy. Other agents have been told where it leads, so that must hold.
func (a *Agent) readRoute(d deploy, known *Route) (*Route, error) {
	plan, err := a.readPlan()
	if err != nil {
		return nil, err
	}
	route := plan.route(d)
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
	accepting, quit := context.WithCancelCause(ctx)
	work, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer interrupt(nil)
	background.Go(func() { a.expireReports(accepting) })
	background.Go(func() {
		<-accepting.Done()
		a.health.set(&a.health.stopping, errDraining)
		wait.For(work, a.settings.DrainTimeout)
		interrupt(errors.New("the drain timeout has passed"))
	})

	s := &runLoop{Agent: a, accepting: accepting, work: work, quit: quit, behind: map[string][]*task{}}
	s.takeDeploys()
	s.leave()
	s.tasks.Wait()
	a.gate.close()
	if err := context.Cause(accepting); !errors.Is(err, context.Cause(ctx)) {
		return err
	}
	return nil
}

func (s *runLoop) takeDeploys() {
	var err error
	// After trouble the first pull is short, as it is what shows that deploys arrive again.
	for patience := retryPause / 5; s.accepting.Err() == nil; {
		err = s.takeOne(patience, err != nil)
		if s.accepting.Err() == nil {
			s.noteBus(err)
		}
		patience = heartbeat
		switch {
		case bus.Denied(err):
			s.quit(err)
		case err != nil && s.session.Bus.NATS().IsClosed():
			s.quit(fmt.Errorf("the bus has closed the connection for good: %w", cmp.Or(s.session.Bus.NATS().LastError(), err)))
		case err != nil:
			patience = retryPause / 5
			wait.For(s.accepting, retryPause)
		}
	}
}

// takeOne pulls a deploy only while a slot is free, and so leaves the others to the other replicas.
func (s *runLoop) takeOne(wait time.Duration, troubled bool) error {
	if at := s.subscription.Load(); troubled || time.Since(at.joined) > heartbeat/2 || s.plan.Load().purpose() != at.plan.purpose() {
		if err := s.join(s.accepting); err != nil {
			return err
		}
	}
	patience, cancel := context.WithTimeout(s.accepting, wait/2)
	defer cancel()
	room := limiter.Slot{Of: s.slots}
	room.Take(patience)
	if !room.Try() {
		return nil
	}
	room.Release()
	at := s.subscription.Load()
	msg, err := at.worker.Next(s.accepting, wait)
	if msg != nil {
		s.admit(msg, at)
	} else if s.idle() {
		s.ledger.forget()
	}
	return err
}

// leave tells the other agents at once what they would see when the presence ends.
func (s *runLoop) leave() {
	s.joining.Lock()
	defer s.joining.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.work), time.Second)
	defer cancel()
	_ = s.showPresence(ctx, nil)
}

// join makes sure of all that the agent needs on the bus, any of which may have been deleted since the last time.
func (a *Agent) join(ctx context.Context) error {
	a.joining.Lock()
	defer a.joining.Unlock()
	return a.joinLocked(ctx)
}

func (a *Agent) joinLocked(ctx context.Context) error {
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
	worker, err := a.queue.Join(ctx, storage.Group{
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
	// This also finds a bus whose disk is full, which answers everything but a write.
	if err := a.showPresence(ctx, plan.Routes); err != nil {
		return err
	}
	a.subscription.Store(&subscription{plan, worker, watches, time.Now()})
	return a.warnOfOverlaps(ctx, plan)
}

func (a *Agent) openStorage(ctx context.Context) error {
	if err := a.archive.index.Ensure(ctx, 0); err != nil {
		return err
	}
	if err := a.archive.reports.Ensure(ctx); err != nil {
		return err
	}
	return a.leases.Ensure(ctx, leaseTTL)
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
		wait.For(ctx, min(expiryRound, max(a.settings.Retention, time.Second)))
	}
}
