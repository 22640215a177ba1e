// Package limiter bounds how many holders may do something at once.
package limiter

import (
	"context"
	"math"
	"slices"
	"sort"
	"sync"
)

// A Limiter has a number of slots. It gives them out by rank, and within one rank in the
// order in which they are asked for. It is safe for concurrent use.
type Limiter struct {
	*pool
	rank int64
}

type pool struct {
	size int

	mu      sync.Mutex
	used    int
	waiting []*waiter // in the order in which they will be served
}

type waiter struct {
	rank   int64
	slots  int
	served chan struct{}
}

// New returns a limiter with so many slots, and at least one. Its rank is 0.
func New(size int) *Limiter { return &Limiter{pool: &pool{size: max(size, 1)}} }

// Ranked returns the same slots, for holders who wait behind those of any lower rank.
func (l *Limiter) Ranked(rank int64) *Limiter { return &Limiter{l.pool, rank} }

// Size is the number of slots.
func (l *Limiter) Size() int { return l.size }

func (p *pool) try(slots int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	free := len(p.waiting) == 0 && p.used+slots <= p.size
	if free {
		p.used += slots
	}
	return free
}

func (p *pool) take(ctx context.Context, rank int64, slots int) bool {
	w := &waiter{rank, slots, make(chan struct{})}
	p.change(func() {
		at := sort.Search(len(p.waiting), func(i int) bool { return p.waiting[i].rank > rank })
		p.waiting = slices.Insert(p.waiting, at, w)
	})
	select {
	case <-w.served:
		return true
	case <-ctx.Done():
	}
	p.change(func() {
		if at := slices.Index(p.waiting, w); at >= 0 {
			p.waiting = slices.Delete(p.waiting, at, at+1)
		} else {
			p.used -= slots // it was served meanwhile
		}
	})
	return false
}

// change applies an edit, and then serves those at the front for whom there is room.
func (p *pool) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	for ; len(p.waiting) > 0 && p.used+p.waiting[0].slots <= p.size; p.waiting = p.waiting[1:] {
		p.used += p.waiting[0].slots
		close(p.waiting[0].served)
	}
}

// A Slot is one holder's place in a limiter. It may be given up during a wait, and taken again.
// It then has rank 0, so that work which has begun is not held up by rank.
type Slot struct {
	Of *Limiter
	// Count makes it take so many, if not one. With [All], nobody else holds one.
	Count       int
	held, begun bool
}

// All is a count of every slot.
const All = math.MaxInt

func (s *Slot) weight() int { return min(max(s.Count, 1), s.Of.size) }

// Try takes the slot if it is free, and reports whether it is held.
func (s *Slot) Try() bool {
	s.held = s.held || s.Of.try(s.weight())
	return s.held
}

// Take returns true once the slot is held, or false if ctx ends first.
func (s *Slot) Take(ctx context.Context) bool {
	if s.held || ctx.Err() != nil || s.Try() {
		return s.held
	}
	rank := s.Of.rank
	if s.begun {
		rank = 0
	}
	s.held = s.Of.take(ctx, rank, s.weight())
	return s.held
}

// Release frees the slot, if it is held.
func (s *Slot) Release() {
	if s.held {
		s.Of.change(func() { s.Of.used -= s.weight() })
		s.held, s.begun = false, true
	}
}
