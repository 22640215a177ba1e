package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A Filter selects deploys by globs.
type Filter struct {
	Service     string `json:"service"`
	Namespace   string `json:"namespace,omitempty"` // empty for any
	Environment string `json:"environment"`
	// Within is a second glob that the environment must fit, if it is set.
	Within string `json:"within,omitempty"`
}

// Fits reports whether the filter selects a deploy.
func (f Filter) Fits(t drill.Trigger) bool {
	return scenario.Glob(f.Service, t.Service) && scenario.Glob(cmp.Or(f.Namespace, "*"), t.Namespace) &&
		scenario.Glob(f.Environment, t.Environment) && scenario.Glob(cmp.Or(f.Within, "*"), t.Environment)
}

func (f Filter) String() string {
	name := drill.Trigger{Service: f.Service, Namespace: f.Namespace}.FullName()
	if f.Within != "" {
		return fmt.Sprintf("%s in %s and %s", name, f.Environment, f.Within)
	}
	return name + " in " + f.Environment
}

// A watch says since when some agent has answered for a filter. It outlives consumers,
// so a changed filter or a recreated stream loses no deploy that was owed an answer.
type watch struct {
	stamp
	Filter
	// UptimeMS is how long the agent had been starting when it wrote this.
	UptimeMS int64 `json:"uptime_ms"`

	since time.Time // by the server's clock, as a deploy's time is
}

func (w watch) owes(d deploy) bool { return w.Fits(d.Trigger) && !d.at.Before(w.since) }

// register starts a watch, unless the filter has one.
func (a archive) register(ctx context.Context, f Filter, started time.Time) error {
	value := encode(watch{stamp: stamp{indexFormat}, Filter: f, UptimeMS: time.Since(started).Milliseconds()})
	err := a.index.Swap(ctx, "watch."+digestIn(f.Namespace, f.Service, f.Environment, f.Within), 0, value)
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	return err
}

// watches returns them all, the oldest first.
func (a archive) watches(ctx context.Context) (all []watch, err error) {
	rows, err := a.index.All(ctx, "watch.*")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		w, err := decodeRow[watch](row)
		if err != nil {
			return nil, err
		}
		w.since = row.Time.Add(-time.Duration(w.UptimeMS) * time.Millisecond)
		all = append(all, *w)
	}
	slices.SortFunc(all, func(a, b watch) int { return a.since.Compare(b.since) })
	return all, nil
}
