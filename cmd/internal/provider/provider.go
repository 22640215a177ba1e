// Package provider is a fake model provider that answers from a script and
// searches each call as it arrives. It stands in for a tool server, a scanner
// and a telemetry collector too.
//
// A run speaks [protocol] to it, directly or over the bus ([Serve], [Remote]).
package provider

import (
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/pulse"
)

// maxHang frees a connection whose caller never gives up.
const maxHang = 5 * time.Minute

// A Provider serves the answers of package model. It is safe for concurrent use.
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
	arrived, next, err := p.receive(r)
	if err != nil {
		send(w, arrived.call().Refuse("could not read it: "+err.Error()+"."))
		return
	}
	if !p.disrupt(w, r, next.turn) {
		send(w, arrived.call().Answer(next.turn, next.tools))
	}
}

func (p *Provider) receive(r *http.Request) (request, cue, error) {
	defer p.memory.begin()()
	arrived, err := readRequest(r)
	why, name := arrived.call().Describe()
	c := protocol.Call{Path: clip(r.URL.Path), Model: clip(name), Side: why != model.Generate}
	if err != nil {
		p.memory.miss(err)
		why = model.Unknown
	} else if why == model.Unknown {
		p.noteStrayExport(r)
	}
	c.Failed = why == model.Unknown
	return arrived, p.memory.receive(arrived, why, c), err
}

// disrupt plays a turn's delay, and a fault that leaves no answer. It reports whether that ended the call.
func (p *Provider) disrupt(w http.ResponseWriter, r *http.Request, t model.Turn) bool {
	if t.DelayMS > 0 {
		p.wait(r, time.Duration(t.DelayMS)*time.Millisecond)
	}
	switch t.Fault {
	case model.Hang:
		p.wait(r, maxHang)
		panic(http.ErrAbortHandler)
	case model.Reset:
		reset(w)
		return true
	}
	return false
}

// send ignores errors: a caller that has left needs no answer.
func send(w http.ResponseWriter, r model.Response) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	for _, part := range r.Parts {
		_, _ = w.Write(part)
		_ = http.NewResponseController(w).Flush()
	}
	if r.Cut {
		panic(http.ErrAbortHandler)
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
