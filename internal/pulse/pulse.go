// Package pulse notices that this process was stopped or starved, so that the time is not charged to others.
package pulse

import (
	"sync"
	"time"
)

const (
	interval = 50 * time.Millisecond
	// Hiccup is the longest gap between beats that counts as running.
	Hiccup = 150 * time.Millisecond
	// pause is a gap in which a peer may have given up on us.
	pause = time.Second
)

// A Reading is what a [Pulse] has seen so far.
type Reading struct {
	Running    time.Duration // how long the process has run
	Pauses     int           // how often it stood still for over a second
	LastHiccup time.Time
}

// A Pulse beats until it is stopped. It is safe for concurrent use.
type Pulse struct {
	mu      sync.Mutex
	last    time.Time
	reading Reading
	stopped bool
}

// Start returns a beating pulse.
func Start() *Pulse {
	p := &Pulse{last: time.Now()}
	p.beat()
	return p
}

func (p *Pulse) beat() {
	p.Read()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped {
		time.AfterFunc(interval, p.beat)
	}
}

// Stop ends the beats.
func (p *Pulse) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
}

// Read is a beat too, so that whoever wakes first after a pause knows of it.
func (p *Pulse) Read() Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	gap := now.Sub(p.last)
	if gap > Hiccup {
		p.reading.LastHiccup = now
	}
	if gap > pause {
		p.reading.Pauses++
	}
	p.last, p.reading.Running = now, p.reading.Running+min(gap, Hiccup)
	return p.reading
}

// After calls f once the process has run for d. f may still be called while stop returns.
func (p *Pulse) After(d time.Duration, f func()) (stop func()) {
	due := p.Read().Running + d
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(d, func() {
		mu.Lock()
		defer mu.Unlock()
		if left := due - p.Read().Running; left <= 0 {
			f()
		} else if timer != nil {
			timer.Reset(left)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
