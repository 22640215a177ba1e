package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"mockryx/bus"
	"mockryx/drill"
	"mockryx/drill/report/view"
)

// ReadLatest returns the newest stored report of a service and an environment. Either may be empty if that leaves no
// choice, since one service's pass says nothing about another. It changes nothing on the bus.
func ReadLatest(ctx context.Context, conn *bus.Conn, service, environment string) (*drill.Report, error) {
	a := openArchive(conn)
	rows, err := a.index.All(ctx, "report.*.*")
	if err != nil {
		return nil, err
	}
	newest := map[string]string{} // the run of each lane
	for _, row := range rows {
		if len(row.Value) == 0 {
			continue
		}
		e, err := decodeRow[entry](row)
		if err != nil {
			return nil, err
		}
		newest[e.Lane] = e.RunID
	}
	var latest *drill.Report
	var names []string
	for runID := range maps.Values(newest) {
		r, err := a.read(ctx, runID)
		if err != nil {
			return nil, err
		}
		t := r.Trigger
		if cmp.Or(service, t.Service) == t.Service && cmp.Or(environment, t.Environment) == t.Environment {
			latest, names = r, append(names, t.Service+" in "+t.Environment)
		}
	}
	switch slices.Sort(names); {
	case latest == nil:
		return nil, fmt.Errorf("%w; only \"mockryx serve\" stores reports", ErrNoReport)
	case len(names) > 1:
		return nil, fmt.Errorf("there is a latest report of %s; choose with --service and --environment", view.List(names, 8))
	}
	return latest, nil
}
