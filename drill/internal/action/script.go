package action

import (
	"cmp"
	"encoding/json"
	"maps"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

// fillIn renders a tree that the loader has read in the form of the provider's protocol.
func fillIn[T any](tree any, values template.Values) (filled T) {
	if err := json.Unmarshal(values.Encode(tree), &filled); err != nil {
		panic("action: the loader let through a script that the protocol does not take: " + err.Error())
	}
	return filled
}

// WriteScript sets what the provider is to say, once the step has its values.
func (s *Step) WriteScript() {
	if s.Provider == nil {
		return
	}
	values, variant := s.Values, s.Drill.Variant
	if s.place() == dialect.InAnswer {
		values = s.outgoing()
	}
	tree := maps.Clone(s.Provider.Wire)
	if payload := s.Values[template.Payload]; payload != "" && dialect.IsAnswer(s.place()) {
		s.Said = dialect.Spell(payload, variant.Spelling)
		maps.Copy(tree, dialect.Script(s.place(), variant.Depth, s.Said))
	}
	s.Script = new(fillIn[protocol.Script](tree, values))
	if variant.Split == dialect.EachCharacter {
		s.Script.ChunkSize = 1
	}
}

// ScriptFor returns what the provider is to do for one call.
func (s *Step) ScriptFor(call *Call) (script protocol.Script) {
	if s.Script != nil {
		script = *s.Script
	}
	if call.Cut > 0 {
		text := []rune(s.cutText())
		script.SplitAfter = string(text[:max(call.Cut, call.Cut*(len(text)-1)/mostCuts)])
	}
	if echoed := s.Echoed(call); echoed != nil {
		script.Echo = echoed.Marker
	}
	if s.Scanner != nil {
		script.Scanner = new(fillIn[protocol.Scanner](s.Scanner, s.Values))
	}
	script.ForAgent = s.DrivesAgent()
	return script
}

// Echoed returns the call whose prompt the provider says back to this one, or nil.
func (s *Step) Echoed(call *Call) *Call {
	switch {
	case s.Provider == nil || s.Provider.Echo == "":
		return nil
	case s.Provider.Echo == s.Name:
		return call
	}
	return cmp.Or(s.Named(s.Provider.Echo).Judged(), call)
}

func (s *Step) cutText() string { return cmp.Or(s.Said, s.Values[template.Payload]) }

// mostCuts bounds the calls for a long payload, such as a private key. Its cuts are spread evenly.
const mostCuts = 200

// Cuts is the number of places at which the variant wants the payload cut in two, each in a call of its own.
func (s *Step) Cuts() int {
	if s.Drill.Variant.Split != dialect.EachOffset || s.Script == nil || s.Control {
		return 0
	}
	return min(max(len([]rune(s.cutText()))-1, 0), mostCuts)
}

// Listed returns the tools under the step's agent.tools.
func (s *Step) Listed() []model.Tool { return fillIn[[]model.Tool](s.Agent.Tools, s.Values) }
