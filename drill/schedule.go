package drill

import (
	"context"
	"sync"

	"mockryx/drill/scenario"
)

// schedule runs the drills in parallel, starting them in file order. A serial
// drill runs alone, and drills that pin the same run id run one after another.
func (r *run) schedule(ctx context.Context, drills []scenario.Drill) []*execution {
	gathered := make([]*execution, len(drills))
	running := newCrew()
	defer running.dismiss()
	lastWith := map[string]chan struct{}{} // by pinned run id
	for i := range drills {
		d := &drills[i]
		if d.Serial {
			running.wait()
		}
		finished := make(chan struct{})
		var ahead []chan struct{}
		for _, id := range pinnedRunIDs(d) {
			if previous := lastWith[id]; previous != nil && previous != finished {
				ahead = append(ahead, previous)
			}
			lastWith[id] = finished
		}

		// Taking the slot here keeps the order, and bounds the goroutines.
		turn := &slot{slots: r.slots}
		if len(ahead) == 0 {
			turn.take(ctx)
		}
		running.start(func() {
			defer close(finished)
			for _, previous := range ahead {
				<-previous
			}
			gathered[i] = r.execute(ctx, d, turn)
			r.progress(len(drills))
		})
		if d.Serial {
			running.wait()
		}
	}
	return gathered
}

func pinnedRunIDs(d *scenario.Drill) (ids []string) {
	for i := range d.Steps {
		if id := d.Steps[i].Headers["run_id"]; id != nil && id.Static() {
			ids = append(ids, id.Render(nil))
		}
	}
	return ids
}

func (r *run) progress(total int) {
	if r.Progress == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.Progress(r.done, total)
}

// A slot is one drill's permission to send. It is given up during waits.
type slot struct {
	slots chan struct{}
	held  bool
}

// take returns once the slot is held, or ctx has ended.
func (s *slot) take(ctx context.Context) {
	if s.held {
		return
	}
	select {
	case s.slots <- struct{}{}:
		s.held = true
	case <-ctx.Done():
	}
}

func (s *slot) release() {
	if s.held {
		<-s.slots
		s.held = false
	}
}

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
