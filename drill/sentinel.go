package drill

import (
	"context"
	"fmt"
	"slices"

	"mockryx/drill/scenario"
)

// postSentinel scripts a marker that no call carries, if the drills use the provider.
// The provider keeps a record of it only as long as it stays up.
func (r *run) postSentinel(ctx context.Context, drills []scenario.Drill) (marker string, err error) {
	marked := func(s scenario.Step) bool { return s.Marked() }
	if !slices.ContainsFunc(drills, func(d scenario.Drill) bool { return slices.ContainsFunc(d.Steps, marked) }) {
		return "", nil
	}
	marker = newMarker()
	if err := r.Provider.Script(ctx, marker, []byte("{}")); err != nil {
		return "", fmt.Errorf("the drills need the fake provider: pass --provider-listen ADDR, or run \"mockryx provider\" on the bus: %w", err)
	}
	return marker, nil
}

// askSentinel learns whether the provider was up all through the run, if any step depends on that.
func (r *run) askSentinel(ctx context.Context, marker string, gathered []*evidence) {
	inDoubt := func(e *evidence) bool {
		return slices.ContainsFunc(e.steps, func(s stepEvidence) bool { return s.mayBlameProvider() })
	}
	if marker == "" || !slices.ContainsFunc(gathered, inDoubt) {
		return
	}
	if _, err := r.Provider.Record(context.WithoutCancel(ctx), marker); err != nil {
		r.facts.providerDown = "the gateway failed a call, and its provider may have been down: " + r.redactor.Excerpt(err.Error(), maxExcerpt)
	}
}

// mayBlameProvider is true of a miss that a sound gateway would show too, were its provider down.
func (e *stepEvidence) mayBlameProvider() bool {
	return e.failedCall && (!e.answer.matched() || e.late()) && (e.provider == nil || !e.provider.leaked)
}
