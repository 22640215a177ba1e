package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
)

// A Watch says since when some agent has answered for a filter. It outlives consumers,
// so a changed filter or a recreated stream loses no deploy that was owed an answer.
type Watch struct {
	Filter
	Since time.Time // by the server's clock, as a deploy's time is
	Alive bool      // a running agent has it; only an [Observer] finds that out
}

// Owes reports whether a deploy that the bus stored at that time is owed an answer.
func (w Watch) Owes(t drill.Trigger, at time.Time) bool { return w.Fits(t) && !at.Before(w.Since) }

// A watchRecord is a watch as the index has it.
type watchRecord struct {
	stamp
	Filter
	// UptimeMS is how long the agent had been starting when it wrote this.
	UptimeMS int64 `json:"uptime_ms"`
}

// register starts a watch, unless the filter has one.
func (a archive) register(ctx context.Context, f Filter, started time.Time) error {
	value := encode(watchRecord{stamp: stamp{indexFormat}, Filter: f, UptimeMS: time.Since(started).Milliseconds()})
	err := a.index.Swap(ctx, "watch."+digestIn(f.Namespace, f.Service, f.Environment, f.Within), 0, value)
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	return err
}

// watches returns them all, the oldest first.
func (a archive) watches(ctx context.Context) (all []Watch, err error) {
	rows, err := a.index.All(ctx, "watch.*")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		w, err := decodeRow[watchRecord](row)
		if err != nil {
			return nil, err
		}
		uptime := time.Duration(w.UptimeMS) * time.Millisecond
		all = append(all, Watch{Filter: w.Filter, Since: row.Time.Add(-uptime)})
	}
	slices.SortFunc(all, func(a, b Watch) int { return a.Since.Compare(b.Since) })
	return all, nil
}
