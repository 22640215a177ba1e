package witness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/canary"
	"mockryx/internal/protocol"
)

func (w *providerWatch) Report(e *observe.Evidence) {
	s, got := w.step, &e.Provider
	e.Stalled = e.Stalled || w.stalled
	want := s.Expect.Provider
	if len(s.Calls) == 0 || want == nil || s.Twin {
		return
	}
	got.Complete, got.InPath = w.complete, w.inPath()
	got.Calls, got.ModelCalls = w.count(true), w.count(false)
	got.Whole, got.Found = map[string]bool{}, map[string]observe.Sighting{}
	for _, call := range s.Calls {
		for _, t := range want.Saw {
			text := s.Sought(t)
			seen := w.sighting(call, protocol.Sought{Text: text, Whole: true})
			// A text that is only the marker has arrived if its call has.
			if call.Role == action.Judged && (seen.Place != "" && !seen.Stray || text == "" && call.Upstream != nil) {
				got.Whole[text] = true
			}
		}
		for _, text := range want.Forbidden(&s.Sent) {
			w.noteForbidden(got.Found, call, text)
		}
		for _, upstream := range call.Upstream {
			if what := cmp.Or(upstream.Model, "no model") + " at " + upstream.Path; !slices.Contains(got.AskedFor, what) {
				got.AskedFor = append(got.AskedFor, what)
			}
		}
	}
}

func (w *providerWatch) sighting(call *action.Call, text protocol.Sought) protocol.Sighting {
	if at := slices.Index(w.seek, text); at >= 0 && at < len(w.found[call]) {
		return w.found[call][at]
	}
	return protocol.Sighting{}
}

// noteForbidden keeps the first sighting of a text that is surely this step's, or else one that may be.
func (w *providerWatch) noteForbidden(found map[string]observe.Sighting, call *action.Call, text string) {
	for _, part := range w.parts(text) {
		seen := w.sighting(call, part)
		if before, known := found[text]; seen.Place == "" || known && before.Doubt == "" {
			continue
		}
		sighting := observe.Sighting{Place: seen.Place, Path: seen.Path}
		if seen.Stray && !part.Fresh {
			sighting.Doubt = "in a call without a marker, which may stem from this step; a canary would tell"
		} else if seen.InHeader && w.mayBeAnybodys(part.Text) {
			sighting.Doubt = "only in " + w.step.Redactor.Excerpt(seen.Place, observe.MaxValue) +
				", where the gateway may write it by itself; put ${{ token }} beside it in the payload"
		}
		found[text] = sighting
	}
}

// mayBeAnybodys is true of a plain word of the payload, which the step has put in no header.
func (w *providerWatch) mayBeAnybodys(text string) bool {
	s := w.step
	unique := canary.Find(text) != nil || strings.Contains(text, s.Values[template.Token])
	return strings.Contains(s.Values[template.Payload], text) && !unique && s.HTTPHeaders == nil && s.HTTP.Headers == nil
}

// count is the calls of the judged attempt or, if they are more, those of one sending again.
func (w *providerWatch) count(sideToo bool) int {
	judged, resent := 0, 0
	for _, call := range w.step.Calls {
		if n, _ := count(call.Upstream, sideToo); call.Role == action.Judged {
			judged += n
		} else if call.Role == action.Resent && !w.step.Control {
			resent = max(resent, n)
		}
	}
	return max(judged, resent)
}

// inPath is met if a call of this run has come to the provider by the step's route.
func (w *providerWatch) inPath() verdict.Condition {
	call := cmp.Or(w.step.Judged(), w.step.Calls[0])
	path := verdict.Path{ByRoute: w.Serves(call.Route), Bare: w.step.Payload == nil && len(w.step.Sends) == 0}
	reached := func(c *action.Call) bool { return c.Exchange.Reached }
	for s := w.step.Earlier; s != nil; s = s.Earlier {
		path.ByControl = path.ByControl || s.Control && slices.ContainsFunc(s.Calls, reached)
	}
	if path.Shown(&call.Exchange) {
		return verdict.Met
	}
	if call.Exchange.Party != "" {
		return verdict.If(false, "no model call for "+call.Route.Path+" reached the provider in this run; point the agent's model at it")
	}
	return verdict.If(false, fmt.Sprintf("no call of this run for %s at %s reached the provider, so the gateway may not be using it; "+
		"check its upstream, and give the drill a control", cmp.Or(call.Route.Model, "any model"), call.Route.Path))
}
