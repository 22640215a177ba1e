package drill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const maxAnswerBytes = 16 << 20

// A call is one HTTP request, ready to be sent.
type call struct {
	method  string
	url     *url.URL
	headers []header
	body    []byte
	// verbatim is set for an http step, which gets a connection of its own and asks for no compression.
	verbatim bool
	marker   string
	route    route
}

// A header's value is prefix + value. If variable is set, value is a secret, and reports name it so.
type header struct{ name, prefix, value, variable string }

// An answer is what came back. With err set, status and body are as far as it got.
type answer struct {
	status   int
	header   http.Header
	body     []byte
	err      error
	tooLarge bool
	paused   bool // this process was not running for part of the call
}

// gaveUp reports whether the gateway took the call and then failed it, as it does when one of its peers fails it.
func (a *answer) gaveUp() bool {
	dial, ok := errors.AsType[*net.OpError](a.err)
	return a.status >= 500 || a.status == http.StatusRequestTimeout || a.err != nil && (!ok || dial.Op != "dial")
}

// A client follows no redirect, uses no proxy and never retries.
type client struct {
	pooled *http.Transport
	// single opens a connection for each call, because net/http would send a
	// GET again if a connection that it had used before broke.
	single  *http.Transport
	timeout time.Duration
}

// reuseAbove is the number of calls from which a run reuses connections. A server
// may close one just as we send on it, which looks like a gateway that is down,
// so only a run that would exhaust the ports takes that risk.
const reuseAbove = 2000

func newClient(calls, parallel int, timeout time.Duration) *client {
	pooled := &http.Transport{
		DialContext:            new(net.Dialer).DialContext,
		DisableKeepAlives:      calls <= reuseAbove,
		MaxIdleConnsPerHost:    parallel,
		IdleConnTimeout:        time.Second, // shorter than servers keep one
		MaxResponseHeaderBytes: 1 << 20,
	}
	single := pooled.Clone()
	single.DisableKeepAlives, single.DisableCompression = true, true
	return &client{pooled, single, timeout}
}

func (c *client) close() { c.pooled.CloseIdleConnections() }

func (c *client) send(ctx context.Context, out *call) answer {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := startCallTimer(c.timeout, func() { cancel(context.DeadlineExceeded) })
	got := c.exchange(ctx, out)
	got.paused = timer.stop()
	return got
}

func (c *client) exchange(ctx context.Context, out *call) answer {
	transport := c.pooled
	if out.verbatim {
		transport = c.single
	}
	response, err := transport.RoundTrip(out.request(ctx))
	if err != nil {
		return answer{err: c.explain(ctx, err, "no answer")}
	}
	defer response.Body.Close()
	got := answer{status: response.StatusCode, header: response.Header}
	if got.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1)); err != nil {
		got.err = c.explain(ctx, err, "the answer did not end")
	}
	got.tooLarge = len(got.body) > maxAnswerBytes
	return got
}

func (c *client) explain(ctx context.Context, err error, what string) error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return fmt.Errorf("%s within %s: %w", what, c.timeout, errTimeout)
	}
	return fmt.Errorf("%s: %w", what, err)
}

var errTimeout = errors.New("timed out")

func (c *call) request(ctx context.Context) *http.Request {
	request := &http.Request{Method: c.method, URL: c.url, Host: c.url.Host, Header: make(http.Header, len(c.headers)+1)}
	if len(c.body) > 0 {
		// Without GetBody, net/http cannot send the call a second time.
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(c.body)), int64(len(c.body))
	}
	for _, h := range c.headers {
		request.Header.Add(h.name, h.prefix+h.value)
	}
	// net/http would pass over the Host of a --header, with which an ingress is reached by its address.
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "mockryx")
	}
	return request.WithContext(ctx)
}
