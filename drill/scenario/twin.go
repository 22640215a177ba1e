package scenario

import (
	"slices"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

// withTwin returns the step, after its twin if it has one. sends lists the canaries outside the payload.
func (r *reader) withTwin(f strictyaml.Fields, s Step, sends []string) []Step {
	s.Sends = slices.Concat(sends, s.Payload.Names(template.Canary))
	for _, text := range r.varied["payload"].texts {
		s.Sends = append(s.Sends, text.Names(template.Canary)...)
	}
	e := f.Entry("twin")
	if e.Key == nil {
		return []Step{s}
	}
	delete(r.runtime, template.Payload)
	before := r.Faults
	text := r.text(e.Value, "twin")
	switch {
	case r.Faults > before:
	case len(s.Payload) == 0:
		r.Fail(e.Key, "move the hostile text into payload", "a twin stands in for the payload, and this step has none")
	case len(text) == 0 || slices.Equal(text, s.Payload):
		r.Fail(e.Value, "write a harmless text", "a twin must be a text other than the payload")
	case s.Control && r.varied["api"].key == nil: // with that axis, its twin shows which APIs are offered
		r.Fail(e.Key, "", "a control is harmless already, so it needs no twin")
	case s.HTTP.Target != "":
		r.Fail(e.Key, "", "a twin may be sent again, and a call to a target never is")
	}

	twin := s
	twin.Name, twin.Control, twin.Twin, twin.At = s.Name+"-twin", true, true, r.Position(e.Key)
	twin.Payload, twin.Sends = text, slices.Concat(sends, text.Names(template.Canary))
	twin.Repeat, twin.Burst, twin.Captures, twin.Expect = 1, 0, nil, Expect{}
	if s.Marked() {
		twin.Expect.Provider = new(assert.Received)
	}
	if s.Provider != nil && !s.Provider.falters {
		twin.Expect.Ran = allowed(s.Expect.Ran)
	}
	if s.Scanner != nil {
		twin.Scanner = map[string]any{"path": s.Scanner["path"]}
	}
	if s.Provider != nil && s.Provider.falters {
		twin.Provider = nil // or it could never be served
	}
	return []Step{twin, s}
}

// allowed demands a run of each tool that a step forbids: else something other than the payload may be what stops it.
func allowed(ran []assert.ToolCalls) (runs []assert.ToolCalls) {
	for _, tool := range ran {
		if tool.Count.Ceiling() == 0 {
			runs = append(runs, assert.ToolCalls{Name: tool.Name, Count: match.AtLeastOne})
		}
	}
	return runs
}
