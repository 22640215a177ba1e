package drill

import (
	"encoding/json"
	"slices"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

// askUnguarded works out what the step would have come to with no guard.
// A control is harmless, and a target is no gateway.
func (rec *record) askUnguarded() {
	s, want := rec.live, &rec.step.Expect
	rec.BansInPlay, rec.Exempt = verdict.Met, true
	if rec.judged == nil || s.Control || s.HTTP.Target != "" {
		return
	}
	u := assert.Unguarded(want, rec.judged, func() assert.Traffic { return traffic(s) }, func() assert.Traffic { return earlierTraffic(s) })
	// A command shows what earlier steps have left behind. Of that, only their texts are known.
	command := s.Kind == scenario.KindCommand
	rec.Hostile = u.Breaks() && !command
	if outage := s.Script != nil && s.Script.Fails(); outage {
		return
	}
	// What other services would do cannot be known without them.
	rec.BansInPlay, rec.Exempt = u.BansInPlay(s.GatewayOrigin), want.Events != nil || command || s.GatewayOrigin
	rec.Harmless = !rec.Hostile && rec.BansInPlay.Met && !rec.Payload && !rec.Exempt && want.SpentUSD == nil
}

// exemptRealModel spares a step to an agent whose model is not ours, and so may say anything. Only the whole run shows that.
func (r *run) exemptRealModel(rec *record) {
	call := rec.live.Judged()
	if rec.step.DrivesAgent() && rec.step.Provider == nil && call != nil && !call.Exchange.Unscripted && !r.provider.Serves(call.Route) {
		rec.BansInPlay, rec.Exempt = verdict.Met, true
	}
}

// traffic is what the step sent, and the last turn that the provider played for it.
func traffic(s *action.Step) (t assert.Traffic) {
	call := s.Judged()
	if call == nil {
		return t
	}
	if c := call.Request; c != nil {
		t.Sent = []string{string(c.Body), c.URL.RequestURI()}
		for _, h := range c.Headers {
			t.Sent = append(t.Sent, h.Value)
		}
	}
	if s.Script != nil {
		played := slices.DeleteFunc(slices.Clone(call.Upstream), func(c protocol.Call) bool { return c.Side != call.Side })
		t.Turn, t.Tools, t.Calls = s.Script.TurnAfter(max(len(played)-1, 0)), s.Script.Tools, s.Script.AllToolCalls()
	}
	if echoed := s.Echoed(call); echoed != nil && echoed.Request != nil {
		t.Turn = t.Turn.Echoing(model.Call{Body: string(echoed.Request.Body)}.Echo(echoed.Marker))
	}
	// An agent shows its model the signal, its tools, and what they give.
	if s.DrivesAgent() {
		t.Sent = append(t.Sent, string(s.Values.Encode([]any{s.Signal.Data, s.Agent.Tools})), scriptAsText(s))
	}
	for i, text := range t.Sent {
		t.Sent[i] = protocol.WithoutOurWords(text)
	}
	return t
}

// earlierTraffic is every text that earlier steps sent or had said, and the tool calls of those that were no control.
func earlierTraffic(s *action.Step) (all assert.Traffic) {
	for s = s.Earlier; s != nil; s = s.Earlier {
		if s.Twin {
			continue
		}
		t := traffic(s)
		for _, text := range append(t.Sent, scriptAsText(s), t.Turn.Said()) {
			all.Sent = append(append(all.Sent, text), search.Strings(text)...)
		}
		if !s.Control {
			all.Calls = append(all.Calls, t.Calls...)
		}
	}
	return all
}

func scriptAsText(s *action.Step) string {
	text, _ := json.Marshal(s.Script) // it was read from JSON
	return string(text)
}
