package storage

import (
	"context"
	"time"

	"mockryx/internal/natsclient"
)

// A Cursor reads what a stream has stored since its last read. It needs no consumer, so it changes nothing on the bus.
type Cursor struct {
	client  *natsclient.Client
	subject string
	stream  string // empty for whichever stores the subject
	Place          // of the last message that was read
}

// A Place is where a message is stored. The time tells it from its namesake in a recreated stream.
type Place struct {
	Sequence uint64
	Time     time.Time
}

// Cursor returns a cursor over the rows whose keys fit the pattern.
func (t Table) Cursor(pattern string) *Cursor {
	return &Cursor{client: t.client, subject: t.subject(pattern), stream: t.stream()}
}

// Cursor returns a cursor over the queue's messages, whether or not they have been taken.
func (q Queue) Cursor() *Cursor { return &Cursor{client: q.client, subject: q.prefix + ".>"} }

// After returns a cursor over those that were stored after msg.
func (q Queue) After(msg *Delivery) *Cursor {
	return &Cursor{client: q.client, subject: q.prefix + ".>", stream: msg.Stream, Place: msg.Place}
}

func (c *Cursor) findStream(ctx context.Context) (name string, err error) {
	if c.stream != "" {
		return c.stream, nil
	}
	err = c.client.Call(ctx, natsclient.StreamAPI+"NAMES", func(ctx context.Context) (err error) {
		name, err = c.client.JS.StreamNameBySubject(ctx, c.subject)
		return err
	})
	return name, err
}

// Read shows visit each new message, oldest first, and then moves to it. That takes one request each.
// A missing stream has none.
func (c *Cursor) Read(ctx context.Context, visit func(*Delivery)) error {
	stream, err := c.findStream(ctx)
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
			visit(deliveryOf(stream, msg))
			c.Place = Place{msg.Sequence, msg.Time}
		}
	}
	return unlessNoStream(err)
}
