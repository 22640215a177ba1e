package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

// What became of a delivery, as the metrics name it.
const (
	outcomeAnswered   = "answered"
	outcomeRepeated   = "repeated"
	outcomeIgnored    = "ignored"
	outcomeUnreadable = "unreadable"
	outcomeRetried    = "retried"
)

// A runLoop is one call of Run.
type runLoop struct {
	*Agent
	accepting context.Context // ends when no new run may begin
	work      context.Context // ends a run in progress
	quit      context.CancelCauseFunc
	tasks     sync.WaitGroup

	mu sync.Mutex
	// behind has an entry for each lane that is being served: the deploys that wait for that, in order.
	behind map[string][]*task
}

// admit never waits for a deploy's turn, since the next message may be for another gateway.
func (s *runLoop) admit(msg *storage.Delivery, from *subscription) {
	t := &task{runLoop: s, delivery: msg, subscription: from, log: s.log, slot: limiter.Slot{Of: s.slots}}
	t.letGo = every(s.work, heartbeat, func(context.Context) { msg.Working() })
	if outcome := t.screen(); outcome != "" {
		t.finish(outcome, nil)
		return
	}
	lane := t.deploy.lane()
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting, busy := s.behind[lane]; busy {
		s.behind[lane] = append(waiting, t)
		return
	}
	s.behind[lane] = nil
	t.slot.Try()
	s.tasks.Go(func() {
		for ; t != nil; t = s.nextIn(lane) {
			t.handle()
		}
	})
}

func (s *runLoop) nextIn(lane string) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.behind[lane]
	if len(waiting) == 0 {
		delete(s.behind, lane)
		return nil
	}
	s.behind[lane] = waiting[1:]
	return waiting[0]
}

func (s *runLoop) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.behind) == 0
}

// screen reads the deploy, and returns an outcome if there is nothing to drill.
func (t *task) screen() (outcome string) {
	d, err := readDeploy(t.delivery)
	if errors.Is(err, errNothingDeployed) {
		t.log.Info("ignored an event that reports no deploy", "sequence", t.delivery.Sequence)
		return outcomeIgnored
	} else if err != nil {
		t.log.Warn("dropped an unreadable deploy event", "stream", t.delivery.Stream, "sequence", t.delivery.Sequence, "error", err)
		return outcomeUnreadable
	}
	t.deploy, t.log = d, t.log.With("service", d.Service, "environment", d.Environment, "version", d.Version, "run_id", d.runID())
	if t.subscription.plan.route(d) == nil {
		t.log.Info("ignored a deploy that fits no trigger")
		return outcomeIgnored
	}
	if !slices.ContainsFunc(t.subscription.watches, func(w watch) bool { return w.owes(d) }) {
		t.log.Info("ignored a deploy from before the first start")
		return outcomeIgnored
	}
	return ""
}

// handle answers the deploy by the plan of this moment.
func (t *task) handle() {
	defer t.slot.Release()
	t.slot.Take(t.accepting)
	plan := t.plan.Load()
	// After a reload with other triggers, it comes again through another consumer.
	if t.accepting.Err() != nil || plan.purpose() != t.subscription.plan.purpose() {
		t.letGo()
		t.delivery.GiveBack(0)
		return
	}
	t.route = plan.route(t.deploy)
	t.gateway = t.gateways.of(plan, t.route, t.slots.Size())
	t.finish(t.answer(t.work))
}

// finish acknowledges a message once all is done with it, or else gives it back.
func (t *task) finish(outcome string, err error) {
	t.letGo()
	if err != nil {
		t.giveBack(err)
	} else {
		if outcome == outcomeAnswered {
			t.health.set(&t.health.deploy, nil)
		}
		t.metrics.deploys.WithLabelValues(outcome).Inc()
		if err = t.delivery.Done(t.work); err != nil {
			t.log.Warn("the deploy may be delivered again", "error", err)
		}
	}
	if bus.Denied(err) {
		t.quit(err)
	} else if err != nil && wait.For(t.accepting, retryPause) && t.joining.TryLock() {
		defer t.joining.Unlock()
		_ = t.joinLocked(t.accepting) // what was deleted should be back for the next try; Run reports a failure
	}
}

func (t *task) giveBack(err error) {
	msg := t.delivery
	delay := min(time.Second<<min(msg.Attempt-1, 6), maxBackoff)
	if t.accepting.Err() != nil {
		delay = 0
	}
	t.health.set(&t.health.deploy, err)
	t.metrics.deploys.WithLabelValues(outcomeRetried).Inc()
	t.log.Error("the deploy is not answered yet; giving it back", "sequence", msg.Sequence, "attempt", msg.Attempt, "error", err)
	msg.GiveBack(delay)
}

// every calls do at each interval, until ctx ends or stop is called. stop waits for it.
func every(ctx context.Context, interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for wait.For(ctx, interval) {
			do(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}
