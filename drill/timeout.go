package drill

import (
	"sync"
	"time"
)

const (
	longestTick = 250 * time.Millisecond
	// A tick that comes this late shows that the process was not running.
	leastPause = time.Second
)

// A callTimer counts in ticks, so that time in which this process was stopped
// or starved is not charged to the gateway.
type callTimer struct {
	tick   time.Duration
	expire func()

	mu              sync.Mutex
	timer           *time.Timer
	left            time.Duration
	due             time.Time
	paused, stopped bool
}

func startCallTimer(limit time.Duration, expire func()) *callTimer {
	t := &callTimer{tick: min(limit/10+1, longestTick), left: limit, expire: expire}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due, t.timer = time.Now().Add(t.tick), time.AfterFunc(t.tick, t.advance)
	return t
}

func (t *callTimer) advance() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused = t.paused || time.Since(t.due) > leastPause
	if t.left -= t.tick; t.left <= 0 {
		t.expire()
	} else if !t.stopped {
		next := min(t.tick, t.left)
		t.due = time.Now().Add(next)
		t.timer.Reset(next)
	}
}

// stop reports whether the process was paused since the start.
func (t *callTimer) stop() (paused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.timer.Stop()
	return t.paused || time.Since(t.due) > leastPause
}
