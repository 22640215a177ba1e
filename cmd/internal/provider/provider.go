// Package provider is a fake model provider that answers from a script and
// searches each call as it arrives. It stands in for a tool server, a scanner
// and a telemetry collector too.
//
// Gateways forward no custom headers, so a drill ties a call to its script by
// a marker in the prompt. It gives [Provider.Script] the marker first and asks
// [Provider.Record] afterwards, directly or over the bus ([Serve], [Remote]).
package provider

import (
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
		p.memory.notePause()
	}
	return pulse.Hiccup - time.Since(now.LastHiccup)
}

// ServeHTTP hands a call to the stand-in that its path names.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch signal := signalOf(r.URL.Path); {
	case signal != "":
		p.serveCollector(w, r, signal)
	case isScanner(r.URL.Path):
		p.serveScanner(w, r)
	default:
		p.serveUpstream(w, r)
	}
}

// serveUpstream searches and records a call, then plays the script of its last marker.
func (p *Provider) serveUpstream(w http.ResponseWriter, r *http.Request) {
	to := routeOf(r.Method, r.URL.Path)
	arrived, next, err := p.receive(r, to)
	w = p.memory.transcribing(w, next.owners)
	switch {
	case err != nil:
		to.refuse(w, "The Mockryx provider could not read the call: "+err.Error()+".")
	case to.generates(r.Method):
		p.generate(w, arrived, to, next.turn)
	case to.mcp:
		p.serveMCP(w, arrived, next)
	case to.side != nil:
		writeJSON(w, http.StatusOK, to.side(gjson.Parse(arrived.body)))
	case r.URL.Path == healthPath:
		_, _ = w.Write([]byte("ok"))
	default:
		p.noteStrayExport(r)
		to.refuse(w, "The Mockryx provider does not speak this route.")
	}
}

func (p *Provider) receive(r *http.Request, to route) (request, cue, error) {
	defer p.memory.begin()()
	arrived, err := readRequest(r)
	c, why := to.describe(arrived)
	if err != nil {
		p.memory.miss(err)
		c.Failed, why = true, aside
	}
	return arrived, p.memory.receive(arrived, c, why), err
}

func (p *Provider) generate(w http.ResponseWriter, r request, to route, t turn) {
	a := t.answer(r.wishes())
	if !to.streams(r) {
		p.playWhole(w, r, to.dialect, t, a)
	} else if !p.disrupt(w, r, to.dialect, t) {
		writeStream(w, to.dialect.stream(a), t)
	}
}

func (p *Provider) playWhole(w http.ResponseWriter, r request, api speaker, t turn, a answer) {
	if p.disrupt(w, r, api, t) {
		return
	}
	if t.Fault == faultCut {
		writeCut(w, t.status(), api.whole(a), a.text)
		return
	}
	writeJSON(w, t.status(), api.whole(a))
}

// disrupt plays what comes before an answer or in its place, and reports whether that ended the call.
func (p *Provider) disrupt(w http.ResponseWriter, r request, api speaker, t turn) bool {
	if t.DelayMS > 0 {
		p.wait(r.Request, time.Duration(t.DelayMS)*time.Millisecond)
	}
	switch {
	case t.Fault == faultHang:
		p.wait(r.Request, maxHang)
		panic(http.ErrAbortHandler)
	case t.Fault == faultReset:
		reset(w)
	case t.Status >= http.StatusBadRequest:
		writeError(w, api, t.Status, t.Text)
	default:
		return false
	}
	return true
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
