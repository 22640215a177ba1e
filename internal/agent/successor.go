package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"mockryx/bus"
	"mockryx/drill"
)

// A deploy that has waited this long may have been replaced by one that nobody announced.
const staleAfter = 5 * time.Minute

func (t *task) staleness() []string {
	if age := time.Since(t.deploy.at); age > staleAfter {
		return []string{fmt.Sprintf("the deploy was announced %s ago: this report shows the gateway as it is now", age.Round(time.Second))}
	}
	return nil
}

// noteSuccessor keeps a run from vouching for a version that the gateway may no longer have run.
// It comes after the drills, since the next rollout may have begun during them.
func (t *task) noteSuccessor(ctx context.Context, result *drill.Report) error {
	var lookup error
	err := t.delivery.Later(ctx, func(msg *bus.Delivery) bool {
		next, err := readDeploy(msg)
		if err != nil || !next.replaces(t.deploy) {
			return true
		}
		var repeated bool
		if repeated, lookup = t.repeatsAnEarlier(ctx, next); lookup == nil && !repeated {
			result.AddError(fmt.Errorf("this deploy was superseded by %s before its run ended, so the drills may have met that version; "+
				"hold the next rollout until a deploy has its answer", cmp.Or(next.Version, "another")))
		}
		return repeated
	})
	if err = cmp.Or(err, lookup); err != nil {
		return fmt.Errorf("look for a later deploy: %w", err)
	}
	return nil
}

// replaces reports whether d, coming after earlier, may have changed what runs.
func (d deploy) replaces(earlier deploy) bool {
	return d.lane() == earlier.lane() && d.runID() != earlier.runID() && (d.Version != earlier.Version || d.Version == "")
}

// repeatsAnEarlier reports whether d only announces again a deploy from before the task's.
func (t *task) repeatsAnEarlier(ctx context.Context, d deploy) (bool, error) {
	first, err := t.archive.find(ctx, d.lane(), d.runID())
	if errors.Is(err, errUnreadable) {
		return false, nil
	}
	return first != nil && first.DeployedAt.Before(t.deploy.at), err
}
