package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/natsclient"
)

// A Delivery is a message of a stream. Only one that a [Worker] has taken can be acknowledged.
type Delivery struct {
	Header map[string][]string
	Body   []byte
	Stream string
	Place
	// Attempt is 1 at the first delivery.
	Attempt uint64

	client *natsclient.Client
	msg    jetstream.Msg
}

func deliveryOf(stream string, msg natsclient.Message) *Delivery {
	header, _ := nats.DecodeHeadersMsg(msg.Header) // most messages have none
	return &Delivery{Header: header, Body: msg.Data, Stream: stream, Place: Place{msg.Sequence, msg.Time}}
}

// InProgress keeps the message from other workers for another spell. If the word is lost, one of them gets it too.
func (d *Delivery) InProgress() { _ = d.msg.InProgress() }

// Nak has the message delivered again after a delay or, if the word is lost, after the group's AckWait.
func (d *Delivery) Nak(delay time.Duration) { _ = d.msg.NakWithDelay(delay) }

// Ack ends the message's deliveries.
func (d *Delivery) Ack(ctx context.Context) error {
	if err := d.client.Call(ctx, "$JS.ACK.", d.msg.DoubleAck); err != nil {
		return fmt.Errorf("acknowledge message %d of %s: %w", d.Sequence, d.Stream, err)
	}
	return nil
}
