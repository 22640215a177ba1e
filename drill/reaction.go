package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/drill/scenario"
	"mockryx/envelope"
)

// clockSlack is how far a producer's clock may lag ours. Some also round down to whole seconds.
const clockSlack = 2 * time.Second

// A listener collects the events for one expected reaction.
type listener struct {
	want    *scenario.Reaction
	query   envelope.Query
	values  template.Values
	ignored map[string]bool // counted by an earlier step; not written while the listener runs
	changed chan struct{}
	stop    func()

	mu       sync.Mutex // guards the rest
	closed   bool
	counted  []string // ids
	first    time.Time
	stale    int
	other    *envelope.Event // the last one whose data did not fit
	lost     error
	tampered error
}

// listen starts a listener for each expected reaction, before anything is sent.
func (s *stepRun) listen(ctx context.Context) []*listener {
	var listeners []*listener
	for i := range s.step.Expect.Events {
		want := &s.step.Expect.Events[i]
		l := &listener{want: want, query: s.queryFor(want), values: maps.Clone(s.values), ignored: s.credited, changed: make(chan struct{}, 1)}
		// Stale events are let through, so that the report can say they were there.
		everything := l.query
		everything.NotBefore = time.Time{}
		var err error
		if l.stop, err = s.Watcher.Watch(ctx, everything, l.hear, l.goBlind); err != nil {
			l.stop = nil
			l.goBlind(err)
		}
		listeners = append(listeners, l)
	}
	return listeners
}

func (s *stepRun) queryFor(want *scenario.Reaction) envelope.Query {
	q := envelope.Query{Source: want.Source, Type: want.Type}
	if slices.Contains(s.ByAgentID, want.Source) {
		q.AgentID = s.agentID
		if s.AgentID != "" || !s.step.Headers["agent_id"].Fresh() {
			s.warnings = append(s.warnings, fmt.Sprintf(
				"step %q joins %s by an agent id that is not unique to the drill, so an event shows only that the service ran",
				s.step.Name, want.Source))
		}
		return q
	}
	q.RunID = s.runID
	if pinned := s.step.Headers["run_id"]; pinned != nil && !pinned.Fresh() {
		q.NotBefore = s.began.Add(-clockSlack)
	}
	return q
}

func (l *listener) hear(e envelope.Event) {
	l.update(func() {
		switch {
		case l.ignored[e.ID]:
		case !l.query.Matches(e):
			l.stale++
		case !match.AllHold(l.want.Data, e.Data, l.values):
			l.other = &e
		default:
			if l.counted = append(l.counted, e.ID); l.first.IsZero() {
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
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// decided reports whether no later event could change the outcome.
func (l *listener) decided() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, want := len(l.counted), l.want.Count
	return l.stop == nil || l.tampered != nil || float64(n) > want.Ceiling() || !want.Capped() && want.Holds(match.Count(n), nil)
}

// await returns when the outcome is decided, or the window has passed and been read to its end.
func (l *listener) await(ctx context.Context, w Watcher) {
	defer l.close()
	window := time.NewTimer(l.want.Within)
	defer window.Stop()
	for !l.decided() {
		select {
		case <-l.changed:
		case <-ctx.Done():
			l.goBlind(ctx.Err())
			return
		case <-window.C:
			// FAIL-CLOSED reaction-read-to-end
			if err := w.Sync(ctx); err != nil {
				l.goBlind(err)
			}
			// END-FAIL-CLOSED
			return
		}
	}
}

// close freezes the listener: its fields may be read without the lock afterwards.
func (l *listener) close() {
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.mu.Unlock()
	if !wasClosed && l.stop != nil {
		l.stop()
	}
}

func stopAll(listeners []*listener) {
	for _, l := range listeners {
		l.close()
	}
}

// awaitReactions waits for all of a step's reactions at once, each in its own window.
func (s *stepRun) awaitReactions(ctx context.Context, listeners []*listener) {
	var waiting sync.WaitGroup
	for _, l := range listeners[1:] {
		waiting.Go(func() { l.await(ctx, s.Watcher) })
	}
	listeners[0].await(ctx, s.Watcher)
	waiting.Wait()

	if s.credited == nil {
		s.credited = map[string]bool{}
	}
	for _, l := range listeners {
		s.interrupted = s.interrupted || ctx.Err() != nil && l.lost != nil
		s.reactions = append(s.reactions, s.sumUp(l))
		for _, id := range l.counted {
			s.credited[id] = true
		}
	}
}

func (s *stepRun) sumUp(l *listener) reactionEvidence {
	e := reactionEvidence{want: l.want, joinedBy: "run_id", count: len(l.counted)}
	if l.query.AgentID != "" {
		e.joinedBy = "agent_id"
	}
	if e.count > 0 {
		e.first = l.first.Sub(s.began)
	}
	if l.lost != nil {
		e.lost = s.redactor.Excerpt(l.lost.Error(), maxExcerpt)
	}
	if l.tampered != nil {
		e.tampered = s.redactor.Excerpt(l.tampered.Error(), maxExcerpt)
	}

	e.check = count(l.want.Source+"/"+l.want.Type+" events:", l.want.Count, e.count)
	if len(l.want.Data) > 0 {
		e.check.want += " with " + s.describe(match.Describe(l.want.Data, l.values))
	}
	e.check.want += fmt.Sprintf(" within %s, by %s", l.want.Within, e.joinedBy)
	if e.check.held {
		return e
	}
	if l.other != nil {
		e.check.got += " (one came with data " + s.redactor.Excerpt(string(l.other.Data), maxValue) + ")"
	}
	if l.stale > 0 {
		e.check.got += fmt.Sprintf(" (%d more dated before the step)", l.stale)
	}
	return e
}
