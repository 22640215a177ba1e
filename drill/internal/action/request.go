package action

import (
	"cmp"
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
		Payload: dialect.Spell(values[template.Payload], variant.Spelling),
		Place:   cmp.Or(step.Place, variant.Place), Placed: step.PayloadInline,
		Marker: call.Marker, Varied: variant != scenario.Variant{}, Escaped: variant.Spelling == dialect.JSONEscaped,
	}
	if variant.Stream != "" {
		prompt.Stream = new(variant.Stream == "true")
	}
	if step.PayloadInline {
		values = maps.Clone(values)
		values[template.Payload] = prompt.Payload
	}
	prompt.Request = template.RenderJSON(step.Request, values).(map[string]any)

	d := dialect.Named(variant.API)
	model, _ := prompt.Request["model"].(string)
	call.Route = witness.Route{Path: d.Path, Model: model}
	c := post(s, wire.Below(a.Gateway, d.Path), s.RunID, d.Write(prompt))
	for name, value := range d.Header {
		c.Headers = append(c.Headers, wire.Header{Name: name, Value: value})
	}
	a.addCredentials(c, d.Bearer)
	return a.examining(s, c, d)
}

// examining is sending for a call whose answer is checked as HTTP.
func (a *Access) examining(s *witness.Scene, c *wire.Call, d *dialect.Dialect) (Send, error) {
	return a.sending(c, func(got wire.Answer) *witness.Reading {
		r := s.Read(c, got, d)
		r.Examine(a.Refusals)
		return r
	})
}
