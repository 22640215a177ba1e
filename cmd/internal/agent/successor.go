package agent

import (
	"context"
	"errors"
	"fmt"
)

// successor returns the first deploy since t that may have changed what runs, or nil.
func (a *Agent) successor(ctx context.Context, t *ticket) (*deploy, error) {
	later, err := a.ledger.after(ctx, a.queue, t.msg, t.bareLane())
	run := t.runID()
	for i := 0; i < len(later) && err == nil; i++ {
		next := &later[i]
		if next.run == run || !a.mayReplace(next.deploy, t.deploy) || next.Version == t.Version && next.Version != "" {
			continue
		}
		var repeated bool
		repeated, err = a.repeatsAnEarlier(ctx, next.deploy, t)
		if err == nil && !repeated {
			return &next.deploy, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("look for a later deploy: %w", err)
	}
	return nil, nil
}

// mayReplace is asked of two deploys of one name. Only namespaces that lead to two gateways are known to leave each other alone.
func (a *Agent) mayReplace(next, d deploy) bool {
	if next.Namespace == d.Namespace || next.Namespace == "" || d.Namespace == "" {
		return true
	}
	plan := a.plan.Load()
	theirs, ours := plan.route(next.Trigger), plan.route(d.Trigger)
	return theirs != nil && ours != nil && theirs.gatewayName() == ours.gatewayName()
}

// repeatsAnEarlier reports whether d only announces again a deploy from before t.
func (a *Agent) repeatsAnEarlier(ctx context.Context, d deploy, t *ticket) (bool, error) {
	first, err := a.archive.find(ctx, d.lane(), d.runID())
	if errors.Is(err, errUnreadable) {
		return false, nil
	}
	return first != nil && first.DeployedAt.Before(t.at), err
}
