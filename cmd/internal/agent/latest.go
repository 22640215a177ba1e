package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report/view"
)

// ReadLatest returns the newest stored report of the one service that is wanted. It refuses to choose among several,
// since one service's pass says nothing about another. Nor does a pass say anything of a later deploy, so the report
// gets an error while one waits for its verdict. It changes nothing on the bus.
func ReadLatest(ctx context.Context, conn *bus.Conn, s config.Settings, wanted func(drill.Trigger) bool) (*drill.Report, error) {
	a := openArchive(conn)
	lanes, err := a.lanes(ctx)
	if err != nil {
		return nil, err
	}
	var latest *drill.Report
	var own *entry
	var all, fitting []string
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
		name := r.Trigger.FullName() + " in " + r.Trigger.Environment
		if all = append(all, name); wanted(r.Trigger) {
			latest, own, fitting = r, newest, append(fitting, name)
		}
	}
	list := func(names []string) string { return view.List(slices.Sorted(slices.Values(names)), 8) }
	switch {
	case all == nil:
		return nil, fmt.Errorf("%w; only \"mockryx serve\" stores reports", ErrNoReport)
	case latest == nil:
		return nil, fmt.Errorf("%w; it has those of %s", ErrNoReport, list(all))
	case len(fitting) > 1:
		return nil, fmt.Errorf("there is a latest report of %s; choose with --service and --environment, or --namespace", list(fitting))
	}
	name := deploy{Trigger: latest.Trigger}.bareLane()
	waiting, err := a.unansweredSince(ctx, conn, s, own, func(d deploy) bool { return d.bareLane() == name && wanted(d.Trigger) })
	if waiting != nil {
		latest.AddError(fmt.Errorf("a later deploy, %s, has no verdict yet", waiting.runID()))
	}
	return latest, err
}

// unansweredSince returns a deploy that fits, came after that of an entry, and has none of its own. It may be nil.
func (a archive) unansweredSince(ctx context.Context, conn *bus.Conn, s config.Settings, e *entry, fits func(deploy) bool) (*deploy, error) {
	queue, err := storage.NewQueue(conn, s.DeployStream, s.DeploySubject)
	if err != nil {
		return nil, err
	}
	var later []deploy
	cursor := queue.Cursor()
	cursor.Place = storage.Place{Sequence: e.Sequence, Time: e.DeployedAt}
	if err := cursor.Read(ctx, func(msg *storage.Delivery) {
		if d, err := readDeploy(msg); err == nil && d.at.After(e.DeployedAt) && fits(d) {
			later = append(later, d)
		}
	}); err != nil {
		return nil, err
	}
	for _, d := range later {
		if answered, err := a.find(ctx, d.lane(), d.runID()); answered == nil {
			return &d, err
		}
	}
	return nil, nil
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
