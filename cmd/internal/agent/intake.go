package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// A ticket is a deploy that this replica has in hand.
type ticket struct {
	deploy
	msg           *storage.Delivery
	log           *slog.Logger
	slot          limiter.Slot // given up during waits
	stopHeartbeat func()       // stops keeping it from other replicas
	begun         bool         // an earlier delivery got as far as drilling
}

// attempt does not count deliveries that only waited their turn in an agent that then stopped.
func (t *ticket) attempt() uint64 {
	if t.begun {
		return t.msg.Attempt
	}
	return 1
}

func (a *Agent) takeDeploys(work context.Context) {
	var err error
	// After trouble the first pull is short, as it is what shows that deploys arrive again.
	for patience := retryPause / 5; a.accepting.Err() == nil; {
		err = a.takeOne(work, patience, err != nil)
		if a.accepting.Err() == nil {
			a.noteBus(err)
		}
		patience = heartbeat
		switch {
		case bus.Denied(err):
			a.quit(err)
		case err != nil && a.session.Bus.NATS().IsClosed():
			a.quit(fmt.Errorf("the bus has closed the connection for good: %w", cmp.Or(a.session.Bus.NATS().LastError(), err)))
		case err != nil:
			patience = retryPause / 5
			wait.For(a.accepting, retryPause)
		}
	}
}

// takeOne pulls a deploy only while a slot is free, and so leaves the others to the other replicas.
func (a *Agent) takeOne(work context.Context, patience time.Duration, troubled bool) error {
	if at := a.subscription.Load(); troubled || time.Since(at.joined) > heartbeat/2 || !at.serves(a.plan.Load()) {
		if err := a.join(a.accepting); err != nil {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(a.accepting, patience/2)
	defer cancel()
	room := limiter.Slot{Of: a.slots}
	room.Take(waiting)
	if !room.Try() {
		return nil
	}
	room.Release()
	at := a.subscription.Load()
	msg, err := at.worker.Next(a.accepting, patience)
	if msg != nil {
		a.admit(work, msg, at)
	} else if a.lanes.idle() {
		a.ledger.forget()
	}
	return err
}

// admit never waits for a deploy's turn, since the next message may be for another gateway.
func (a *Agent) admit(work context.Context, msg *storage.Delivery, from *subscription) {
	t := &ticket{msg: msg, log: a.log, slot: limiter.Slot{Of: a.slots}}
	t.stopHeartbeat = every(work, heartbeat, func(context.Context) { msg.InProgress() })
	if outcome := t.screen(from); outcome != "" {
		a.finish(work, t, outcome, nil)
		return
	}
	if !a.lanes.busy(t.lane()) {
		t.slot.Try() // before the next pull looks for room
	}
	a.lanes.add(t.lane(), func() {
		defer t.slot.Release()
		t.slot.Take(a.accepting)
		plan := a.plan.Load()
		// After a reload with other triggers, it comes again through another consumer.
		if a.accepting.Err() != nil || !from.serves(plan) {
			t.stopHeartbeat()
			msg.Nak(0)
			return
		}
		outcome, err := a.answer(work, t, plan)
		a.finish(work, t, outcome, err)
	})
}

// screen reads the deploy, and returns an outcome if there is nothing to drill.
func (t *ticket) screen(from *subscription) (outcome string) {
	d, err := readDeploy(t.msg)
	if errors.Is(err, errNothingDeployed) {
		t.log.Info("ignored an event that reports no deploy", "sequence", t.msg.Sequence)
		return outcomeIgnored
	} else if err != nil {
		t.log.Warn("dropped an unreadable deploy event", "stream", t.msg.Stream, "sequence", t.msg.Sequence, "error", err)
		return outcomeUnreadable
	}
	t.deploy = d
	t.log = t.log.With("service", d.FullName(), "environment", d.Environment, "version", d.Version, "run_id", d.runID())
	if from.plan.route(d.Trigger) == nil {
		t.log.Info("ignored a deploy that fits no trigger")
		return outcomeIgnored
	}
	if !slices.ContainsFunc(from.watches, func(w Watch) bool { return w.Owes(d.Trigger, d.at) }) {
		t.log.Info("ignored a deploy from before the first start")
		return outcomeIgnored
	}
	return ""
}

// finish acknowledges a message once all is done with it, or else gives it back.
func (a *Agent) finish(ctx context.Context, t *ticket, outcome string, err error) {
	t.stopHeartbeat()
	if err != nil {
		a.giveBack(t, err)
	} else {
		err = a.acknowledge(ctx, t, outcome)
	}
	if bus.Denied(err) {
		a.quit(err)
	} else if err != nil && wait.For(a.accepting, retryPause) && a.joining.TryLock() {
		defer a.joining.Unlock()
		_ = a.joinLocked(a.accepting) // what was deleted should be back for the next try; Run reports a failure
	}
}

func (a *Agent) acknowledge(ctx context.Context, t *ticket, outcome string) error {
	switch outcome {
	case outcomeAnswered:
		a.health.set(&a.health.deploy, nil)
	case outcomeRepeated:
		t.log.Info("the deploy is answered already")
	}
	a.metrics.deploys.WithLabelValues(outcome).Inc()
	err := t.msg.Ack(ctx)
	if err != nil {
		t.log.Warn("the deploy may be delivered again", "error", err)
	}
	return err
}

func (a *Agent) giveBack(t *ticket, err error) {
	delay := min(time.Second<<min(t.msg.Attempt-1, 6), maxBackoff)
	if a.accepting.Err() != nil {
		delay = 0
	}
	a.health.set(&a.health.deploy, err)
	a.metrics.deploys.WithLabelValues(outcomeRetried).Inc()
	t.log.Error("the deploy is not answered yet; giving it back", "sequence", t.msg.Sequence, "attempt", t.msg.Attempt, "error", err)
	t.msg.Nak(delay)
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
