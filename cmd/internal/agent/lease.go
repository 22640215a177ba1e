package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/internal/wait"
)

var errLeaseLost = errors.New("this replica was cut off for too long, and another may have taken over")

// A lease is the right to drill one lane, so that each of its runs has the one before as its baseline.
type lease struct {
	table       storage.Table
	lane, token string
	mu          sync.Mutex // one write at a time
}

func openLeases(conn *bus.Conn) storage.Table { return storage.NewTable(conn, "MOCKRYX_LEASES") }

// takeLease waits until the lane is free, and calls idle if it has to.
func takeLease(ctx context.Context, table storage.Table, lane string, idle func()) (*lease, error) {
	l := &lease{table: table, lane: lane, token: rand.Text()}
	for {
		if err := l.replace(ctx, "", l.token); !errors.Is(err, errLeaseLost) && !errors.Is(err, storage.ErrConflict) {
			return l, err
		}
		idle()
		if !wait.For(ctx, retryPause/5) {
			return nil, context.Cause(ctx)
		}
	}
}

func (l *lease) renew(ctx context.Context) error {
	err := l.replace(ctx, l.token, l.token)
	if errors.Is(err, storage.ErrConflict) {
		// A renewal that was given up on may have arrived after all.
		err = l.replace(ctx, l.token, l.token)
	}
	return err
}

// hold renews the lease until release is called. The context ends if the lease is lost.
func (l *lease) hold(ctx context.Context) (_ context.Context, release func()) {
	held, lose := context.WithCancelCause(ctx)
	stop := every(held, heartbeat, func(ctx context.Context) {
		if err := l.renew(ctx); errors.Is(err, errLeaseLost) {
			lose(err)
		}
	})
	return held, func() {
		stop()
		lose(nil)
		l.release(context.WithoutCancel(ctx))
	}
}

// release spares the next run the wait for the lease to expire, which is all that a failure costs.
func (l *lease) release(ctx context.Context) { _ = l.replace(ctx, l.token, "") }

func (l *lease) replace(ctx context.Context, from, to string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	row, err := l.table.Last(ctx, l.lane)
	if err != nil {
		return err
	}
	if string(row.Value) != from {
		return errLeaseLost
	}
	return l.table.Swap(ctx, l.lane, row.Revision, []byte(to))
}
