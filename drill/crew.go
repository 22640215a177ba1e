package drill

import "sync"

// A crew runs jobs at once, each on an idle goroutine or else a new one.
// Reuse spares every drill the growing of a fresh stack, a tenth of its cost.
type crew struct {
	idle    chan func()
	jobs    sync.WaitGroup
	members sync.WaitGroup
}

func newCrew() *crew { return &crew{idle: make(chan func())} }

func (c *crew) start(job func()) {
	c.jobs.Add(1)
	select {
	case c.idle <- job:
	default:
		c.members.Go(func() {
			for ; job != nil; job = <-c.idle {
				job()
				c.jobs.Done()
			}
		})
	}
}

// wait returns once every job that was started has ended.
func (c *crew) wait() { c.jobs.Wait() }

// dismiss waits for the jobs, and ends the goroutines.
func (c *crew) dismiss() {
	close(c.idle)
	c.members.Wait()
}
