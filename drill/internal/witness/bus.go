package witness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

// A Watcher hears the events of a bus or of logs.
type Watcher interface {
	// Watch calls heard, once per id, for each event that q selects and that is
	// stored from now until stop. It calls blind if it may have missed one, or
	// has read a broken hash chain. Neither callback blocks.
	Watch(ctx context.Context, q envelope.Query, heard func(envelope.Event), blind func(error)) (stop func(), err error)
	// Sync returns nil once every event stored before the call has been delivered.
	Sync(ctx context.Context) error
	// HeardFrom reports whether a source has published anything during this run.
	HeardFrom(source string) bool
}

// Bus is the witness of how other services react.
type Bus struct {
	Watcher   Watcher  // may be nil
	ByAgentID []string // the sources whose events are joined by agent id, not run id
	HasAgent  bool     // the operator gives every step an agent id
	Settle    time.Duration
}

// clockSlack is how far a producer's clock may lag ours. Some also round down to whole seconds.
const clockSlack = 2 * time.Second

// Needs implements [Witness].
func (b *Bus) Needs(step *scenario.Step) string {
	for _, reaction := range step.Expect.Events {
		if b.Watcher == nil {
			return "somewhere to hear events: pass --bus URL or --watch-events PATH"
		}
		if slices.Contains(b.ByAgentID, reaction.Source) && !b.HasAgent && step.Headers["agent_id"] == nil {
			return fmt.Sprintf("headers.agent_id, since --correlate joins %s by agent id", reaction.Source)
		}
	}
	return ""
}

type busWatch struct {
	*Bus
	step      *action.Step
	slot      *limiter.Slot
	listeners []*listener
	awaited   bool
}

// Open starts a listener for each expected reaction, once the reactions to earlier steps have had their time.
func (b *Bus) Open(ctx context.Context, s *action.Step, slot *limiter.Slot) Watch {
	if len(s.Expect.Events) == 0 {
		return nil
	}
	if quiet := b.quietAt(s); time.Now().Before(quiet) {
		slot.Release()
		wait.For(ctx, time.Until(quiet))
	}
	w, credited := &busWatch{Bus: b, step: s, slot: slot}, creditedBefore(s)
	for i := range s.Expect.Events {
		want := &s.Expect.Events[i]
		l := &listener{want: want, query: b.query(s, want), values: maps.Clone(s.Values), ignored: credited}
		l.start(ctx, b.Watcher, s.AgentID)
		w.listeners = append(w.listeners, l)
	}
	return w
}

// quietAt is when an event can no longer be a slow reaction to an earlier step under the same id.
// A service that joins by agent id is run by hand within the window, so there a control has only the settling time.
func (b *Bus) quietAt(s *action.Step) (quiet time.Time) {
	for _, want := range s.Expect.Events {
		byAgent := slices.Contains(b.ByAgentID, want.Source)
		for earlier := s.Earlier; earlier != nil; earlier = earlier.Earlier {
			window := want.Within
			if earlier.Control && byAgent {
				window = min(window, betweenSteps(b.Settle))
			}
			same := byAgent && earlier.AgentID == s.AgentID || !byAgent && earlier.RunID == s.RunID
			if n := len(earlier.Calls); same && n > 0 && earlier.Calls[n-1].At.Add(window).After(quiet) {
				quiet = earlier.Calls[n-1].At.Add(window)
			}
		}
	}
	return quiet
}

// creditedBefore returns the ids of the events that earlier steps counted.
func creditedBefore(s *action.Step) map[string]bool {
	credited := map[string]bool{}
	for earlier := s.Earlier; earlier != nil; earlier = earlier.Earlier {
		for _, id := range earlier.Credited {
			credited[id] = true
		}
	}
	return credited
}

func (b *Bus) query(s *action.Step, want *assert.Event) envelope.Query {
	q := envelope.Query{Source: want.Source, Type: want.Type}
	if slices.Contains(b.ByAgentID, want.Source) {
		q.AgentID = s.AgentID
		return q
	}
	q.RunID = s.RunID
	if pinned := s.Headers["run_id"]; pinned != nil && !pinned.Fresh() {
		q.NotBefore = time.Now().Add(-clockSlack)
	}
	return q
}

// Finish implements [Witness].
func (*Bus) Finish(context.Context) {}

func (*busWatch) Name() string { return "bus" }

func (*busWatch) Before(context.Context, *action.Call) error { return nil }

func (*busWatch) Review(context.Context) {}

// Await waits for all the reactions at once, each in its own window. A wrong answer is not followed up.
func (w *busWatch) Await(ctx context.Context, missed bool) {
	if w.awaited = !missed; w.awaited {
		w.slot.Release()
	}
	limiter.Each(len(w.listeners), len(w.listeners), func(i int) {
		if w.awaited {
			w.listeners[i].await(ctx, w.Watcher)
		}
		w.listeners[i].close()
	})
	for _, l := range w.listeners {
		w.step.Credited = append(w.step.Credited, l.counted...)
	}
}

func (w *busWatch) Report(e *observe.Evidence) {
	for _, l := range w.listeners {
		if w.awaited {
			e.Events = append(e.Events, w.heard(l))
		} else {
			notAwaited := verdict.If(false, "its events were not awaited, since its answer was wrong")
			e.Events = append(e.Events, observe.Events{Complete: notAwaited, Skipped: true})
		}
	}
}

func (w *busWatch) heard(l *listener) observe.Events {
	want, s := l.want, w.step
	got := observe.Events{Event: verdict.Event{Source: want.Source, Type: want.Type, JoinedBy: "run_id", Count: len(l.counted)}}
	if l.query.AgentID != "" {
		got.JoinedBy = "agent_id"
	}
	if got.Count > 0 {
		got.AfterMS = float64(l.first.Sub(s.Began).Microseconds()) / 1000
	}
	if l.other != nil {
		got.Near = "one came with data " + s.Redactor.Excerpt(string(l.other.Data), observe.MaxValue)
	} else if got.Count == 0 && l.otherRun {
		got.Near = fmt.Sprintf("one came for this agent under another run id; if %s joins by agent, pass --correlate %[1]s=agent_id", want.Source)
	}
	without := func(fault error, opening string) verdict.Condition {
		return verdict.If(fault == nil, opening+s.Redactor.Excerpt(fmt.Sprint(fault), observe.MaxExcerpt))
	}
	got.Trusted = verdict.If(got.Count == 0 || l.query.AgentID == "" || s.OwnAgent || namesThisRun(want), fmt.Sprintf(
		"%s is joined by an agent id that other drills may have too, so its event may be another's; put ${{ token }} into that id", want.Source))
	// FAIL-CLOSED bus-chain-break
	got.Trusted = got.Trusted.And(without(l.tampered, ""))
	// END-FAIL-CLOSED
	got.Complete = verdict.If(l.readToEnd || l.lost != nil, "the window was not read to its end")
	// FAIL-CLOSED bus-lost-events
	got.Complete = got.Complete.And(without(l.lost, "events may have been missed: "))
	// END-FAIL-CLOSED
	// FAIL-CLOSED bus-slow-clock
	got.Complete = got.Complete.And(verdict.If(l.stale == 0, fmt.Sprintf(
		"%d such events came during the step but are dated before it; check that service's clock, or pin no run id", l.stale)))
	// END-FAIL-CLOSED
	got.InPath = verdict.If(got.Count > 0 || w.Watcher.HeardFrom(want.Source),
		want.Source+" published nothing at all during this run, so its silence proves nothing")
	return got
}

// namesThisRun reports whether the event's data must hold a value that only this execution has.
func namesThisRun(want *assert.Event) bool {
	return slices.ContainsFunc(want.Data, func(c match.Check) bool {
		return slices.ContainsFunc(c.Matcher.Wording(), func(r match.Rule) bool { return r.Texts[0].Fresh() })
	})
}
