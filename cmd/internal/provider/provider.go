// Package provider is a fake model provider that answers from a script and
// searches each call as it arrives. It stands in for a tool server, a scanner
// and a telemetry collector too.
//
// A run speaks [protocol] to it, directly or over the bus ([Serve], [Remote]).
package provider

import (
	"bytes"
	"compress/gzip"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/pulse"
)

// maxHang frees a connection whose caller never gives up.
const maxHang = 5 * time.Minute

// linger is the time that a caller has to hang up before a stream is closed.
const linger = 500 * time.Millisecond

// A Provider serves the answers of package model. It is safe for concurrent use.
type Provider struct {
	memory   *memory
	pulse    *pulse.Pulse
	readTime time.Duration // that a body may take to arrive
	checking sync.Mutex
	pauses   int // those that the memory knows of
	closed   chan struct{}
	closing  sync.Once
}

// New returns a provider that knows no marker yet. Close it when done.
func New() *Provider {
	return &Provider{memory: newMemory(defaultLimits), pulse: pulse.Start(), closed: make(chan struct{}), readTime: 30 * time.Second}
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
	arrived, next, err := p.receive(w, r)
	if err != nil {
		send(w, arrived.call().Refuse("could not read it: "+err.Error()+"."))
		return
	}
	// The gateway has kept the first copy of a doubled key, so it does not offer that form.
	if strings.Contains(arrived.body, protocol.Decoy) && arrived.markers() == nil {
		send(w, arrived.call().Refuse("has only the first copy of a doubled key."))
		return
	}
	if p.disrupt(w, r, next.turn) {
		return
	}
	answer := arrived.call().Answer(next.turn, next.tools)
	if next.turn.Gzip && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		answer = gzipped(answer)
	}
	send(w, answer)
}

// gzipped packs an answer part by part, so that a stream still comes in its pieces.
func gzipped(r model.Response) model.Response {
	var packed bytes.Buffer // which takes every write
	w := gzip.NewWriter(&packed)
	for i, part := range r.Parts {
		_, _ = w.Write(part)
		if _ = w.Flush(); i == len(r.Parts)-1 && !r.Cut {
			_ = w.Close()
		}
		r.Parts[i] = bytes.Clone(packed.Bytes())
		packed.Reset()
	}
	r.Header.Del("Content-Length")
	r.Header.Set("Content-Encoding", "gzip")
	return r
}

func (p *Provider) receive(w http.ResponseWriter, r *http.Request) (request, cue, error) {
	defer p.memory.begin()()
	arrived, err := p.readRequest(w, r)
	defer arrived.release()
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
	for i, part := range r.Parts {
		_, _ = w.Write(part)
		_ = http.NewResponseController(w).Flush()
		if i+1 == r.PauseAfter {
			time.Sleep(linger)
		}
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
