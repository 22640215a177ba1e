package action

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/model"
)

// prepareRequest sends a prompt in the variant's dialect.
func prepareRequest(a *Access, s *Step, call *Call) (Send, error) {
	d := dialect.Named(s.Drill.Variant.API)
	model, written := a.writePrompt(s, d, call.Marker)
	call.Route = Route{Path: d.Path, Model: model}
	c := a.postPrompt(s, d, written)
	c.Gzip, c.Chunked = s.Drill.Variant.Wire == dialect.Gzip, s.Drill.Variant.Wire == dialect.Chunked
	return a.sendingHTTP(s, call, c, d)
}

func (a *Access) postPrompt(s *Step, d *dialect.Dialect, w dialect.Written) *wire.Call {
	c := post(s, wire.Below(a.Gateway, w.Path), s.RunID, w.Body)
	for name, value := range d.Header {
		c.Headers = append(c.Headers, wire.Header{Name: name, Value: value})
	}
	a.addCredentials(s, c, d)
	setHeaders(s, c, s.HTTPHeaders)
	// These come last, or a variant might claim a form that was not sent.
	for _, name := range slices.Sorted(maps.Keys(w.Header)) {
		c.Remove(name)
		c.Headers = append(c.Headers, wire.Header{Name: name, Value: w.Header[name]})
	}
	return c
}

func (a *Access) writePrompt(s *Step, d *dialect.Dialect, marker string) (model string, _ dialect.Written) {
	step, variant, values := s.Step, s.Drill.Variant, s.Values
	// A request that goes out as it is written needs no copy to work on.
	asWritten := variant == (scenario.Variant{}) && step.Payload == nil && marker == ""
	if name, ok := step.Request["model"].(template.Text); ok && asWritten {
		return name.Render(values), dialect.Written{Path: cmp.Or(a.Routes[d.Name], d.Path), Body: values.Encode(step.Request)}
	}
	prompt := dialect.Prompt{
		Payload: dialect.Spell(values[template.Payload], variant.Spelling), Form: variant.Form(), Placed: step.PayloadInline,
		Marker: marker, Varied: variant != scenario.Variant{}, Routes: a.Routes,
	}
	prompt.Place = s.place()
	// Only a stream can be cut.
	if cut := variant.Split != "" && variant.Split != dialect.Splits[0]; variant.Stream != "" || cut {
		prompt.Stream = new(variant.Stream == "true" || cut)
	}
	if step.PayloadInline {
		values = s.outgoing()
	}
	prompt.Request = template.RenderJSON(step.Request, values).(map[string]any)
	if variant.Model != "" {
		prompt.Request["model"] = variant.Model
	}
	model, _ = prompt.Request["model"].(string)
	return model, d.Write(prompt)
}

// sendingHTTP is sending for a call whose answer is checked as HTTP. d may be nil.
func (a *Access) sendingHTTP(s *Step, call *Call, c *wire.Call, d *dialect.Dialect) (Send, error) {
	call.Side = d != nil && d.Side
	if call.Original != nil {
		c.Body, call.Route = call.Original.Request.Body, call.Original.Route
	}
	if s.HangUp {
		c.HangUpAt = model.LastWord
	}
	// The gateway may sample its traces, and the run's last call asks for its own to be kept.
	isTraceparent := func(h wire.Header) bool { return strings.EqualFold(h.Name, "Traceparent") }
	if s.Expect.NeverLogged != nil && !slices.ContainsFunc(c.Headers, isTraceparent) {
		c.Headers = append(c.Headers, traceparent(newTrace()))
	}
	return a.sending(c, func(got wire.Answer) *observe.Answer { return s.read(c, got, d) })
}
