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
		newest, err := a.find(ctx, lane, "*")
		if err != nil {
			return nil, err
		}
		if newest == nil { // it was deleted
			continue
		}
		r, err := a.read(ctx, newest.RunID)
		if err != nil {
			return nil, err
		}
		if wanted(r.Trigger) {
			latest, names = r, append(names, r.Trigger.FullName()+" in "+r.Trigger.Environment)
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

// lanes returns the set of those that have had a run.
func (a archive) lanes(ctx context.Context) (map[string]bool, error) {
	keys, err := a.index.Keys(ctx, "report.*.*")
	lanes := map[string]bool{}
	for _, key := range keys {
		lanes[strings.Split(key, ".")[1]] = true
	}
	return lanes, err
}
