package natsclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/wait"
)

const codeMessageTooBig jetstream.ErrorCode = 10054

// ErrUnfit means that the bus will never take a message.
var ErrUnfit = errors.New("the event is unfit for the bus")

// Store sends messages whose subjects are under prefix, and calls rebind if no stream takes them.
func (c *Client) Store(ctx context.Context, prefix string, window []*nats.Msg, rebind func(context.Context) error) error {
	deadline := time.Now().Add(Patience)
	for {
		var stored int
		err := c.Call(ctx, prefix+".", func(ctx context.Context) (err error) {
			stored, err = c.send(ctx, window)
			return err
		})
		if err == nil {
			return nil
		}
		if stored > 0 {
			window, deadline = window[stored:], time.Now().Add(Patience)
		}
		var refusal *jetstream.APIError
		switch {
		case errors.Is(err, ErrDenied):
			return err
		case errors.Is(err, nats.ErrMaxPayload), errors.As(err, &refusal) && refusal.ErrorCode == codeMessageTooBig:
			err = fmt.Errorf("%w: %d bytes: %w", ErrUnfit, len(window[0].Data), err)
		case time.Now().Before(deadline) && !c.NATS.IsClosed() && wait.For(ctx, RetryPause):
			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				_ = rebind(ctx) // the stream may have been deleted; the next try tells
			}
			continue
		}
		return fmt.Errorf("publish to %s: %w", window[0].Subject, err)
	}
}

// send returns how many of the leading messages were acknowledged.
func (c *Client) send(ctx context.Context, window []*nats.Msg) (stored int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	var acks []jetstream.PubAckFuture
	for _, msg := range window {
		// The client's own retries would reorder the window.
		var ack jetstream.PubAckFuture
		if ack, err = c.JS.PublishMsgAsync(&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, jetstream.WithRetryAttempts(0)); err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return i, err
		case <-ctx.Done():
			return i, ctx.Err()
		}
	}
	return len(acks), err
}
