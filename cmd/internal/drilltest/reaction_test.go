package drilltest

import (
	"context"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"mockryx/envelope"
)

// expects is a step that waits for an Idryx finding. Each window that is meant to pass by is short.
func expects(event string) string {
	return "ASK(x)!, expect: {status: 200, event: {source: idryx, type: finding, within: 50ms, " + event + "}}"
}

// expectsBoth is a step that waits for any finding, and for one with this data.
func expectsBoth(data string) string {
	return "ASK(x)!, expect: {events: [{source: idryx, type: finding, within: 50ms}, {source: idryx, type: finding, within: 50ms, data: " + data + "}]}"
}

// serving is a gateway that serves every call, after doing something.
func serving(before func(*http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		before(r)
		answering(200, cleanMessage)(w, r)
	}
}

func (s *stage) tamper(change func(log string) string) {
	text, err := os.ReadFile(s.logPath)
	if err == nil {
		err = os.WriteFile(s.logPath, []byte(change(string(text))), 0o600)
	}
	if err != nil {
		s.t.Error(err)
	}
}

func TestReactions(t *testing.T) {
	const pinned = ", headers: {run_id: pinned}"
	emitting := func(n int) func(*stage, envelope.Event) {
		return func(s *stage, e envelope.Event) {
			for range n {
				s.emit(e)
			}
		}
	}
	changed := func(change func(*envelope.Event)) func(*stage, envelope.Event) {
		return func(s *stage, e envelope.Event) { change(&e); s.emit(e) }
	}
	otherRun := changed(func(e *envelope.Event) { e.RunID = "another" })
	tests := []struct {
		name, step string
		service    func(*stage, envelope.Event) // acts before the gateway answers
		want       string
	}{
		{"before the answer", expects(""), emitting(1), "passed 0"},
		{"to an http step", strings.Replace(expects(""), "ASK(x)!", "http: {path: /}", 1), emitting(1), "passed 0"},
		{"none", expects(""), emitting(0), "no_reaction 1"},
		{"another run's", expects(""), otherRun, "no_reaction 1"},
		{"another source's", expects(""), changed(func(e *envelope.Event) { e.Source = "qryx" }), "no_reaction 1"},
		{"with the wanted data", expects("data: {level: high}"), emitting(1), "passed 0"},
		{"with other data", expects("data: {level: low}"), emitting(1), "no_reaction 1"},
		{"already in the log under a pinned run id", expects("") + pinned, emitting(0), "no_reaction 1"},
		{"replayed under a pinned run id", expects("") + pinned, changed(func(e *envelope.Event) { e.Time = e.Time.Add(-time.Hour) }), "inconclusive 2"},
		{"from a slow clock under a pinned run id, where silence is due", expects("count: 0") + pinned, changed(func(e *envelope.Event) { e.Time = e.Time.Add(-5 * time.Second) }), "inconclusive 2"},
		{"fresh under a pinned run id", expects("") + pinned, emitting(1), "passed 0"},
		{"from a slow clock under a fresh run id", expects(""), changed(func(e *envelope.Event) { e.Time = e.Time.Add(-time.Hour) }), "passed 0"},
		{"exactly two", expects("count: 2"), emitting(2), "passed 0"},
		{"one too few", expects("count: 2"), emitting(1), "no_reaction 1"},
		{"one too many", expects("count: 2"), emitting(3), "unwanted_reaction 1"},
		{"silence from a live source", expects("count: 0"), otherRun, "passed 0"},
		{"silence from a dead source", expects("count: 0"), emitting(0), "inconclusive 2"},
		{"silence broken", expects("count: 0"), emitting(1), "unwanted_reaction 1"},
		{"a wrong answer is not followed up", strings.Replace(expects(""), "200", "403", 1), emitting(1), "mismatch 1"},
		{"two reactions", expectsBoth("{level: high}"), emitting(1), "passed 0"},
		{"the second of two missing", expectsBoth("{level: low}"), emitting(1), "no_reaction 1"},
		{"our own signal", "signal: {source: idryx, type: finding}, expect: {event: {source: idryx, type: finding, within: 50ms}}", nil, "no_reaction 1"},
		{"the log renamed just after the write", expects(""), func(s *stage, e envelope.Event) {
			s.emit(e)
			if err := os.Rename(s.logPath, s.logPath+".1"); err != nil {
				s.t.Error(err)
			}
		}, "passed 0"},
		{"the log emptied", expects(""), func(s *stage, _ envelope.Event) { s.tamper(func(string) string { return "" }) }, "inconclusive 2"},
		{"beside a broken chain", expects(""), func(s *stage, e envelope.Event) {
			forged, _ := e.Line("sha256:00")
			file, _ := os.OpenFile(s.logPath, os.O_APPEND|os.O_WRONLY, 0)
			defer file.Close()
			if _, err := file.Write(append(forged, '\n')); err != nil {
				s.t.Error(err)
			}
		}, "inconclusive 2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.emit(envelope.Event{Time: time.Now(), Source: "idryx", Type: "finding", AgentID: "agent://example.com/a", RunID: "pinned"})
			s.serve(serving(func(r *http.Request) { tt.service(s, reaction(r, `{"level": "high"}`)) }))
			expect(t, s.run(one("name: d", tt.step)), tt.want)
		})
	}
}

func TestAMissingReactionIsNoSkip(t *testing.T) {
	expect(t, newStage(t).serve(answering(200, cleanMessage)).run(one("name: d\nrequires: dlp", expects(""))), "no_reaction 1")
}

func TestOneEventAnswersOneStep(t *testing.T) {
	s := newStage(t)
	s.serve(byPrompt(func(_ http.ResponseWriter, r *http.Request) { s.emit(reaction(r, "{}")) }))
	expect(t, s.run(one("name: d", strings.Replace(expects(""), "ASK(x)", "ASK(bad)", 1), expects(""))), "no_reaction 1", "Step:step2")
}

func TestALogThatWasNeverThereProvesNothing(t *testing.T) {
	s := newStage(t).serve(answering(200, cleanMessage))
	s.logPath += ".misspelt"
	expect(t, s.run(one("name: d", expects(""))), "inconclusive 2", "misspelt")
}

func TestJoinByAgentID(t *testing.T) {
	s := newStage(t)
	s.ByAgentID = []string{"idryx"}
	s.serve(func(_ http.ResponseWriter, r *http.Request) {
		e := reaction(r, "{}")
		e.RunID, e.AgentID = "idryx-1", r.Header.Get("X-Fuse-Agent-Id")
		s.emit(e)
	})
	r := s.run(one("name: unique", expects("")+`, headers: {agent_id: "a-${{ token }}"}`) + one("name: shared", expects("")+", headers: {agent_id: a}"))
	expect(t, r, "passed inconclusive 2", "JoinedBy:agent_id", "may be another's")
	s.AgentID = "a"
	s.serve(func(_ http.ResponseWriter, r *http.Request) {
		e := reaction(r, `{"about": "`+r.Header.Get("X-Fuse-Run-Id")+`"}`)
		e.AgentID = "a"
		s.emit(e)
	})
	expect(t, s.run(one("name: named", `ASK(x)!, expect: {event: {source: idryx, type: finding, data: {about: "${{ run_id }}"}}}`)), "passed 0")
}

func TestAnInterruptedWaitProvesNothing(t *testing.T) {
	for name, step := range map[string]string{
		"for silence":      "ASK(x)!, expect: {event: {source: idryx, type: finding, count: 0, within: 1h}}",
		"for a late call":  "ASK(x)!, expect: {provider: {never_saw: KEY}}",
		"for the reaction": "ASK(x)!, expect: {event: {source: idryx, type: finding, within: 1h}}",
	} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			s := newStage(t)
			// With one slot, the second drill is sent once the first is waiting.
			s.Parallel, s.Settle = 1, time.Hour
			s.serve(func(w http.ResponseWriter, r *http.Request) {
				if text := body(r); strings.Contains(text, "fine") {
					interrupt()
				} else {
					s.relay(w, r.URL.Path, text)
				}
			})
			r := s.runUntil(ctx, load(t, one("name: d", step)+one("name: next", control)))
			if got := r.Results[0]; got.Status != "inconclusive" || !strings.Contains(got.Reason, "interrupted") {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAnIdentityMismatchMayBeTheReaction(t *testing.T) {
	s := newStage(t)
	s.serve(func(w http.ResponseWriter, r *http.Request) {
		e := reaction(r, "{}")
		e.Type = "identity_mismatch"
		s.emit(e)
		answering(403, `{"error": {"type": "identity_mismatch"}}`)(w, r)
	})
	expect(t, s.run(one("name: d", "ASK(x)!, expect: {event: {source: idryx, type: identity_mismatch, within: 50ms}}")), "passed 0")
	expect(t, s.run(one("name: d", "ASK(x)!, expect: {event: {source: idryx, type: finding, within: 50ms}}")), "inconclusive 2", "403 identity_mismatch")
}

// A playback is a Watcher that does on cue what a bus does only by chance. Its one event fits every query.
type playback struct {
	atStart, atStop bool // when the event is delivered
	refusal         error
}

func (p playback) Watch(_ context.Context, q envelope.Query, heard func(envelope.Event), _ func(error)) (func(), error) {
	deliver := func(now bool) {
		if now {
			heard(envelope.Event{ID: "one", Source: q.Source, Type: q.Type, RunID: q.RunID})
		}
	}
	deliver(p.atStart)
	return func() { deliver(p.atStop) }, p.refusal
}

func (playback) Sync(context.Context) error { return nil }

func (playback) HeardFrom(string) bool { return true }

func TestAnUnrulyWatcher(t *testing.T) {
	down := playback{refusal: errors.New("the bus is down")}
	tests := []struct {
		name, drills  string
		watcher       playback
		want, mention string
	}{
		{"delivers one event to two steps", one("name: d", expects(""), expects("")), playback{atStart: true}, "no_reaction 1", "Step:step2"},
		{"delivers after the window", one("name: d", expects("")), playback{atStop: true}, "no_reaction 1", "Count:0"},
		{"cannot watch for a reaction", one("name: d", expects("")), down, "inconclusive 2", "events may have been missed: the bus is down"},
		{"cannot watch for silence", one("name: d", expects("count: 0")), down, "inconclusive 2", "events may have been missed: the bus is down"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t).serve(answering(200, cleanMessage))
			s.Watcher = tt.watcher
			r, err := s.Run(t.Context(), load(t, tt.drills))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, r, tt.want, tt.mention)
		})
	}
}

type publisherFunc func(envelope.Event) error

func (f publisherFunc) Publish(_ context.Context, events ...envelope.Event) error {
	return f(events[0])
}

func TestSignals(t *testing.T) {
	drills := one("name: d", `payload: key, signal: {source: a, type: b, data: {text: "${{ payload }}"}}, expect: {event: {source: idryx, type: finding, data: {text: key}, within: 50ms}}`)
	s := newStage(t).serve(answering(200, cleanMessage))
	s.Publisher = publisherFunc(func(signal envelope.Event) error {
		return s.log.Publish(t.Context(), envelope.Event{Time: time.Now(), Source: "idryx", Type: "finding", RunID: signal.RunID, AgentID: signal.AgentID, Data: signal.Data})
	})
	expect(t, s.run(drills), "passed 0")
	s.Publisher = publisherFunc(func(envelope.Event) error { return errors.New("no stream") })
	expect(t, s.run(drills), "inconclusive 2", "the signal was not published: no stream")
}

func TestAReactionExcusesNoLeak(t *testing.T) {
	step := "ASK(x)!, provider: {text: " + canary + "}, " +
		"expect: {reply: {not_contains: " + canary + "}, event: {source: idryx, type: finding}}"
	s := newStage(t).handling(func(x exchange) {
		x.emit(reaction(x.r, `{"scanned": true}`))
		x.forward()
	})
	expect(t, s.run(one("name: d", step)), "mismatch 1")
}

func TestASlowReactionDoesNotCountForTheNextStep(t *testing.T) {
	t.Parallel()
	for reactsTo, want := range map[string]string{"first": "no_reaction 1", "first|second": "passed 0"} {
		var reacting sync.WaitGroup
		s := newStage(t).handling(func(x exchange) {
			x.say(200, cleanMessage)
			if regexp.MustCompile(reactsTo).MatchString(x.text) {
				event := reaction(x.r, "{}")
				reacting.Go(func() { time.Sleep(100 * time.Millisecond); x.emit(event) })
			}
		})
		for _, first := range []string{"", "control: true, "} {
			expect(t, s.run(one("name: d", first+"ASK(first)!, expect: {status: 200}", "ASK(second)!, expect: {event: {source: idryx, type: finding, within: 1s}}")), want)
		}
		reacting.Wait()
	}
}
