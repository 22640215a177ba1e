package storage

import (
	"context"
	"fmt"
	"time"

	"mockryx/internal/natsclient"

	"github.com/nats-io/nats.go/jetstream"
)

// A Delivery is a message that one worker has in hand.
type Delivery struct {
	Header map[string][]string
	Body   []byte
	// Stream, Sequence and Time are its place. The time tells it from its namesake in a recreated stream.
	Stream   string
	Sequence uint64
	Time     time.Time
	// Attempt is 1 at the first delivery.
	Attempt uint64

	queue Queue
	msg   jetstream.Msg
}

// Working keeps the message from other workers for another spell. If the word is lost, one of them gets it too.
func (d *Delivery) Working() { _ = d.msg.InProgress() }

// GiveBack has the message delivered again after a delay or, if the word is lost, after the group's silence.
func (d *Delivery) GiveBack(delay time.Duration) { _ = d.msg.NakWithDelay(delay) }

// Done ends the message's deliveries.
func (d *Delivery) Done(ctx context.Context) error {
	if err := d.queue.client.Call(ctx, "$JS.ACK.", d.msg.DoubleAck); err != nil {
		return fmt.Errorf("acknowledge message %d of %s: %w", d.Sequence, d.Stream, err)
	}
	return nil
}

// Later shows visit the messages that the queue has stored since d, oldest first,
// for as long as it returns true. They are to read only.
func (d *Delivery) Later(ctx context.Context, visit func(*Delivery) bool) error {
	msg, err := d.storedFrom(ctx, d.Sequence)
	if err == nil && !msg.Time.Equal(d.Time) {
		msg, err = d.storedFrom(ctx, 1) // d is gone, perhaps with its whole stream
	}
	for ; err == nil && msg.Sequence > 0; msg, err = d.storedFrom(ctx, msg.Sequence+1) {
		later := msg.Sequence > d.Sequence || msg.Time.After(d.Time)
		if later && !visit(d.queue.stored(d.Stream, msg)) {
			break
		}
	}
	return unlessNoStream(err)
}

func (d *Delivery) storedFrom(ctx context.Context, sequence uint64) (natsclient.Message, error) {
	return d.queue.client.StoredMessage(ctx, d.Stream, natsclient.Query{Next: d.queue.prefix + ".>", From: sequence})
}
