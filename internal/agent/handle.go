package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"mockryx/bus"
)

// What became of a delivery, as the metrics name it.
const (
	outcomeAnswered   = "answered"
	outcomeRepeated   = "repeated"
	outcomeIgnored    = "ignored"
	outcomeUnreadable = "unreadable"
	outcomeRetried    = "retried"
)

// handle acknowledges a message once all is done with it, or else gives it back.
// No run begins after accepting has ended, and work ends a run in progress.
func (a *Agent) handle(accepting, work context.Context, msg *bus.Delivery) error {
	plan := a.plan.Load()
	if plan.purpose() != a.purpose {
		msg.GiveBack(0) // it came through the consumer from before a reload
		return nil
	}
	stop := every(work, heartbeat, func(context.Context) { msg.Working() })
	outcome, err := a.dispatch(accepting, work, plan, msg)
	stop()
	if err == nil {
		if outcome == outcomeAnswered {
			a.health.set(&a.health.deploy, nil)
		}
		a.metrics.deploys.WithLabelValues(outcome).Inc()
		if err = msg.Done(work); err != nil {
			a.log.Warn("the deploy may be delivered again", "error", err)
		}
		return err
	}
	delay := min(time.Second<<min(msg.Attempt-1, 6), maxBackoff)
	if accepting.Err() != nil {
		delay = 0
	}
	a.health.set(&a.health.deploy, err)
	a.metrics.deploys.WithLabelValues(outcomeRetried).Inc()
	a.log.Error("the deploy is not answered yet; giving it back", "sequence", msg.Sequence, "attempt", msg.Attempt, "error", err)
	msg.GiveBack(delay)
	return err
}

func (a *Agent) dispatch(accepting, work context.Context, plan *Plan, msg *bus.Delivery) (outcome string, err error) {
	d, err := readDeploy(msg)
	if errors.Is(err, errNothingDeployed) {
		a.log.Info("ignored an event that reports no deploy", "sequence", msg.Sequence)
		return outcomeIgnored, nil
	} else if err != nil {
		a.log.Warn("dropped an unreadable deploy event", "stream", msg.Stream, "sequence", msg.Sequence, "error", err)
		return outcomeUnreadable, nil
	}
	log := a.log.With("service", d.Service, "environment", d.Environment, "version", d.Version, "run_id", d.runID())
	route := plan.route(d)
	if route == nil {
		log.Info("ignored a deploy that fits no trigger")
		return outcomeIgnored, nil
	}
	if !slices.ContainsFunc(a.watches, func(w watch) bool { return w.fits(d.Service, d.Environment) && !d.at.Before(w.since) }) {
		log.Info("ignored a deploy from before the first start")
		return outcomeIgnored, nil
	}
	t := &task{Agent: a, deploy: d, route: route, delivery: msg, log: log, accepting: accepting}
	return t.answer(work)
}

// every calls do at each interval, until ctx ends or stop is called. stop waits for it.
func every(ctx context.Context, interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for sleep(ctx, interval) {
			do(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}
