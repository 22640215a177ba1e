package provider

import (
	"fmt"
	"sync"
	"time"
)

const (
	pulseInterval = 50 * time.Millisecond
	// After a hiccup, calls may be waiting unread. They get as long again to be recorded.
	hiccup = 150 * time.Millisecond
	// In an outage the gateway may have given up on a call, or never have sent it.
	outage = time.Second
)

// A pulse notices that this process was stopped or starved for a while.
type pulse struct {
	missed func(error)

	mu             sync.Mutex
	last, caughtUp time.Time
}

func (p *pulse) keep(closed <-chan struct{}) {
	p.beat()
	select {
	case <-closed:
	default:
		time.AfterFunc(pulseInterval, func() { p.keep(closed) })
	}
}

// beat reports any outage since the last beat, and returns how long waiting calls still need.
func (p *pulse) beat() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(p.last); gap > outage {
		p.missed(fmt.Errorf("the provider was paused for %s", gap.Round(100*time.Millisecond)))
	} else if gap > hiccup {
		p.caughtUp = now.Add(hiccup)
	}
	p.last = now
	return p.caughtUp.Sub(now)
}
