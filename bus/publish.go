package bus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/envelope"
	"mockryx/internal/natsclient"
)

const (
	// At most this much awaits acknowledgement in one call to Publish.
	windowEvents = 256
	windowBytes  = 1 << 20

	// An overlong subject would make the server close the connection.
	maxToken = 256
)

// ErrUnfit means that the bus will never take an event: it is too big, or not a valid CloudEvent.
var ErrUnfit = natsclient.ErrUnfit

// Publish stores the events in order as structured CloudEvents. It sends the
// last only once all the others are stored. It rides out a short outage and
// fails after a few seconds without progress; as the stream drops a repeated
// id, the call may be made again.
func (c *Conn) Publish(ctx context.Context, events ...envelope.Event) error {
	for len(events) > 0 {
		window, err := c.nextWindow(events)
		if err == nil {
			err = c.client.Store(ctx, c.subject, window, func(ctx context.Context) error {
				_, err := c.bindEvents(ctx)
				return err
			})
		}
		if err != nil {
			return err
		}
		events = events[len(window):]
	}
	return nil
}

// nextWindow encodes the leading events that may be in flight together.
func (c *Conn) nextWindow(events []envelope.Event) ([]*nats.Msg, error) {
	var window []*nats.Msg
	size := 0
	for _, e := range events[:max(1, min(windowEvents, len(events)-1))] {
		msg, err := Message(Subject(c.subject, e.Source, e.Type), e)
		if err != nil {
			return nil, err
		}
		window = append(window, msg)
		size += len(msg.Data)
		if size >= windowBytes {
			break
		}
	}
	return window, nil
}

// Message returns an event as a structured CloudEvent, with its id for the stream to drop a repeat by.
func Message(subject string, e envelope.Event) (*nats.Msg, error) {
	body, err := e.CloudEvent()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	return &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": {envelope.ContentType}, jetstream.MsgIDHeader: {e.ID}}, Data: body}, nil
}

// Subject returns the subject under prefix that has one token for each name.
func Subject(prefix string, names ...string) string {
	for _, name := range names {
		prefix += "." + subjectToken(name)
	}
	return prefix
}

// subjectToken makes one literal subject token of any text.
func subjectToken(text string) string {
	token := strings.ReplaceAll(url.QueryEscape(text), ".", "%2E")
	if len(token) > maxToken {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	return token
}
