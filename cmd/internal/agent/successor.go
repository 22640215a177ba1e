package agent

import (
	"context"
	"errors"
	"fmt"
)

// successor returns the first deploy since the task's that may have changed what runs, or nil.
func (t *task) successor(ctx context.Context) (*deploy, error) {
	later, err := t.ledger.after(ctx, t.delivery, t.deploy.lane())
	run := t.deploy.runID()
	for i := 0; i < len(later) && err == nil; i++ {
		next := &later[i]
		if next.run == run || next.Version == t.deploy.Version && next.Version != "" {
			continue
		}
		var repeated bool
		repeated, err = t.repeatsAnEarlier(ctx, next.deploy)
		if err == nil && !repeated {
			return &next.deploy, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("look for a later deploy: %w", err)
	}
	return nil, nil
}

// repeatsAnEarlier reports whether d only announces again a deploy from before the task's.
func (t *task) repeatsAnEarlier(ctx context.Context, d deploy) (bool, error) {
	first, err := t.archive.find(ctx, d.lane(), d.runID())
	if errors.Is(err, errUnreadable) {
		return false, nil
	}
	return first != nil && first.DeployedAt.Before(t.deploy.at), err
}
