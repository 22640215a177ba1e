// Package natsclient is a JetStream connection whose calls end in time, and say plainly why they failed.
package natsclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Patience is how long the bus may make no progress before a call fails.
	Patience = 5 * time.Second
	// RetryPause is the time between two tries.
	RetryPause = 100 * time.Millisecond

	// DefaultMaxAge is how long a stream keeps its messages.
	DefaultMaxAge = 7 * 24 * time.Hour
)

// The ways in which a call fails that say nothing of what it asked.
var (
	ErrDisconnected = errors.New("the connection to the bus was lost")
	ErrNoAnswer     = fmt.Errorf("the bus did not answer within %s", Patience)
)

var (
	errMaxBytesRequired = &jetstream.APIError{ErrorCode: 10113}

	literalSubject = regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`)
)

// Options say where the bus is and how to sign in.
type Options struct {
	// URL names one server, or several with commas between.
	URL                        string
	CredsFile, NKeyFile, Token string
	CAFile, CertFile, KeyFile  string

	// Subject is the prefix of every event's subject, by default "agent.events".
	// Stream names the stream that is created if none covers them, by default AGENT_EVENTS.
	Subject, Stream string

	// Replicas (default 1) and MaxAge (a week) describe a stream that is created.
	Replicas int
	MaxAge   time.Duration
	// MaxBytes limits each stream and bucket that is created. Zero is no limit.
	MaxBytes int64

	// Domain names the JetStream domain, where that is not the server's own, as behind a leaf node.
	Domain string
}

// A Client is a connection that reconnects until it is closed. It is safe for concurrent use.
type Client struct {
	Options Options
	// NATS is the connection. Its error handler must stay as it is.
	NATS *nats.Conn
	JS   jetstream.JetStream
	// Servers are the addresses without credentials, for messages.
	Servers string

	denials denials
}

// IsLiteral reports whether text is a subject without wildcards.
func IsLiteral(text string) bool { return literalSubject.MatchString(text) }

// Connect signs in.
func Connect(opts Options) (*Client, error) {
	opts.MaxAge = cmp.Or(opts.MaxAge, DefaultMaxAge)
	if opts.Domain != "" && (!IsLiteral(opts.Domain) || strings.Contains(opts.Domain, ".")) {
		return nil, fmt.Errorf("JetStream domain %q must be one word, without dots or wildcards", opts.Domain)
	}
	servers, err := publicAddresses(opts.URL)
	if err != nil {
		return nil, err
	}
	c := &Client{Options: opts, Servers: servers, denials: denials{api: opts.API()}}
	if err := c.dial(); err != nil {
		return nil, fmt.Errorf("connect to the bus at %s: %w", servers, err)
	}
	return c, nil
}

// publicAddresses returns the servers' addresses without credentials. It also
// keeps a bad URL from the client, whose errors would quote it.
func publicAddresses(urls string) (string, error) {
	var hosts []string
	for text := range strings.SplitSeq(urls, ",") {
		text = strings.TrimSpace(text)
		// An @ after a comma or after the host belongs to a password that was cut in two.
		cut := false
		if !strings.Contains(text, "://") {
			cut = len(hosts) > 0 && strings.Contains(text, "@")
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || cut || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return "", errors.New("the bus URL is not of the form nats://[user:password@]host:port; percent-encode any punctuation in a password")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

func (c *Client) dial() error {
	options, err := c.Options.credentials()
	if err != nil {
		return err
	}
	c.NATS, err = nats.Connect(c.Options.URL, append(options,
		nats.Name("mockryx"),
		nats.Timeout(Patience),
		nats.FlusherTimeout(Patience),
		nats.PingInterval(Patience),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(2*RetryPause),
		// With a buffer, a publish that was reported as failed could still arrive.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(c.denials.notice),
	)...)
	if err != nil {
		return err
	}
	if c.JS, err = jetstream.NewWithAPIPrefix(c.NATS, c.Options.API(), jetstream.WithPublishAsyncTimeout(Patience)); err != nil {
		c.NATS.Close()
	}
	return err
}

// API is the prefix of the JetStream API's subjects.
func (o Options) API() string {
	if o.Domain == "" {
		return jetstream.DefaultAPIPrefix
	}
	return "$JS." + o.Domain + ".API."
}

func (o Options) credentials() ([]nats.Option, error) {
	var options []nats.Option
	if o.CredsFile != "" {
		options = append(options, nats.UserCredentials(o.CredsFile))
	}
	if o.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(o.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("nkey file %s: %w", o.NKeyFile, err)
		}
		options = append(options, option)
	}
	if o.Token != "" {
		options = append(options, nats.Token(o.Token))
	}
	if o.CAFile != "" {
		options = append(options, nats.RootCAs(o.CAFile))
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("a client certificate needs both its certificate file and its key file")
	}
	if o.CertFile != "" {
		options = append(options, nats.ClientCert(o.CertFile, o.KeyFile))
	}
	return options, nil
}

// Close ends the connection.
func (c *Client) Close() {
	c.JS.CleanupPublisher()
	c.NATS.Close()
}

// Call runs a short exchange on the subjects that start with prefix, and says plainly why it failed.
func (c *Client) Call(ctx context.Context, prefix string, exchange func(context.Context) error) error {
	return c.CallWithin(ctx, Patience, prefix, exchange)
}

// CallWithin is Call with a time limit of its own.
func (c *Client) CallWithin(ctx context.Context, limit time.Duration, prefix string, exchange func(context.Context) error) error {
	ctx, release := c.Guard(ctx, prefix)
	defer release()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the bus did not answer within %s", limit))
	defer cancel()
	ctx, release = c.UntilDisconnect(ctx)
	defer release()
	err := exchange(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, nats.ErrReconnectBufExceeded), errors.Is(err, nats.ErrDisconnected):
		return ErrDisconnected
	case errors.Is(err, errMaxBytesRequired):
		return fmt.Errorf("%w; pass --stream-max-bytes", err)
	default:
		return err
	}
}

// UntilDisconnect spares a call the wait for an answer that went with the connection.
func (c *Client) UntilDisconnect(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	lost := c.NATS.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	go func() {
		select {
		case <-lost:
			cancel(ErrDisconnected)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		c.NATS.RemoveStatusListener(lost)
	}
}
