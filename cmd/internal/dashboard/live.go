package dashboard

import (
	"fmt"
	"net/http"
	"time"

	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

const (
	// heartbeat lets a page tell a quiet bus from a dead connection. dashboard.js waits for three.
	heartbeat = 5 * time.Second
	// coalesce turns the events that close a run into a few reloads.
	coalesce = 250 * time.Millisecond
)

// serveLive sends "changed" at once and after every change, and the page then fetches itself again.
func (d *Dashboard) serveLive(w http.ResponseWriter, r *http.Request) {
	watcher := limiter.Slot{Of: d.watchers}
	defer watcher.Release()
	if !watcher.Try() {
		send(w, failure(http.StatusServiceUnavailable, fmt.Sprintf("%d pages are live already", d.watchers.Size())))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	control := http.NewResponseController(w)
	var told chan struct{}
	for d.auth.admits(r) { // the reader may sign out in another tab
		d.state.mu.Lock()
		changed := d.state.changed
		d.state.mu.Unlock()
		message := "alive"
		if changed != told {
			message, told = "changed", changed
		}
		_ = control.SetWriteDeadline(time.Now().Add(3 * heartbeat)) // without it, a stuck reader only holds its slot longer
		if _, err := fmt.Fprintf(w, "data: %s\n\n", message); err != nil || control.Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(heartbeat):
		case <-changed:
			wait.For(r.Context(), coalesce)
		}
	}
}
