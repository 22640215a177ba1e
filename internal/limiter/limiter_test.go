package limiter

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func (p *pool) awaitWaiters(n int) {
	for now := -1; now != n; runtime.Gosched() {
		p.change(func() { now = len(p.waiting) })
	}
}

func TestSlotsGoToWorkThatHasBegunAndThenByRank(t *testing.T) {
	l := New(1)
	begun, holder := &Slot{Of: l.Ranked(9)}, &Slot{Of: l}
	begun.Try()
	begun.Release()
	holder.Try()
	var order []int
	var waiting sync.WaitGroup
	for i, s := range []*Slot{{Of: l.Ranked(2)}, {Of: l.Ranked(1)}, {Of: l.Ranked(2)}, begun} {
		waiting.Go(func() {
			s.Take(t.Context())
			order = append(order, i)
			s.Release()
		})
		l.awaitWaiters(i + 1)
	}
	holder.Release()
	if waiting.Wait(); !slices.Equal(order, []int{3, 1, 0, 2}) {
		t.Errorf("the order was %v", order)
	}
}

func TestAWaiterThatGivesUpLetsThoseBehindItThrough(t *testing.T) {
	l := New(2)
	(&Slot{Of: l}).Try()
	ctx, giveUp := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	alone, behind := &Slot{Of: l, Count: All}, &Slot{Of: l}
	waiting.Go(func() { alone.Take(ctx) })
	l.awaitWaiters(1)
	waiting.Go(func() { behind.Take(t.Context()) })
	l.awaitWaiters(2)
	giveUp()
	if waiting.Wait(); alone.held || !behind.held || l.used != 2 {
		t.Errorf("alone %+v, behind %+v, used %d", alone, behind, l.used)
	}
}
