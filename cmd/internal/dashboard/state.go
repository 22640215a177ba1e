package dashboard

import (
	"log/slog"
	"sync"
	"time"

	"mockryx/envelope"
)

// state is what has been read from the bus. It is a bus.Reader.
type state struct {
	log *slog.Logger

	mu         sync.Mutex // reading sums up what has changed, so it too needs the whole lock
	history    *history
	replayed   bool   // until then, an old verdict could pass for the current one
	lost       string // why the bus is not being read, or empty
	unread     int    // stored reports
	readErrors readErrors
	changed    chan struct{}
	read       chan struct{} // closed once replayed is set
}

func (s *state) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *state) Event(e envelope.Event, stored time.Time) {
	var err error
	s.update(func() { err = s.history.addEvent(e, stored) })
	if err != nil {
		s.Unreadable(err, stored)
	}
}

func (s *state) Unreadable(err error, stored time.Time) {
	s.update(func() {
		// A restart hears the last event of its checkpoint again.
		if h := s.history; !stored.Equal(h.badEvents.At) {
			h.heard = stored
			s.count(&h.badEvents, err, stored)
		}
	})
}

func (s *state) unreadableReport(err error, stored time.Time) {
	s.update(func() { s.count(&s.history.badReports, err, stored) })
}

// count adds a failure, and logs the first. The caller holds the lock.
func (s *state) count(f *failures, err error, stored time.Time) {
	why := clip(err.Error(), maxText)
	if s.history.Unreadable().Count == 0 {
		s.log.Warn("the dashboard passed over an event; it counts further ones on its page", "error", why)
	}
	*f = failures{f.Count + 1, why, stored}
}

func (s *state) CaughtUp() {
	s.update(func() {
		if s.lost != "" {
			s.log.Info("the dashboard is reading the bus again")
		}
		if !s.replayed {
			close(s.read)
		}
		s.replayed, s.lost = true, ""
	})
}

func (s *state) Lost(err error) {
	s.update(func() {
		if s.lost == "" {
			s.log.Warn("the dashboard cannot read the bus", "error", err)
		}
		s.lost = clip(err.Error(), maxText)
	})
}

// busState is one word for scripts and styles. The caller holds the lock.
func (s *state) busState() string {
	switch {
	case s.lost != "":
		return "lost"
	case !s.replayed:
		return "replaying"
	case s.history.agentsGone():
		return "no_agent"
	default:
		return "live"
	}
}
