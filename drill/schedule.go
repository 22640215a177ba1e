package drill

import (
	"context"
	"sync"

	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// schedule runs the drills in parallel, starting them in file order. A serial
// drill runs alone, and drills that pin the same run id run one after another.
func (r *run) schedule(ctx context.Context, drills []scenario.Drill) []*execution {
	gathered := make([]*execution, len(drills))
	pool := newCrew()
	defer pool.dismiss()
	lastWith := map[string]chan struct{}{} // by pinned run id
	for i := range drills {
		d := &drills[i]
		finished := make(chan struct{})
		var ahead []chan struct{}
		for _, id := range pinnedRunIDs(d) {
			if previous := lastWith[id]; previous != nil && previous != finished {
				ahead = append(ahead, previous)
			}
			lastWith[id] = finished
		}

		// Taking the slot here keeps the order, and bounds the goroutines.
		running, turn := &limiter.Slot{Of: r.turns.running, Alone: d.Serial}, &limiter.Slot{Of: r.turns.sending}
		running.Take(ctx)
		if len(ahead) == 0 {
			turn.Take(ctx)
		}
		pool.start(func() {
			defer running.Release()
			defer close(finished)
			for _, previous := range ahead {
				<-previous
			}
			gathered[i] = r.execute(ctx, d, turn)
			r.progress(len(drills))
		})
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

// A crew runs jobs at once, each on an idle goroutine or else a new one.
// Reuse spares every drill the growing of a fresh stack, a tenth of its cost.
type crew struct {
	idle    chan func()
	members sync.WaitGroup
}

func newCrew() *crew { return &crew{idle: make(chan func())} }

func (c *crew) start(job func()) {
	select {
	case c.idle <- job:
	default:
		c.members.Go(func() {
			for ; job != nil; job = <-c.idle {
				job()
			}
		})
	}
}

// dismiss waits for the jobs, and ends the goroutines.
func (c *crew) dismiss() {
	close(c.idle)
	c.members.Wait()
}
