package agent

import (
	"context"
	"errors"
	"fmt"

	"mockryx/bus"
	"mockryx/drill"
)

// A baseline that has not come through in so many deliveries is taken to be damaged.
const maxBaselineAttempts = 6

// A baseline is what the lane's previous run left, if there was one.
type baseline struct {
	object string
	report *drill.Report
	lost   error // why there is no report, though there should be
}

func (a *Agent) loadBaseline(ctx context.Context, t *ticket) (b baseline, err error) {
	previous, err := a.archive.find(ctx, t.lane(), "*")
	if previous == nil && err == nil { // the deploys that named no namespace may have been its own
		previous, err = a.archive.find(ctx, t.bareLane(), "*")
	}
	if previous != nil {
		b.object = previous.Baseline
		b.report, err = a.archive.load(ctx, b.object)
	}
	hopeless := previous != nil && t.attempt() >= maxBaselineAttempts && !bus.Denied(err)
	if err != nil && (hopeless || errors.Is(err, errUnreadable)) {
		own := entry{Lane: t.lane(), RunID: t.runID()}
		b.lost = fmt.Errorf("the baseline is lost, so a guardrail that vanished would go unseen: %w; "+
			"a run in which every drill passes mends this, as does \"nats kv del %s %s\"", err, indexBucket, own.key())
		return b, nil
	}
	return b, err
}
