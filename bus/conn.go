// Package bus carries agent-events over NATS JetStream.
//
// [Connect] opens a [Conn], which publishes. A [Correlator] follows the bus,
// and logs through package tail, and hands each event to the step that awaits it.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/envelope"
	"mockryx/internal/natsclient"
)

// Options say where the bus is and how to sign in.
type Options = natsclient.Options

// A Conn is a connection that reconnects until it is closed. It is safe for concurrent use.
type Conn struct {
	client          *natsclient.Client
	stream, subject string
}

// Connect signs in and makes sure that a stream stores the events.
func Connect(ctx context.Context, o Options) (*Conn, error) {
	c := &Conn{stream: cmp.Or(o.Stream, "AGENT_EVENTS"), subject: cmp.Or(o.Subject, "agent.events")}
	if !natsclient.IsLiteral(c.subject) {
		return nil, fmt.Errorf("bus subject %q must be a prefix without wildcards, such as agent.events", c.subject)
	}
	var err error
	c.client, err = natsclient.Connect(o)
	if err != nil {
		return nil, err
	}
	if _, err := c.bindEvents(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("bus at %s: %w", c.client.Servers, err)
	}
	return c, nil
}

// bindEvents returns the stream that stores agent-events, if reactions can be proven from it.
func (c *Conn) bindEvents(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := c.client.BindStream(ctx, c.stream, c.subject, c.subject+".*.*")
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	switch config := info.Config; {
	case config.NoAck:
		return nil, fmt.Errorf("stream %s does not acknowledge what it stores (no_ack)", config.Name)
	case config.SubjectTransform != nil:
		return nil, fmt.Errorf("stream %s transforms its subjects, so events would not be found under %s", config.Name, c.subject)
	}
	return info, nil
}

// OwnEvents returns the stream and the pattern of subjects under which Mockryx's own events are stored.
func (c *Conn) OwnEvents(ctx context.Context) (stream, pattern string, err error) {
	info, err := c.bindEvents(ctx)
	if err != nil {
		return "", "", err
	}
	return info.Config.Name, c.ownEvents(), nil
}

func (c *Conn) ownEvents() string { return c.subject + "." + envelope.Mockryx + ".*" }

// Client returns the JetStream client, for the other streams and buckets on the same bus.
func (c *Conn) Client() *natsclient.Client { return c.client }

// NATS returns the underlying connection. Its error handler must stay as it is.
func (c *Conn) NATS() *nats.Conn { return c.client.NATS }

// Close ends the connection.
func (c *Conn) Close() { c.client.Close() }

// Denied reports whether err is the bus refusing a permission, which trying again will not mend.
func Denied(err error) bool { return errors.Is(err, natsclient.ErrDenied) }
