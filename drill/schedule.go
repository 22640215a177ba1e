package drill

import (
	"context"
	"sync"

	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// schedule runs the drills that are due in parallel, starting them in file order, and puts each try in its place.
// A serial drill runs alone, and drills that pin the same run id run one after another.
func (r *run) schedule(ctx context.Context, drills []scenario.Drill, due []int, tries []*execution) {
	var pool sync.WaitGroup
	idle := make(chan func())
	lastWith := map[string]chan struct{}{} // by pinned run id
	for _, i := range due {
		x := &execution{drill: &drills[i], earlier: tries[i], into: &r.results[i], slot: limiter.Slot{Of: r.limits.sending}}
		tries[i] = x
		var finished chan struct{}
		var ahead []chan struct{}
		for _, id := range pinnedRunIDs(x.drill) {
			if finished == nil {
				finished = make(chan struct{})
			}
			if previous := lastWith[id]; previous != nil && previous != finished {
				ahead = append(ahead, previous)
			}
			lastWith[id] = finished
		}
		// Taking the slots here keeps the order, and bounds the goroutines.
		running := limiter.Slot{Of: r.limits.running}
		if x.drill.Serial {
			running.Count = limiter.All
		}
		if running.Take(ctx); len(ahead) == 0 {
			x.slot.Take(ctx)
		}
		start(&pool, idle, func() {
			for _, previous := range ahead {
				<-previous
			}
			r.execute(ctx, x)
			r.closeEarly(x)
			x.forget()
			r.progress(len(drills))
			if running.Release(); finished != nil {
				close(finished)
			}
		})
	}
	close(idle)
	pool.Wait()
}

// start gives a job to an idle goroutine, or else to a new one. Growing a new stack costs a twentieth of a quick drill.
func start(pool *sync.WaitGroup, idle chan func(), job func()) {
	select {
	case idle <- job:
	default:
		pool.Go(func() {
			for ; job != nil; job = <-idle {
				job()
			}
		})
	}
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
	if r.Progress == nil || r.retrying {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.Progress(r.done, total)
}
