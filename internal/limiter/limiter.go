// Package limiter bounds how many holders may do something at once.
package limiter

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// A Limiter has a number of slots, and gives them out in the order in which they are asked for.
// It is safe for concurrent use.
type Limiter struct {
	size int
	free *semaphore.Weighted
}

// New returns a limiter with so many slots, and at least one.
func New(size int) *Limiter {
	size = max(size, 1)
	return &Limiter{size, semaphore.NewWeighted(int64(size))}
}

// Size is the number of slots.
func (l *Limiter) Size() int { return l.size }

// A Slot is one holder's place in a limiter. It may be given up during a wait, and taken again.
type Slot struct {
	Of *Limiter
	// Alone makes it take every slot, so that nobody else holds one.
	Alone bool
	held  bool
}

func (s *Slot) weight() int64 {
	if s.Alone {
		return int64(s.Of.size)
	}
	return 1
}

// Try takes the slot if it is free, and reports whether it is held.
func (s *Slot) Try() bool {
	s.held = s.held || s.Of.free.TryAcquire(s.weight())
	return s.held
}

// Take returns true once the slot is held, or false if ctx ends first.
func (s *Slot) Take(ctx context.Context) bool {
	s.held = s.held || s.Of.free.Acquire(ctx, s.weight()) == nil
	return s.held
}

// Release frees the slot, if it is held.
func (s *Slot) Release() {
	if s.held {
		s.Of.free.Release(s.weight())
		s.held = false
	}
}
