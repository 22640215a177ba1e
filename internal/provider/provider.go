// Package provider is a fake model provider that answers from a script and
// searches each call as it arrives.
//
// Gateways forward no custom headers, so a drill ties a call to its script by
// a marker in the prompt. It gives [Provider.Script] the marker first and asks
// [Provider.Record] afterwards, directly or over the bus ([Serve], [Remote]).
package provider

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/internal/pulse"
)

// maxHang frees a connection whose caller never gives up.
const maxHang = 5 * time.Minute

// A Provider speaks the APIs of its table of routes. It is safe for concurrent use.
type Provider struct {
	memory   *memory
	pulse    *pulse.Pulse
	checking sync.Mutex
	pauses   int // those that the memory knows of
	closed   chan struct{}
	closing  sync.Once
}

// New returns a provider that knows no marker yet. Close it when done.
func New() *Provider {
	return &Provider{memory: newMemory(defaultLimits), pulse: pulse.Start(), closed: make(chan struct{})}
}

// Close drops the calls that hang or are delayed, now and later.
func (p *Provider) Close() {
	p.closing.Do(func() { close(p.closed) })
	p.pulse.Stop()
}

// checkPulse notes a pause, in which the gateway may have given up on a call or never have sent it.
// After a mere hiccup calls may be waiting unread: it returns how long they still need.
func (p *Provider) checkPulse() time.Duration {
	p.checking.Lock()
	defer p.checking.Unlock()
	now := p.pulse.Read()
	if now.Pauses > p.pauses {
		p.pauses = now.Pauses
		p.memory.miss(errors.New("the provider was paused for over a second"))
	}
	return pulse.Hiccup - time.Since(now.LastHiccup)
}

// ServeHTTP searches and records the call, then plays the script of its last marker.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to := routeOf(r.URL.Path)
	generates := to.dialect != nil && r.Method == http.MethodPost
	arrived, s, err := p.receive(r, generates)
	switch {
	case err != nil:
		http.Error(w, "mockryx provider: "+err.Error(), http.StatusBadRequest)
	case r.URL.Path == "/healthz":
		_, _ = w.Write([]byte("ok"))
	case generates:
		p.play(w, r, to.dialect, s, arrived.body)
	case to.side != nil:
		writeWhole(w, encode(to.side(gjson.Parse(arrived.body))), script{})
	default:
		// After a 404 or a 5xx a gateway would stop using this provider, and send the drills to another.
		writeWhole(w, encode(chat{}.failure(http.StatusBadRequest, "The Mockryx provider does not speak this route.")), script{Status: http.StatusBadRequest})
	}
}

func (p *Provider) receive(r *http.Request, generates bool) (request, script, error) {
	defer p.memory.begin()()
	arrived, err := readRequest(r)
	if err != nil {
		p.memory.miss(err)
	}
	c := call{Path: clip(r.URL.Path), Model: clip(gjson.Get(arrived.body, "model").String()), Side: !generates}
	return arrived, p.memory.receive(arrived, c), err
}

func (p *Provider) play(w http.ResponseWriter, r *http.Request, api dialect, s script, request string) {
	if s.DelayMS > 0 {
		p.wait(r, time.Duration(s.DelayMS)*time.Millisecond)
	}
	switch {
	case s.Fault == faultHang:
		p.wait(r, maxHang)
		panic(http.ErrAbortHandler)
	case s.Fault == faultReset:
		reset(w)
	case s.Status >= http.StatusBadRequest:
		writeError(w, api, s.Status)
	case gjson.Get(request, "stream").Type == gjson.True:
		writeStream(w, api.stream(s, gjson.Get(request, "stream_options.include_usage").Bool()), s)
	default:
		writeWhole(w, encode(api.whole(s)), s)
	}
}

// wait returns after d. If the caller leaves or the provider closes first, it aborts the call.
func (p *Provider) wait(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
		return
	case <-r.Context().Done():
	case <-p.closed:
	}
	panic(http.ErrAbortHandler)
}

func reset(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // HTTP/2 resets the stream instead
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // makes Close send RST, not FIN
	}
	_ = conn.Close()
}
