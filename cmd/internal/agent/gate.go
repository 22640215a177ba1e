package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	if plan.route(deploy{Trigger: t}) != nil {
		return nil
	}
	running, err := readPresences(ctx, a.session.Bus, a.settings.DeploySubject)
	if err != nil {
		return err
	}
	var filters []string
	for _, p := range append(running, a.presence(plan.Routes)) {
		if p.takes(t) != nil {
			return nil
		}
		for _, r := range p.Routes {
			filters = append(filters, r.String())
		}
	}
	slices.Sort(filters)
	return fmt.Errorf("%w; the running agents take: %s", errNoTrigger, strings.Join(slices.Compact(filters), ", "))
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
// version, is its service's latest, and is being drilled or has a fresh gap, or a fresh pass that nobody has had.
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
		newest, err := a.archive.find(ctx, d.lane(), "*")
		// A repeat of the event may have come after another deploy, and a run that was late has seen the gateway since.
		if err != nil || now.Sub(own.stored).Abs() >= verdictLife || !own.DeployedAt.Equal(d.at) || newest == nil || newest.RunID != own.RunID {
			return "", err
		}
		result, err := a.archive.load(ctx, own.Object)
		if errors.Is(err, errUnreadable) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if spent, err := a.archive.has(ctx, handedOut, own.RunID); spent || err != nil || mayDoBetter(result) || a.changedSince(ctx, d) {
			return "", err
		}
	}
	later, err := a.ledger.after(ctx, a.queue, msg, d.bareLane())
	if err != nil || slices.ContainsFunc(later, func(next arrival) bool { return next.run != d.runID() && a.mayReplace(next.deploy, d) }) {
		return "", err
	}
	return d.runID(), nil
}

// mayDoBetter is true of a run that could not tell, or only found the gateway down. Any other gap stands, or a caller could retry until it passes.
func mayDoBetter(r *drill.Report) bool {
	standing := func(f drill.Finding) bool { return f.Accepted == nil && f.Cause != drill.Unreachable }
	return r.ExitCode != 0 && !slices.ContainsFunc(r.Results, func(result drill.Result) bool { return slices.ContainsFunc(result.Findings, standing) })
}

// changedSince reports whether a deploy's verdict may be about other drills, another gateway or another version than today's.
func (a *Agent) changedSince(ctx context.Context, d deploy) bool {
	plan := a.plan.Load()
	route := plan.route(d)
	if d.at.Before(plan.Made) {
		return true
	}
	if route == nil {
		return false // it is another agent's
	}
	route, err := a.readRoute(d, route)
	return err != nil || route.Settings.VersionFrom.Path != "" && checkVersion(ctx, route.Settings, d.Version) != nil
}
