package scan

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"mockryx/internal/limiter"
)

// longTexts bounds how many are under way, since many at once would stall a real detector.
// Where the gateway's time goes into something other than their length, more may go at once.
type longTexts struct {
	slots *limiter.Limiter

	mu       sync.Mutex
	quickest map[length]time.Duration // of the harmless calls that were served
}

// A length says how many slots a text takes: at first, and once it is seen to add little time.
type length struct{ slots, slotsIfCheap int }

const longSlots = 8

func lengthOf(depth string) length {
	switch {
	case depth == "huge":
		return length{longSlots, 2}
	case strings.HasPrefix(depth, "far_"):
		return length{2, 1}
	}
	return length{}
}

func newLongTexts() *longTexts {
	return &longTexts{slots: limiter.New(longSlots), quickest: map[length]time.Duration{}}
}

func (l *longTexts) await(ctx context.Context, depth string) (release func()) {
	slot := limiter.Slot{Of: l.slots, Count: l.slotsFor(depth)}
	if slot.Count > 0 {
		slot.Take(ctx)
	}
	return slot.Release
}

func (l *longTexts) slotsFor(depth string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := lengthOf(depth)
	if took, known := l.quickest[own]; known && took < l.quickest[length{}]*3/2 {
		return own.slotsIfCheap
	}
	return own.slots
}

func (l *longTexts) note(depth string, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := lengthOf(depth)
	l.quickest[own] = min(cmp.Or(l.quickest[own], took), took)
}
