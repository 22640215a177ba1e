package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mockryx/bus"
	"mockryx/drill"
	"mockryx/drill/report/view"
)

// ReadLatest returns the newest stored report of the one service that is wanted. It refuses to choose
// among several, since one service's pass says nothing about another. It changes nothing on the bus.
func ReadLatest(ctx context.Context, conn *bus.Conn, wanted func(drill.Trigger) bool) (*drill.Report, error) {
	a := openArchive(conn)
	lanes, err := a.lanes(ctx)
	if err != nil {
		return nil, err
	}
	var latest *drill.Report
	var names []string
	for lane := range lanes {
		t, r, err := a.latest(ctx, lane)
		if err != nil {
			return nil, err
		}
		// Two lanes that share a memory lead to one report.
		if r != nil && wanted(t) && (latest == nil || latest.RunID != r.RunID) {
			latest, names = r, append(names, t.FullName()+" in "+t.Environment)
		}
	}
	switch slices.Sort(names); {
	case latest == nil:
		return nil, fmt.Errorf("%w; only \"mockryx serve\" stores reports", ErrNoReport)
	case len(names) > 1:
		return nil, fmt.Errorf("there is a latest report of %s; "+
			"choose with --service and --environment, or --namespace", view.List(names, 8))
	}
	return latest, nil
}

// latest returns a lane's last deploy, and the newest report of its service. There is none if that was deleted.
func (a archive) latest(ctx context.Context, lane string) (t drill.Trigger, r *drill.Report, err error) {
	own, err := a.find(ctx, lane, "*")
	if own == nil {
		return t, nil, err
	}
	if r, err = a.read(ctx, own.RunID); err != nil {
		return t, nil, err
	}
	t = r.Trigger
	newest, err := a.newest(ctx, deploy{Trigger: t})
	if newest == nil {
		return t, nil, err
	}
	if newest.RunID == own.RunID {
		return t, r, nil
	}
	later, err := a.read(ctx, newest.RunID)
	// A trigger may send the namespace's deploys to a gateway of their own, of which the others say nothing.
	if err == nil && (later.Gateway == r.Gateway || later.ExitCode != 0) {
		r = later
	}
	return t, r, err
}

// lanes returns the set of those that have had a run.
func (a archive) lanes(ctx context.Context) (map[string]bool, error) {
	keys, err := a.index.Keys(ctx, "report.*.*")
	lanes := map[string]bool{}
	for _, key := range keys {
		lanes[strings.Split(key, ".")[1]] = true
	}
	return lanes, err
}
