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
	next  *limiter.Limiter // for the one whose turn it is, so that it goes by what those before it have shown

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
	return &longTexts{slots: limiter.New(longSlots), next: limiter.New(1), quickest: map[length]time.Duration{}}
}

func (l *longTexts) await(ctx context.Context, depth string) (release func()) {
	turn, slot := limiter.Slot{Of: l.next}, limiter.Slot{Of: l.slots}
	defer turn.Release()
	if lengthOf(depth).slots > 0 && turn.Take(ctx) {
		slot.Count = l.slotsFor(depth)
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
