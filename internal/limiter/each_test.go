package limiter

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachDoesEveryJobOnceAndSoManyAtOnce(t *testing.T) {
	for _, tt := range []struct{ n, atOnce int }{{0, 3}, {1, 3}, {3, 3}, {2, 5}, {100, 4}} {
		done := make([]atomic.Int32, tt.n)
		var running atomic.Int32
		var first sync.WaitGroup
		first.Add(min(tt.n, tt.atOnce))
		Each(tt.n, tt.atOnce, func(i int) {
			if now := running.Add(1); int(now) > tt.atOnce {
				t.Errorf("%+v: %d ran at once", tt, now)
			}
			if i < tt.atOnce {
				first.Done()
				first.Wait()
			}
			done[i].Add(1)
			running.Add(-1)
		})
		for i := range done {
			if times := done[i].Load(); times != 1 {
				t.Errorf("%+v: job %d ran %d times", tt, i, times)
			}
		}
	}
}
