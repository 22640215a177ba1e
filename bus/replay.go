package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/envelope"
	"mockryx/internal/natsclient"
	"mockryx/internal/wait"
)

// replayBatch bounds the messages that wait in memory.
const replayBatch = 128

// A Reader takes what [Conn.Replay] reads, one call at a time.
type Reader interface {
	// Event takes an event, and the time at which the bus stored it.
	Event(e envelope.Event, stored time.Time)
	// Unreadable says that the message which the bus stored at that time was passed over.
	Unreadable(err error, stored time.Time)
	// CaughtUp says that all stored events have been handed over, and new ones will follow.
	CaughtUp()
	// Lost says that nothing is being read, until the next CaughtUp.
	Lost(err error)
}

// Replay hands r the stored events of Mockryx's own source in order, from since unless that is zero,
// and then follows them. It resumes after an outage, and starts over if the stream was
// recreated. It publishes nothing and creates no stream. It returns nil when
// ctx ends, and an error only if the connection is closed first.
func (c *Conn) Replay(ctx context.Context, since time.Time, r Reader) error {
	p := replay{conn: c, reader: r, filter: c.ownEvents(), since: since}
	for {
		err := p.follow(ctx)
		if ctx.Err() == nil {
			r.Lost(err)
		}
		if !wait.For(ctx, 5*natsclient.RetryPause) {
			return nil
		}
		if c.client.NATS.IsClosed() {
			return fmt.Errorf("replay the bus: %w", nats.ErrConnectionClosed)
		}
	}
}

// Expired reports whether the stream has removed every event that it stored up to that time. It is false if it cannot tell.
func (c *Conn) Expired(ctx context.Context, stored time.Time) bool {
	info, err := c.bindEvents(ctx)
	return err == nil && (info.State.Msgs == 0 || info.State.FirstTime.After(stored))
}

type replay struct {
	conn    *Conn
	reader  Reader
	filter  string
	since   time.Time
	created time.Time // of the stream that handled counts in
	handled uint64
}

// follow reads through one consumer, until that fails.
func (p *replay) follow(ctx context.Context) error {
	ctx, release := p.conn.client.Guard(ctx, natsclient.ConsumerAPI+"MSG.NEXT.")
	defer release()
	ctx, release = p.conn.client.UntilDisconnect(ctx)
	defer release()
	consumer, err := p.resume(ctx)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(replayBatch), jetstream.PullHeartbeat(natsclient.Patience/2))
	if err != nil {
		return err
	}
	defer messages.Stop()

	caughtUp := false
	for pending, n := consumer.CachedInfo().NumPending, uint64(1); ; n++ {
		if pending == 0 && !caughtUp {
			caughtUp = true
			p.reader.CaughtUp()
		}
		msg, err := nextMessage(ctx, messages, caughtUp)
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != n {
			return errConsumerBroken
		}
		p.hand(msg, meta)
		pending = meta.NumPending
	}
}

// resume creates a consumer that starts after the last message handled.
func (p *replay) resume(ctx context.Context) (consumer jetstream.Consumer, err error) {
	err = p.conn.client.Call(ctx, jetstream.DefaultAPIPrefix, func(ctx context.Context) error {
		stream, err := p.conn.client.FindStream(ctx, p.filter)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("no stream stores %s", p.filter)
		} else if err != nil {
			return err
		}
		if info := stream.CachedInfo(); !info.Created.Equal(p.created) || info.State.LastSeq < p.handled {
			p.created, p.handled = info.Created, 0
		}
		from := jetstream.ConsumerConfig{FilterSubject: p.filter}
		if p.handled == 0 && !p.since.IsZero() {
			from.DeliverPolicy, from.OptStartTime = jetstream.DeliverByStartTimePolicy, &p.since
		} else {
			from.DeliverPolicy, from.OptStartSeq = jetstream.DeliverByStartSequencePolicy, p.handled+1
		}
		consumer, err = p.conn.client.CreateReader(ctx, stream.CachedInfo().Config.Name, from)
		return err
	})
	return consumer, err
}

// nextMessage waits for ever only once caught up: what was pending may have expired since.
func nextMessage(ctx context.Context, messages jetstream.MessagesContext, caughtUp bool) (jetstream.Msg, error) {
	if !caughtUp {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, natsclient.Patience, natsclient.ErrNoAnswer)
		defer cancel()
	}
	msg, err := messages.Next(jetstream.NextContext(ctx))
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	return msg, err
}

func (p *replay) hand(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
	p.handled = meta.Sequence.Stream
	e, err := envelope.Decode(msg.Headers(), msg.Data())
	if err != nil {
		p.reader.Unreadable(fmt.Errorf("stream %s, message %d: %w", meta.Stream, p.handled, err), meta.Timestamp)
	} else if e.Source == envelope.Mockryx && !e.Simulated {
		p.reader.Event(e, meta.Timestamp)
	}
}
