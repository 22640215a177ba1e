package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"mockryx/envelope"
)

// Services stand in for Verdryx, Idryx, Qryx and heraldyx. All four copy the
// run id of the event that they react to; of the real ones, only heraldyx does.
// They are safe for concurrent use.
type Services struct {
	policy    Policy
	publish   publisher
	dlpBlocks *table[int]       // by agent id
	alerts    *table[time.Time] // by what the alert was about
}

// NewServices returns the services that policy has on.
func NewServices(policy Policy, publish func(context.Context, envelope.Event) error) *Services {
	return &Services{policy: policy, publish: publish, dlpBlocks: newTable[int](), alerts: newTable[time.Time]()}
}

// React publishes each service's reaction to e. A simulated event counts as a true one.
func (s *Services) React(ctx context.Context, e envelope.Event) error {
	var errs []error
	for _, service := range []func(envelope.Event) (envelope.Event, bool){s.verdryx, s.idryx, s.qryx, s.heraldyx} {
		if reaction, reacts := service(e); reacts {
			errs = append(errs, s.publish.send(ctx, reaction))
		}
	}
	return errors.Join(errs...)
}

// Follow reacts to the events under subjectPrefix, such as "agent.events".
// The server knows of the subscription when Follow returns, and nothing is
// published once stop has returned.
func (s *Services) Follow(nc *nats.Conn, subjectPrefix string) (stop func(), err error) {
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
	err = nc.Flush()
	// NATS reports a refused subscription only on the side.
	if denied := nc.LastError(); errors.Is(denied, nats.ErrPermissionViolation) && strings.Contains(denied.Error(), strconv.Quote(subject)) {
		err = denied
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("follow %s: %w", subject, err)
	}
	return stop, nil
}

func (s *Services) receive(ctx context.Context, msg *nats.Msg) {
	e, err := envelope.Decode(msg.Header, msg.Data)
	if err != nil || ctx.Err() != nil {
		return // a shared bus carries other things too
	}
	if err := s.React(ctx, e); err != nil && ctx.Err() == nil {
		slog.Warn("sandbox reaction lost", "run_id", e.RunID, "error", err)
	}
}
