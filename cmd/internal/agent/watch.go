package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill/scenario"
)

// A Filter selects deploys by globs.
type Filter struct {
	Service     string `json:"service"`
	Environment string `json:"environment"`
	// Within is a second glob that the environment must fit, if it is set.
	Within string `json:"within,omitempty"`
}

// Fits reports whether the filter selects the deploys of a service to an environment.
func (f Filter) Fits(service, environment string) bool {
	return scenario.Glob(f.Service, service) && scenario.Glob(f.Environment, environment) &&
		(f.Within == "" || scenario.Glob(f.Within, environment))
}

func (f Filter) String() string {
	if f.Within != "" {
		return fmt.Sprintf("%s in %s and %s", f.Service, f.Environment, f.Within)
	}
	return f.Service + " in " + f.Environment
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

func (w watch) owes(d deploy) bool { return w.Fits(d.Service, d.Environment) && !d.at.Before(w.since) }

// register starts a watch, unless the filter has one.
func (a archive) register(ctx context.Context, f Filter, started time.Time) error {
	value := encode(watch{stamp: stamp{indexFormat}, Filter: f, UptimeMS: time.Since(started).Milliseconds()})
	err := a.index.Swap(ctx, "watch."+digest(f.Service, f.Environment, f.Within), 0, value)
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
