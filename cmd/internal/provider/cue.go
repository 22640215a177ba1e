package provider

import "slices"

// A purpose says what a call wants of a script.
type purpose int

const (
	aside     purpose = iota // nothing
	playing                  // its next turn
	running                  // the result of a tool: a turn, unless an agent asks
	listing                  // its tools
	handshake                // nothing, and the call has no room for a marker
)

// A cue is what the scripts hold for one call.
type cue struct {
	turn   turn
	tools  []listedTool
	owners []*entry
}

// receive searches and records a call. The last of its markers that has a script decides the answer.
func (m *memory) receive(r request, c call, why purpose) cue {
	markers, found := r.markers(), m.find(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	var owners []*entry
	for _, marker := range markers {
		if e, known := m.entries.Get(marker); known {
			owners = append(owners, e)
			if (why == playing || why == running) && e.script.echoes() {
				m.keepPrompt(e, r.promptOf(marker))
			}
		}
	}
	next, marked := cue{turn: defaultTurn}, owners != nil
	byAgent := !slices.ContainsFunc(owners, func(e *entry) bool { return !e.script.ForAgent })
	if why == running && byAgent {
		next.turn.Text = m.runTool(r)
	}
	switch {
	case marked && (why == playing || why == running && !byAgent):
		next.turn = m.takeTurn(owners)
		c.Failed = next.turn.fails()
	case why == listing:
		for _, e := range m.stepsThat((*agentStep).open) {
			next.tools, e.listed = append(next.tools, e.script.Agent.Tools...), true
		}
		if e, known := m.entries.Get(m.offer.current()); known {
			next.tools = append(next.tools, e.script.Tools...)
			if !slices.Contains(owners, e) {
				owners = append(owners, e)
			}
		}
	case why != handshake && !marked && r.body != "":
		m.unmarkedAt = m.tick()
	}
	for _, e := range owners {
		m.keep(e, c, r)
	}
	next.owners = owners
	for text, place := range found {
		m.attribute(text, place, owners, marked)
	}
	return next
}

// takeTurn counts a call for all its owners, as their records do, and returns the last one's turn.
func (m *memory) takeTurn(owners []*entry) turn {
	last := owners[len(owners)-1]
	t := last.script.turnAfter(last.played)
	for _, e := range owners {
		e.played++
	}
	if t.Echo == "" {
		return t
	}
	if source, known := m.entries.Get(t.Echo); known && source.prompt != "" {
		t.Text, t.Chunks = source.prompt, nil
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
