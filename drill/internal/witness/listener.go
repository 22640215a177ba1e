package witness

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/envelope"
	"mockryx/internal/wait"
)

// A listener collects the events for one expected reaction.
type listener struct {
	want    *assert.Event
	query   envelope.Query
	values  template.Values
	ignored map[string]bool // counted by an earlier step; not written while the listener runs
	// waiting ends once no later event could change the outcome.
	waiting context.Context
	decide  context.CancelFunc
	stops   []func()

	mu        sync.Mutex // guards the rest
	closed    bool
	readToEnd bool
	counted   []string // ids
	first     time.Time
	stale     int
	other     *envelope.Event // the last one whose data did not fit
	otherRun  bool            // one came for the step's agent, but not under its run id
	lost      error
	tampered  error
}

func (l *listener) start(ctx context.Context, w Watcher, agentID string) {
	l.waiting, l.decide = context.WithCancel(ctx)
	// Stale events are let through, since they may be fresh ones from a slow clock.
	everything := l.query
	everything.NotBefore = time.Time{}
	stop, err := w.Watch(ctx, everything, l.hear, l.goBlind)
	if err != nil {
		l.goBlind(err)
		l.decide()
		return
	}
	if l.stops = []func(){stop}; agentID == "" || l.query.AgentID != "" {
		return
	}
	// This decides nothing. It only lets a miss point to a service that keeps run ids of its own.
	ofAgent := envelope.Query{Source: l.query.Source, Type: l.query.Type, AgentID: agentID}
	hear := func(e envelope.Event) { l.update(func() { l.otherRun = l.otherRun || e.RunID != l.query.RunID }) }
	if stop, err := w.Watch(ctx, ofAgent, hear, func(error) {}); err == nil {
		l.stops = append(l.stops, stop)
	}
}

func (l *listener) hear(e envelope.Event) {
	l.update(func() {
		switch {
		case l.ignored[e.ID]:
		case !match.AllHold(l.want.Data, e.Data, l.values):
			l.other = &e
		case !l.query.Matches(e):
			l.stale++
		default:
			l.counted = append(l.counted, e.ID)
			if l.first.IsZero() {
				l.first = time.Now()
			}
		}
	})
}

func (l *listener) goBlind(err error) {
	l.update(func() {
		if errors.Is(err, envelope.ErrChainBreak) {
			l.tampered = cmp.Or(l.tampered, err)
		} else {
			l.lost = cmp.Or(l.lost, err)
		}
	})
}

func (l *listener) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	change()
	n, want := len(l.counted), l.want.Count
	if l.tampered != nil || float64(n) > want.Ceiling() || !want.Capped() && want.Holds(match.Count(n), nil) {
		l.decide()
	}
}

// await returns when the outcome is decided, or the window has passed and been read to its end.
func (l *listener) await(ctx context.Context, w Watcher) {
	if wait.For(l.waiting, l.want.Within) {
		// FAIL-CLOSED reaction-read-to-end
		if err := w.Sync(ctx); err != nil {
			l.goBlind(err)
		}
		// END-FAIL-CLOSED
		l.update(func() { l.readToEnd = true })
	} else if ctx.Err() != nil {
		l.goBlind(errors.New(verdict.Interrupted))
	}
}

// close freezes the listener: its fields may be read without the lock afterwards.
func (l *listener) close() {
	l.update(func() { l.closed = true })
	l.decide()
	for _, stop := range l.stops {
		stop()
	}
}
