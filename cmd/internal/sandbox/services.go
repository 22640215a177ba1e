package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"mockryx/envelope"
	"mockryx/internal/denial"
)

// StartServices starts the services that policy has on, and returns the publisher
// that the gateway must use. The services hear the subjects under subjectPrefix or,
// if nc is nil, each event as it is published.
func StartServices(policy Policy, outlet Publisher, nc *nats.Conn, subjectPrefix string) (publish Publisher, stop func(), err error) {
	s := newServices(policy, outlet)
	if nc != nil {
		stop, err = s.follow(nc, subjectPrefix)
		return outlet, stop, err
	}
	s.publish = func(ctx context.Context, e envelope.Event) error {
		if err := outlet(ctx, e); err != nil {
			return err
		}
		return s.react(ctx, e)
	}
	return s.publish, func() {}, nil
}

// services stand in for Verdryx, Idryx, Qryx and heraldyx. All four copy the
// run id of the event that they react to; of the real ones, only heraldyx does.
// They are safe for concurrent use.
type services struct {
	policy    Policy
	publish   Publisher
	dlpBlocks *table[int]       // by agent id
	alerts    *table[time.Time] // by what the alert was about
}

func newServices(policy Policy, publish Publisher) *services {
	return &services{policy: policy, publish: publish, dlpBlocks: newTable[int](), alerts: newTable[time.Time]()}
}

// react publishes each service's reaction to e. A simulated event counts as a true one.
func (s *services) react(ctx context.Context, e envelope.Event) error {
	var errs []error
	for _, service := range []func(envelope.Event) (envelope.Event, bool){s.verdryx, s.idryx, s.qryx, s.heraldyx} {
		if reaction, reacts := service(e); reacts {
			errs = append(errs, s.publish.send(ctx, reaction))
		}
	}
	return errors.Join(errs...)
}

// follow reacts to the events under subjectPrefix, such as "agent.events".
// The server knows of the subscription when follow returns, and nothing is
// published once stop has returned.
func (s *services) follow(nc *nats.Conn, subjectPrefix string) (stop func(), err error) {
	subject := strings.TrimSuffix(subjectPrefix, ".") + ".>"
	ctx, cancel := context.WithCancel(context.Background())
	var reacting sync.Mutex
	sub, err := nc.Subscribe(subject, func(msg *nats.Msg) {
		reacting.Lock()
		defer reacting.Unlock()
		s.receive(ctx, msg)
	})
	if err != nil {
		cancel()
		return nil, fmt.Errorf("follow %s: %w", subject, err)
	}
	stop = func() {
		cancel()
		reacting.Lock()
		defer reacting.Unlock()
		_ = sub.Unsubscribe() // fails only if it has ended already
	}
	if err := errors.Join(nc.Flush(), denial.Of(nc, subject)); err != nil {
		stop()
		return nil, fmt.Errorf("follow %s: %w", subject, err)
	}
	return stop, nil
}

func (s *services) receive(ctx context.Context, msg *nats.Msg) {
	e, err := envelope.Decode(msg.Header, msg.Data)
	if err != nil || ctx.Err() != nil {
		return // a shared bus carries other things too
	}
	if err := s.react(ctx, e); err != nil && ctx.Err() == nil {
		slog.Warn("sandbox reaction lost", "run_id", e.RunID, "error", err)
	}
}
