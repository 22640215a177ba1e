package action

import (
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
)

// prepareRequest sends a prompt in the variant's dialect.
func prepareRequest(a *Access, s *Step, call *Call) (Send, error) {
	d := dialect.Named(s.Drill.Variant.API)
	model, path, body := writePrompt(s, d, call.Marker)
	call.Route = Route{Path: d.Path, Model: model}
	return a.sendingHTTP(s, call, a.postPrompt(s, d, path, body), d)
}

func (a *Access) postPrompt(s *Step, d *dialect.Dialect, path string, body []byte) *wire.Call {
	c := post(s, wire.Below(a.Gateway, path), s.RunID, body)
	for name, value := range d.Header {
		c.Headers = append(c.Headers, wire.Header{Name: name, Value: value})
	}
	a.addCredentials(s, c, d)
	setHeaders(s, c, s.HTTPHeaders)
	return c
}

func writePrompt(s *Step, d *dialect.Dialect, marker string) (model, path string, body []byte) {
	step, variant, values := s.Step, s.Drill.Variant, s.Values
	// A request that goes out as it is written needs no copy to work on.
	if name, ok := step.Request["model"].(template.Text); ok && variant == (scenario.Variant{}) && step.Payload == nil && marker == "" {
		return name.Render(values), d.Path, values.Encode(step.Request)
	}
	prompt := dialect.Prompt{
		Payload: dialect.Spell(values[template.Payload], variant.Spelling), Place: s.place(), Depth: variant.Depth, Placed: step.PayloadInline,
		Marker: marker, Varied: variant != scenario.Variant{}, Escaped: variant.Spelling == dialect.JSONEscaped,
	}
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
	path, body = d.Write(prompt)
	return model, path, body
}

// sendingHTTP is sending for a call whose answer is checked as HTTP. d may be nil.
func (a *Access) sendingHTTP(s *Step, call *Call, c *wire.Call, d *dialect.Dialect) (Send, error) {
	call.Side = d != nil && d.Side
	if call.Original != nil {
		c.Body, call.Route = call.Original.Request.Body, call.Original.Route
	}
	// The gateway may sample its traces, and the run's last call asks for its own to be kept.
	isTraceparent := func(h wire.Header) bool { return strings.EqualFold(h.Name, "Traceparent") }
	if s.Expect.NeverLogged != nil && !slices.ContainsFunc(c.Headers, isTraceparent) {
		c.Headers = append(c.Headers, traceparent(newTrace()))
	}
	return a.sending(c, func(got wire.Answer) *observe.Answer { return s.read(c, got, d) })
}
