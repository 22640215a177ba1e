package bus

import (
	"context"
	"sync"
)

// rounds lets many callers share each run of one job. Unlike with singleflight,
// a caller never gets the result of a run that began before it came.
type rounds struct {
	job    func(context.Context) error
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	done chan struct{}
	err  error
}

func newRounds(job func(context.Context) error) *rounds {
	ctx, cancel := context.WithCancel(context.Background())
	return &rounds{job: job, ctx: ctx, cancel: cancel}
}

func (r *rounds) join(ctx context.Context) error {
	r.mu.Lock()
	if r.ctx.Err() != nil {
		r.mu.Unlock()
		return errClosed
	}
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
	}
	mine := r.next
	if !r.running {
		r.running = true
		r.wg.Go(r.run)
	}
	r.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rounds) run() {
	for {
		r.mu.Lock()
		current := r.next
		r.next, r.running = nil, current != nil
		r.mu.Unlock()
		if current == nil {
			return
		}
		current.err = r.job(r.ctx)
		close(current.done)
	}
}

func (r *rounds) close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.wg.Wait()
}
