package limiter

import (
	"sync"
	"sync/atomic"
)

// Each calls job for each number below n, so many at once, and waits. The first jobs are released at one moment.
func Each(n, atOnce int, job func(int)) {
	if n <= 1 {
		for i := range n {
			job(i)
		}
		return
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	start := make(chan struct{})
	for first := range min(n, atOnce) {
		workers.Go(func() {
			<-start
			for i := first; i < n; i = atOnce + int(taken.Add(1)) - 1 {
				job(i)
			}
		})
	}
	close(start)
	workers.Wait()
}
