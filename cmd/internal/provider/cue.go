package provider

import (
	"slices"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

// A cue is what the scripts hold for one call.
type cue struct {
	turn  model.Turn
	tools []model.Tool
}

// receive searches and records a call. The last of its markers that has a script decides the answer.
func (m *memory) receive(r request, why model.Purpose, c protocol.Call) (next cue) {
	markers, found := r.markers(), m.find(r)
	m.mu.Lock()
	defer m.mu.Unlock()

	var owners []*entry
	for _, marker := range markers {
		if e, known := m.entries.Get(marker); known {
			owners = append(owners, e)
			if (why == model.Generate || why == model.RunTool) && e.script.Echo != "" {
				m.keepPrompt(e, r.call().Echo(marker))
			}
		}
	}
	marked := owners != nil
	if why == model.Generate {
		if !marked {
			m.noteUnmarked(r)
		} else if e := m.resumed(markers); e != nil {
			owners = append(owners, e)
		}
	}
	byAgent := !slices.ContainsFunc(owners, func(e *entry) bool { return !e.script.ForAgent })
	switch {
	case why == model.RunTool && byAgent:
		next.turn.Text = m.runTool(r)
	case marked && (why == model.Generate || why == model.RunTool):
		next.turn = m.takeTurn(owners)
		c.Failed = next.turn.Fails()
	case why == model.ListTools:
		for _, e := range m.stepsThat((*entry).open) {
			next.tools, e.listed = append(next.tools, e.script.Agent.Tools...), true
		}
		if e, known := m.entries.Get(m.offer.current()); known {
			next.tools = append(next.tools, e.script.Tools...)
			if !slices.Contains(owners, e) {
				owners = append(owners, e)
			}
		}
	}
	for _, e := range owners {
		m.keep(e, c, r)
	}
	for text, seen := range found {
		m.attribute(text, seen, owners, marked)
	}
	return next
}

// takeTurn counts a call for all its owners, as their records do, and returns the last one's turn.
func (m *memory) takeTurn(owners []*entry) model.Turn {
	last := owners[len(owners)-1]
	t := last.script.TurnAfter(last.played)
	for _, e := range owners {
		e.played++
	}
	if last.script.Echo == "" {
		return t
	}
	if source, known := m.entries.Get(last.script.Echo); known && source.prompt != "" {
		t = t.Echoing(source.prompt)
	} else {
		last.unechoed = true
	}
	return t
}

func (m *memory) keepPrompt(e *entry, prompt string) {
	if prompt != "" {
		growth := len(prompt) - len(e.prompt)
		e.prompt = prompt
		e.size += growth
		m.size += growth // keep makes room for it, with the call
	}
}
