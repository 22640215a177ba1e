package witness

import (
	"context"
	"errors"
	"testing"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/observe"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/protocol"
	"mockryx/internal/redact"
)

func bareStep() *action.Step {
	return &action.Step{Step: new(scenario.Step), Sent: observe.Sent{Redactor: new(redact.Redactor)}}
}

// A silentBus has a source that is alive, and no event for the step. Reading it to its end gives syncErr.
type silentBus struct{ syncErr error }

func (silentBus) Watch(context.Context, envelope.Query, func(envelope.Event), func(error)) (func(), error) {
	return func() {}, nil
}

func (b silentBus) Sync(context.Context) error { return b.syncErr }

func (silentBus) HeardFrom(string) bool { return true }

func TestWhenTheBusVouchesForSilence(t *testing.T) {
	lost := errors.New("the connection was lost")
	for name, tt := range map[string]struct {
		bus     silentBus
		spoil   func(*listener)
		vouches bool
	}{
		"nothing went wrong":       {spoil: func(*listener) {}, vouches: true},
		"its end cannot be read":   {spoil: func(*listener) {}, bus: silentBus{lost}},
		"events may be lost":       {spoil: func(l *listener) { l.lost = lost }},
		"the hash chain is broken": {spoil: func(l *listener) { l.tampered = envelope.ErrChainBreak }},
		"an event is dated before": {spoil: func(l *listener) { l.stale++ }},
	} {
		l := &listener{want: new(assert.Event)}
		l.start(t.Context(), tt.bus, "")
		tt.spoil(l)
		l.await(t.Context(), tt.bus)
		l.close()
		w := busWatch{Bus: &Bus{Watcher: tt.bus}, step: bareStep()}
		if got := w.heard(l); got.Trusted.And(got.Complete, got.InPath).Met != tt.vouches {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestEachLogMustShowItselfLive(t *testing.T) {
	for _, shownIn := range [][]string{{"a.log", "b.log"}, {"a.log"}} {
		l := Logs{files: []*logFile{{path: "a.log"}, {path: "b.log"}}, found: map[string][]string{"in prompt": shownIn}}
		if live, _ := l.vouch(t.Context(), []string{"in access", "in prompt"}); live.Met != (len(shownIn) == 2) {
			t.Errorf("with a token in %v: %+v", shownIn, live)
		}
	}
}

func TestATraceWithNoSpanIsNotComplete(t *testing.T) {
	for spans, want := range []bool{false, true} {
		w := toolsWatch{Tools: new(Tools), step: bareStep()}
		w.seen = protocol.Record{Complete: true, Trace: protocol.Trace{Spans: spans, Whole: true}}
		var e observe.Evidence
		if w.Report(&e); e.Tools.Spans.Complete.Met != want {
			t.Errorf("with %d spans: %+v", spans, e.Tools.Spans.Complete)
		}
	}
}
