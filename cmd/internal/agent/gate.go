package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
)

const (
	gateSource = "mockryx/gate"

	// verdictLife is how long a gate gives a verdict again.
	verdictLife = 10 * time.Minute
	// A deploy that has had no answer for this long may never get one, so a gate announces another.
	joinLife = time.Hour
)

var errNoTrigger = errors.New("no trigger takes this service, namespace and environment")

// checkTaken makes sure that this agent or another that is running will drill a deploy.
func (a *Agent) checkTaken(ctx context.Context, t drill.Trigger) error {
	plan := a.plan.Load()
	if plan.route(t) != nil {
		return nil
	}
	running, err := readPresences(ctx, a.leases, a.settings.DeploySubject)
	if err != nil {
		return err
	}
	routes := a.presence(plan.Routes).Routes
	for _, p := range running {
		if p.takes(t) != nil {
			return nil
		}
		routes = append(routes, p.Routes...)
	}
	return fmt.Errorf("%w; the running agents take: %s", errNoTrigger, listFilters(routes))
}

// gateRun returns the id of the run that answers a gate: an earlier one's if that still stands, or else a new deploy's.
func (a *Agent) gateRun(ctx context.Context, t drill.Trigger, now time.Time) (runID string, err error) {
	t.Source = gateSource
	last, err := a.queue.Last(ctx, subjectNames(t)...)
	if err != nil {
		return "", err
	}
	// The id comes from what went before, so that replicas which are asked at once announce one deploy,
	// and a return to an earlier version is a new one.
	if last != nil {
		runID, err = a.standingRun(ctx, last, t, now)
		if runID != "" || err != nil {
			return runID, err
		}
		t.ID = digestIn(t.Namespace, t.Service, t.Environment, t.Version, fmt.Sprint(last.Sequence, last.Time.UnixNano()))
	} else {
		row, err := a.archive.index.Last(ctx, "report."+deploy{Trigger: t}.lane()+".*")
		if err != nil {
			return "", err
		}
		t.ID = digestIn(t.Namespace, t.Service, t.Environment, t.Version, "index", fmt.Sprint(row.Revision, row.Time.UnixNano()))
	}
	return RunID(t), Announce(ctx, a.session.Bus, a.settings, t)
}

// standingRun returns the run id of msg if that is a gate's deploy of the same
// version, is its service's latest, and is being drilled or has a verdict that stands.
func (a *Agent) standingRun(ctx context.Context, msg *storage.Delivery, t drill.Trigger, now time.Time) (runID string, err error) {
	d, unreadable := readDeploy(msg)
	t.ID = d.ID
	if unreadable != nil || d.Trigger != t {
		return "", nil //nolint:nilerr // whatever it is, it is not this deploy
	}
	own, err := a.archive.find(ctx, d.lane(), d.runID())
	if err != nil {
		return "", err
	}
	if own == nil && now.Sub(d.at) > joinLife {
		return "", nil
	}
	if own != nil {
		if stands, err := a.verdictStands(ctx, own, d, now); !stands {
			return "", err
		}
	}
	later, err := a.ledger.after(ctx, a.queue, msg, d.bareLane())
	replaces := func(next arrival) bool { return next.run != d.runID() && a.mayReplace(next.deploy, d) }
	if err != nil || slices.ContainsFunc(later, replaces) {
		return "", err
	}
	return d.runID(), nil
}

// verdictStands reports whether d's stored answer is a fresh gap, or a fresh pass that nobody has had.
func (a *Agent) verdictStands(ctx context.Context, own *entry, d deploy, now time.Time) (bool, error) {
	newest, err := a.archive.find(ctx, d.lane(), "*")
	if err != nil {
		return false, err
	}
	old := now.Sub(own.stored).Abs() >= verdictLife
	repeated := !own.DeployedAt.Equal(d.at)                 // the repeat may have come after another deploy
	overtaken := newest == nil || newest.RunID != own.RunID // a run that was late has seen the gateway since
	if old || repeated || overtaken {
		return false, nil
	}
	result, err := a.archive.load(ctx, own.Object)
	if errors.Is(err, errUnreadable) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if spent, err := a.archive.has(ctx, handedOut, own.RunID); spent || err != nil {
		return false, err
	}
	return !mayDoBetter(result) && !a.changedSince(ctx, d), nil
}

// mayDoBetter is true of a run that could not tell, or only found the gateway down. Any other gap stands, or a caller could retry until it passes.
func mayDoBetter(r *drill.Report) bool {
	standing := func(f drill.Finding) bool { return f.Accepted == nil && f.Cause != drill.Unreachable }
	hasGap := func(result drill.Result) bool { return slices.ContainsFunc(result.Findings, standing) }
	return r.ExitCode != 0 && !slices.ContainsFunc(r.Results, hasGap)
}

// changedSince reports whether a deploy's verdict may be about other drills, another gateway or another version than today's.
func (a *Agent) changedSince(ctx context.Context, d deploy) bool {
	plan := a.plan.Load()
	route := plan.route(d.Trigger)
	if d.at.Before(plan.Made) {
		return true
	}
	if route == nil {
		return false // it is another agent's
	}
	route, err := a.rereadRoute(d, route)
	return err != nil || route.Settings.VersionFrom.Path != "" && checkVersion(ctx, route.Settings, d.Version) != nil
}
