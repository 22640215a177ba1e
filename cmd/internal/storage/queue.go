package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/envelope"
	"mockryx/internal/natsclient"
)

// A Queue is a stream of work, such as deploys, that workers share through a durable consumer.
type Queue struct {
	client         *natsclient.Client
	stream, prefix string
}

// NewQueue returns the queue of the subjects under prefix. Its stream gets that name if it has to be created.
func NewQueue(conn *bus.Conn, stream, prefix string) (Queue, error) {
	if !natsclient.IsLiteral(prefix) {
		return Queue{}, fmt.Errorf("subject %q must be a prefix without wildcards, such as deploy.events", prefix)
	}
	return Queue{conn.Client(), stream, prefix}, nil
}

func (q Queue) bind(ctx context.Context) (jetstream.Stream, error) {
	return q.client.BindStream(ctx, q.stream, q.prefix, q.prefix+".>")
}

// Last returns the newest message under the names that [Queue.Add] was given, or nil. It is to read only.
func (q Queue) Last(ctx context.Context, names ...string) (*Delivery, error) {
	stream, err := q.bind(ctx)
	if err != nil {
		return nil, err
	}
	name := stream.CachedInfo().Config.Name
	msg, err := q.client.StoredMessage(ctx, name, natsclient.Query{Last: bus.Subject(q.prefix, names...)})
	if err != nil || msg.Sequence == 0 {
		return nil, err
	}
	return deliveryOf(name, msg), nil
}

// Add stores an event under the prefix and the given names, each made one token.
func (q Queue) Add(ctx context.Context, e envelope.Event, names ...string) error {
	msg, err := bus.Message(bus.Subject(q.prefix, names...), e)
	if err != nil {
		return err
	}
	rebind := func(ctx context.Context) error {
		_, err := q.bind(ctx)
		return err
	}
	if err := rebind(ctx); err != nil {
		return err
	}
	return q.client.Store(ctx, q.prefix, []*nats.Msg{msg}, rebind)
}

// A Group describes the workers that share one durable consumer.
type Group struct {
	Name string
	// Purpose says what they take. Workers with another purpose cannot join, as they would use up each other's messages.
	Purpose string
	// Since is where the consumer begins, if it has to be created.
	Since time.Time
	// AckWait is how long a worker may keep a message without a word before another gets it.
	AckWait time.Duration
}

// A Worker takes messages from a queue, one at a time.
type Worker struct {
	client   *natsclient.Client
	consumer jetstream.Consumer
	// AckPending counts the messages that the group had taken and not finished when the worker joined.
	AckPending int
}

// Join creates the stream and the consumer, as far as they are missing.
func (q Queue) Join(ctx context.Context, group Group) (*Worker, error) {
	stream, err := q.bind(ctx)
	if err != nil {
		return nil, err
	}
	var consumer jetstream.Consumer
	err = q.client.Call(ctx, natsclient.ConsumerAPI, func(ctx context.Context) (err error) {
		consumer, err = stream.Consumer(ctx, group.Name)
		if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		consumer, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: group.Name, Description: group.Purpose, FilterSubject: q.prefix + ".>",
			DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &group.Since,
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: group.AckWait, InactiveThreshold: natsclient.DefaultMaxAge,
		})
		if err != nil && !bus.Denied(context.Cause(ctx)) {
			// Another worker may have been creating it too.
			if theirs, missing := stream.Consumer(ctx, group.Name); missing == nil {
				consumer, err = theirs, nil
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("consumer %s on %s.>: %w", group.Name, q.prefix, err)
	}
	info := consumer.CachedInfo()
	if info.Config.Description != group.Purpose {
		return nil, fmt.Errorf("consumer %s is for %q, not for %q; choose another name", group.Name, info.Config.Description, group.Purpose)
	}
	return &Worker{client: q.client, consumer: consumer, AckPending: info.NumAckPending}, nil
}

// Next returns the next message, or nil if none comes within wait, which must be under five seconds.
func (w *Worker) Next(ctx context.Context, wait time.Duration) (*Delivery, error) {
	var msg jetstream.Msg
	err := w.client.Call(ctx, natsclient.ConsumerAPI+"MSG.NEXT.", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		var err error
		msg, err = w.consumer.Next(jetstream.FetchContext(ctx))
		if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return err
	})
	if err != nil || msg == nil {
		return nil, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	return &Delivery{
		Header: msg.Headers(), Body: msg.Data(), client: w.client, msg: msg,
		Stream: meta.Stream, Place: Place{meta.Sequence.Stream, meta.Timestamp}, Attempt: meta.NumDelivered,
	}, nil
}
