package app

import (
	"context"
	"errors"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/bridge"
)

// A bridgedWatcher also waits for the bridges, since an event may still lie in a log that feeds the bus.
type bridgedWatcher struct {
	*bus.Correlator
	bridges bridge.Roll
	began   time.Time
}

// Sync reads the bus even if a bridge fails to confirm, as what did arrive still counts.
func (w bridgedWatcher) Sync(ctx context.Context) error {
	behind := w.bridges.Call(ctx, w.began)
	return errors.Join(w.Correlator.Sync(ctx), behind)
}
