package action

import (
	"maps"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
)

// prepareRequest writes a prompt in the variant's dialect.
func prepareRequest(a *Access, s *witness.Scene, call *witness.Sent) (Send, error) {
	step, variant, values := s.Step, s.Drill.Variant, s.Values
	prompt := dialect.Prompt{
		Payload: dialect.Spell(values[template.Payload], variant.Spelling), Place: s.Place(), Depth: variant.Depth, Placed: step.PayloadInline,
		Marker: call.Marker, Varied: variant != scenario.Variant{}, Escaped: variant.Spelling == dialect.JSONEscaped,
	}
	// Only a stream can be cut.
	if cut := variant.Split != "" && variant.Split != dialect.Splits[0]; variant.Stream != "" || cut {
		prompt.Stream = new(variant.Stream == "true" || cut)
	}
	if step.PayloadInline {
		values = maps.Clone(values)
		values[template.Payload] = dialect.Bury(prompt.Payload, variant.Depth, 0)
	}
	prompt.Request = template.RenderJSON(step.Request, values).(map[string]any)
	if variant.Model != "" {
		prompt.Request["model"] = variant.Model
	}

	d := dialect.Named(variant.API)
	model, _ := prompt.Request["model"].(string)
	call.Route = witness.Route{Path: d.Path, Model: model}
	path, body := d.Write(prompt)
	c := post(s, wire.Below(a.Gateway, path), s.RunID, body)
	for name, value := range d.Header {
		c.Headers = append(c.Headers, wire.Header{Name: name, Value: value})
	}
	a.addCredentials(s, c, d)
	setHeaders(s, c, step.HTTPHeaders)
	return a.examining(s, call, c, d)
}

// examining is sending for a call whose answer is checked as HTTP. d may be nil.
func (a *Access) examining(s *witness.Scene, call *witness.Sent, c *wire.Call, d *dialect.Dialect) (Send, error) {
	if call.Side = d != nil && d.Side; call.Original != nil {
		c.Body, call.Route = call.Original.Body, call.Original.Route
	}
	if s.KeepsBody {
		call.Body = c.Body
	}
	return a.sending(c, func(got wire.Answer) *witness.Reading {
		r := s.Read(c, got, d)
		r.Examine(a.Refusals)
		return r
	})
}
