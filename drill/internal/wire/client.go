package wire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"mockryx/internal/budget"
	"mockryx/internal/pulse"
)

const maxAnswerBytes = 16 << 20

// ErrStalled marks a call that failed while we kept the server waiting. That need not happen again.
var ErrStalled = errors.New("the call may have failed through a stall of our own")

// An Answer is what came back. With Err set, Status and Body are as far as it got.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Asides is the rest of what came: the status line's text, and the trailers.
	Asides   []string
	Err      error
	TimedOut bool
	// Closed is set if the server took the call, and hung up without a word.
	Closed bool
	// HungUp is set if we did, at the call's HangUpAt.
	HungUp bool
	// Ours is set if the fault is on our side, so that the answer says nothing of the server.
	Ours error
}

// GaveUp reports whether the server took the call and then failed it, as it does when one of its peers fails it.
func (a *Answer) GaveUp() bool {
	dial, ok := errors.AsType[*net.OpError](a.Err)
	return a.Status >= 500 || a.Status == http.StatusRequestTimeout || a.Err != nil && (!ok || dial.Op != "dial")
}

// A Client follows no redirect, uses no proxy that it was not given, and never retries. It is safe for concurrent use.
type Client struct {
	pooled *http.Transport
	// single opens a connection for each call, because net/http would send a
	// GET again if a connection that it had used before broke.
	single  *http.Transport
	timeout time.Duration
	gateway string
	pacer   *pacer
	pulse   *pulse.Pulse
	servers sync.Map // of *server, by host
}

// reuseAbove is the number of calls from which a run reuses connections. A server
// may close one just as we send on it, which looks like a gateway that is down,
// so only a run that would exhaust the ports takes that risk.
const reuseAbove = 2000

// Options configure a [Client].
type Options struct {
	Base     *http.Transport // for its TLS settings and its proxy; may be nil
	Gateway  string          // the host to which Pace and a client certificate apply
	Pace     *rate.Limiter   // nil for no limit
	Calls    int             // about how many will be made
	Parallel int
	Timeout  time.Duration
}

// NewClient returns a client. Close it when done.
func NewClient(o Options) *Client {
	pooled := &http.Transport{TLSClientConfig: new(tls.Config)}
	if o.Base != nil {
		pooled.Proxy, pooled.TLSClientConfig = o.Base.Proxy, cmp.Or(o.Base.TLSClientConfig.Clone(), pooled.TLSClientConfig)
	}
	pooled.DialContext, pooled.ForceAttemptHTTP2 = dial, true
	pooled.DisableKeepAlives, pooled.MaxIdleConnsPerHost = o.Calls <= reuseAbove, o.Parallel
	pooled.IdleConnTimeout = time.Second // shorter than servers keep one
	pooled.MaxResponseHeaderBytes, pooled.OnProxyConnectResponse = 1<<20, checkTunnel
	pooled.TLSClientConfig.GetClientCertificate = clientCertificate(pooled.TLSClientConfig.Certificates, o.Gateway)
	single := pooled.Clone()
	single.DisableKeepAlives, single.DisableCompression = true, true
	return &Client{pooled: pooled, single: single, timeout: o.Timeout, gateway: o.Gateway, pacer: &pacer{limiter: cmp.Or(o.Pace, rate.NewLimiter(rate.Inf, 1))}, pulse: pulse.Start()}
}

// A patientConn hides a failed write. A server may answer and hang up before it has
// read the call, and net/http would then report the write and not the answer.
// If there is no answer, the read fails too.
type patientConn struct{ net.Conn }

func (c patientConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return len(data), nil
	}
	return n, err
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return patientConn{conn}, nil
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.pooled.CloseIdleConnections()
	c.pulse.Stop()
}

// Send makes the call. Its timeout counts only time in which this process was running.
func (c *Client) Send(ctx context.Context, out *Call) Answer {
	c.awaitTurn(ctx, out.URL)
	to := c.server(out.URL)
	limited, cancel := context.WithCancel(to.in(ctx))
	defer cancel()
	pauses, stalls := c.pulse.Read().Pauses, budget.Stalls()
	defer c.pulse.After(c.timeout, cancel)()

	got := c.exchange(limited, out)
	if got.Status != 0 && out.URL.Host == c.gateway {
		c.pacer.note(&got)
	}
	got.TimedOut = got.Err != nil && limited.Err() != nil && ctx.Err() == nil
	switch {
	case got.Ours != nil:
	// The timeout leaves out a pause, but not the time for which our provider has kept the gateway waiting.
	case got.GaveUp() && budget.Stalls() > stalls:
		got.Ours = fmt.Errorf("%w: a large body had to wait for others", ErrStalled)
	case got.TimedOut && got.Status == 0:
		got.Err = fmt.Errorf("no answer within %s: timed out", c.timeout)
	case got.TimedOut:
		got.Err = fmt.Errorf("the answer did not end within %s: timed out", c.timeout)
	case len(got.Body) > maxAnswerBytes:
		got.Ours = errors.New("the answer is larger than the limit of 16 MiB")
		got.Body = bytes.Clone(got.Body[:1<<10]) // it is only quoted, and reading it would take ten times its size
	case out.HangUpAt != "" && got.Status/100 == 2 && got.Err == nil && !got.HungUp:
		got.Ours = errors.New("the provider's last word never came, so the step did not hang up")
	case got.Err != nil && ctx.Err() != nil, errors.Is(got.Err, syscall.EMFILE), errors.Is(got.Err, syscall.EADDRNOTAVAIL):
		got.Ours = got.Err
	case got.GaveUp() && c.pulse.Read().Pauses > pauses:
		got.Ours = fmt.Errorf("%w: this process was paused", ErrStalled)
	default:
		got.Ours = to.diagnose(ctx, &got)
		got.Closed = got.Status == 0 && got.GaveUp()
	}
	return got
}

func (c *Client) exchange(ctx context.Context, out *Call) Answer {
	transport := c.pooled
	if out.Verbatim {
		transport = c.single
	}
	request := out.request(ctx)
	if u := *out.URL; transport.Proxy != nil && u.Scheme == "http" && u.Opaque != "" {
		u.Opaque = "//" + u.Host + u.Opaque // a proxy needs the host on the request line
		request.URL = &u
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{Err: fmt.Errorf("no answer: %w", err)}
	}
	defer response.Body.Close()
	got := Answer{Status: response.StatusCode, Header: response.Header}
	if err = got.read(ctx, response, request.Header, out.HangUpAt); err != nil {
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
