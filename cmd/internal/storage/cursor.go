package storage

import (
	"context"
	"time"

	"mockryx/internal/natsclient"

	"github.com/nats-io/nats.go"
)

// A Cursor reads what a stream has stored since its last read. It needs no consumer, so it changes nothing on the bus.
type Cursor struct {
	client  *natsclient.Client
	subject string
	stream  func(context.Context) (string, error)
	Place
}

// A Place is that of the last message that was read. Its time tells it from its namesake in a recreated stream.
type Place struct {
	Sequence uint64
	Time     time.Time
}

// Cursor returns a cursor over the rows whose keys fit the pattern.
func (t Table) Cursor(pattern string) *Cursor {
	return &Cursor{client: t.client, subject: t.subject(pattern), stream: func(context.Context) (string, error) { return "KV_" + t.name, nil }}
}

// Cursor returns a cursor over the queue's messages, whether or not they have been taken.
func (q Queue) Cursor() *Cursor {
	c := &Cursor{client: q.client, subject: q.prefix + ".>"}
	c.stream = func(ctx context.Context) (name string, err error) {
		err = q.client.Call(ctx, natsclient.StreamAPI+"NAMES", func(ctx context.Context) (err error) {
			name, err = q.client.JS.StreamNameBySubject(ctx, c.subject)
			return err
		})
		return name, err
	}
	return c
}

// Read shows visit the new messages, oldest first, at one request each. They are to read only. A missing stream has none.
func (c *Cursor) Read(ctx context.Context, visit func(*Delivery)) error {
	stream, err := c.stream(ctx)
	if err != nil {
		return unlessNoStream(err)
	}
	from := func(sequence uint64) (natsclient.Message, error) {
		return c.client.StoredMessage(ctx, stream, natsclient.Query{Next: c.subject, From: max(sequence, 1)})
	}
	msg, err := from(c.Sequence)
	if err == nil && c.Sequence > 0 && !msg.Time.Equal(c.Time) {
		msg, err = from(1) // it is gone, perhaps with its whole stream
	}
	for ; err == nil && msg.Sequence > 0; msg, err = from(msg.Sequence + 1) {
		if msg.Sequence > c.Sequence || msg.Time.After(c.Time) {
			header, _ := nats.DecodeHeadersMsg(msg.Header) // most messages have none
			visit(&Delivery{Header: header, Body: msg.Data, Stream: stream, Sequence: msg.Sequence, Time: msg.Time})
			c.Sequence, c.Time = msg.Sequence, msg.Time
		}
	}
	return unlessNoStream(err)
}
