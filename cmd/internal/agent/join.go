package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/storage"
)

// A subscription is the agent's place on the bus for one plan's triggers.
type subscription struct {
	plan    *Plan
	worker  *storage.Worker
	watches []Watch
	joined  time.Time
}

// serves reports whether a plan takes the same deploys.
func (s *subscription) serves(plan *Plan) bool { return plan.purpose() == s.plan.purpose() }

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
	hash := digest(a.settings.DeploySubject, purpose)
	worker, err := a.queue.Join(ctx, storage.Group{
		Name:    cmp.Or(a.settings.Consumer, "mockryx-"+hash),
		Purpose: fmt.Sprintf("%.500s (%s)", purpose, hash),
		Since:   watches[0].Since, AckWait: ackWait,
	})
	if err != nil {
		return err
	}
	if worker.AckPending == 0 {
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
func (a *Agent) registerFilters(ctx context.Context, plan *Plan) ([]Watch, error) {
	watches, err := a.archive.watches(ctx)
	for _, r := range plan.Routes {
		if err == nil && !slices.ContainsFunc(watches, func(w Watch) bool { return w.Filter == r.Filter }) {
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

// leave tells the other agents at once what they would see when the presence ends.
func (a *Agent) leave(ctx context.Context) {
	a.joining.Lock()
	defer a.joining.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = a.showPresence(ctx, nil)
}
