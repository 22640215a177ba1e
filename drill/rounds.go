package drill

import (
	"context"
	"maps"
	"slices"

	"mockryx/drill/scenario"
	"mockryx/internal/wait"
)

// mostRetries is how often a drill is run again whose doubt may pass.
const mostRetries = 3

// rounds fires the drills, and then again, more slowly, those that an accident has left in doubt.
// It returns the last try of each, judged with what its earlier ones found.
func (r *run) rounds(ctx context.Context, drills []scenario.Drill) []*execution {
	all, due := make([]*execution, len(drills)), make([]int, len(drills))
	for i := range due {
		due[i] = i
	}
	for retries := 0; ; retries++ {
		r.schedule(ctx, drills, due, all)
		r.confirmTurnedDown(ctx, all)
		for _, w := range r.witnesses {
			w.Finish(ctx)
		}
		review(ctx, all...)
		// FAIL-CLOSED judge-provider-down
		r.excuseOutage(ctx, all, due)
		// END-FAIL-CLOSED
		r.judge(all)

		due = due[:0]
		for i, x := range all {
			if x.judged.WorthRetrying() && repeatable(x.drill) {
				due = append(due, i)
			}
		}
		if len(due) == 0 || retries == mostRetries || !r.slowDown(ctx, retries) {
			return all
		}
	}
}

// repeatable is false of a drill with effects of its own.
func repeatable(d *scenario.Drill) bool {
	return pinnedRunIDs(d) == nil && !slices.ContainsFunc(d.Steps, func(s scenario.Step) bool { return !s.ToGateway() })
}

// slowDown prepares another round, and reports whether there can be one.
func (r *run) slowDown(ctx context.Context, retries int) bool {
	r.limits, r.retrying = r.limits.slower(), true
	r.dropUnshown(slices.Collect(maps.Values(r.contrasts)))
	if !wait.For(ctx, r.Settle/3<<retries) || ctx.Err() != nil {
		return false
	}
	return !r.provider.Started() || r.provider.Start(ctx) == nil
}
