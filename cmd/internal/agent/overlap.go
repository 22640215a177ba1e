package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"mockryx/drill"
	"mockryx/internal/wait"
)

// warnOfOverlaps logs each other agent that would drill one of our deploys elsewhere, and again every minute.
func (a *Agent) warnOfOverlaps(ctx context.Context, plan *Plan) error {
	running, err := readPresences(ctx, a.leases, a.settings.DeploySubject)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(running, func(p presence) bool { return p.ID == a.id }); at >= 0 && a.arrived.IsZero() {
		a.arrived = running[at].written
	}
	ours, warned := a.presence(plan.Routes), map[string]time.Time{}
	for _, other := range running {
		// One that has not been heard from since we came may be the one that we replace.
		if other.ID == a.id || !other.written.After(a.arrived) {
			continue
		}
		if here, there := overlap(ours, other); here != nil {
			warned[other.ID] = a.warned[other.ID]
			if time.Since(warned[other.ID]) > time.Minute {
				warned[other.ID] = time.Now()
				a.log.Error("another agent's triggers overlap ours, and it drills another gateway; a deploy that fits both cannot hold",
					"trigger", here.String(), "gateway", here.Host, "its_trigger", there.String(), "its_gateway", there.Host)
			}
		}
	}
	a.warned = warned
	a.metrics.overlaps.Set(float64(len(warned)))
	return nil
}

// overlap returns two routes that would take one deploy to different gateways, or nils.
func overlap(ours, theirs presence) (here, there *routeSummary) {
	for _, a := range ours.Routes {
		for _, b := range theirs.Routes {
			if a.Gateway == b.Gateway {
				continue
			}
			// An earlier route may take all that the two have in common.
			both := drill.Trigger{
				Service: sample(a.Service, b.Service), Namespace: sample(a.Namespace, b.Namespace),
				Environment: sample(a.Environment, a.Within, b.Environment, b.Within),
			}
			here, there = ours.takes(both), theirs.takes(both)
			if here != nil && there != nil && here.Gateway != there.Gateway {
				return here, there
			}
		}
	}
	return nil, nil
}

// findRival says why the deploy has no one gateway, if another agent would drill it elsewhere.
// An agent that was just killed is still listed, so only one that renews its word counts.
func (a *Agent) findRival(ctx context.Context, t *ticket, here routeSummary) (objection string, err error) {
	firstSeen := map[string]time.Time{}
	for deadline := time.Now().Add(ackWait); time.Now().Before(deadline); {
		running, err := readPresences(ctx, a.leases, a.settings.DeploySubject)
		if err != nil {
			return "", err
		}
		contested := false
		for _, other := range running {
			there := other.takes(t.Trigger)
			if other.ID == a.id || there == nil || there.Gateway == here.Gateway {
				continue
			}
			if written, seen := firstSeen[other.ID]; seen && other.written.After(written) {
				return fmt.Sprintf("two agents take this deploy, and drill different gateways: %s for \"%s\", and %s for \"%s\"; narrow the triggers of one",
					here.Host, here, there.Host, there), nil
			}
			firstSeen[other.ID], contested = other.written, true
		}
		if !contested {
			break
		}
		t.slot.Release()
		if !wait.For(ctx, retryPause) {
			return "", context.Cause(ctx)
		}
	}
	return "", nil
}
