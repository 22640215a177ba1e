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

// A memory is what the lane's previous run left, if there was one.
type memory struct {
	object string
	report *drill.Report
	lost   error // why there is no report, though there should be
}

func (a *Agent) recall(ctx context.Context, t *ticket) (m memory, err error) {
	previous, err := a.archive.find(ctx, t.lane(), "*")
	if previous == nil && err == nil { // the deploys that named no namespace may have been its own
		previous, err = a.archive.find(ctx, t.bareLane(), "*")
	}
	if previous != nil {
		m.object = previous.Baseline
		m.report, err = a.archive.load(ctx, m.object)
	}
	hopeless := previous != nil && t.attempt() >= maxBaselineAttempts && !bus.Denied(err)
	if err != nil && (hopeless || errors.Is(err, errUnreadable)) {
		own := entry{Lane: t.lane(), RunID: t.runID()}
		m.lost = fmt.Errorf("the baseline is lost, so a guardrail that vanished would go unseen: %w; "+
			"a run in which every drill passes mends this, as does \"nats kv del %s %s\"", err, indexBucket, own.key())
		return m, nil
	}
	return m, err
}
