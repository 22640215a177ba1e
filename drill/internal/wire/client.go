package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"mockryx/internal/pulse"
)

const maxAnswerBytes = 16 << 20

// An Answer is what came back. With Err set, Status and Body are as far as it got.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Asides is the rest of what came: the status line's text, and the trailers.
	Asides   []string
	Err      error
	TimedOut bool
	// Ours is set if the fault is on our side, so that the answer says nothing of the server.
	Ours error
}

// GaveUp reports whether the server took the call and then failed it, as it does when one of its peers fails it.
func (a *Answer) GaveUp() bool {
	dial, ok := errors.AsType[*net.OpError](a.Err)
	return a.Status >= 500 || a.Status == http.StatusRequestTimeout || a.Err != nil && (!ok || dial.Op != "dial")
}

// A Client follows no redirect, uses no proxy and never retries. It is safe for concurrent use.
type Client struct {
	pooled *http.Transport
	// single opens a connection for each call, because net/http would send a
	// GET again if a connection that it had used before broke.
	single  *http.Transport
	timeout time.Duration
	pulse   *pulse.Pulse
	servers sync.Map // of *server, by host
}

// reuseAbove is the number of calls from which a run reuses connections. A server
// may close one just as we send on it, which looks like a gateway that is down,
// so only a run that would exhaust the ports takes that risk.
const reuseAbove = 2000

// NewClient returns a client for about so many calls. Close it when done.
func NewClient(calls, parallel int, timeout time.Duration) *Client {
	pooled := &http.Transport{
		DialContext:            new(net.Dialer).DialContext,
		TLSClientConfig:        &tls.Config{GetClientCertificate: noteCertificateRequest},
		DisableKeepAlives:      calls <= reuseAbove,
		MaxIdleConnsPerHost:    parallel,
		IdleConnTimeout:        time.Second, // shorter than servers keep one
		MaxResponseHeaderBytes: 1 << 20,
	}
	single := pooled.Clone()
	single.DisableKeepAlives, single.DisableCompression = true, true
	return &Client{pooled: pooled, single: single, timeout: timeout, pulse: pulse.Start()}
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.pooled.CloseIdleConnections()
	c.pulse.Stop()
}

// Send makes the call. Its timeout counts only time in which this process was running.
func (c *Client) Send(ctx context.Context, out *Call) Answer {
	to := c.server(out.URL)
	limited, cancel := context.WithCancel(to.in(ctx))
	defer cancel()
	pauses := c.pulse.Read().Pauses
	defer c.pulse.After(c.timeout, cancel)()

	got := c.exchange(limited, out)
	got.TimedOut = got.Err != nil && limited.Err() != nil && ctx.Err() == nil
	switch {
	case got.TimedOut && got.Status == 0:
		got.Err = fmt.Errorf("no answer within %s: timed out", c.timeout)
	case got.TimedOut:
		got.Err = fmt.Errorf("the answer did not end within %s: timed out", c.timeout)
	case len(got.Body) > maxAnswerBytes:
		got.Ours = errors.New("the answer is larger than the limit of 16 MiB")
	case got.Err != nil && ctx.Err() != nil, errors.Is(got.Err, syscall.EMFILE), errors.Is(got.Err, syscall.EADDRNOTAVAIL):
		got.Ours = got.Err
	case got.GaveUp() && c.pulse.Read().Pauses > pauses:
		got.Ours = errors.New("this process was paused during the call, which may be why the gateway gave up on it")
	default:
		got.Ours = to.diagnose(ctx, &got)
	}
	return got
}

func (c *Client) exchange(ctx context.Context, out *Call) Answer {
	transport := c.pooled
	if out.Verbatim {
		transport = c.single
	}
	response, err := transport.RoundTrip(out.request(ctx))
	if err != nil {
		return Answer{Err: fmt.Errorf("no answer: %w", err)}
	}
	defer response.Body.Close()
	got := Answer{Status: response.StatusCode, Header: response.Header}
	if got.Body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1)); err != nil {
		got.Err = fmt.Errorf("the answer did not end: %w", err)
	}
	if !strings.HasSuffix(response.Status, " "+http.StatusText(got.Status)) {
		got.Asides = []string{response.Status}
	}
	for _, values := range response.Trailer {
		got.Asides = append(got.Asides, values...)
	}
	return got
}
