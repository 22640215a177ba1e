// Package wait sleeps, and wakes when its context ends.
package wait

import (
	"context"
	"time"
)

// For returns true after d, or false as soon as ctx ends. With no time to wait, it returns true.
func For(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
