package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"mockryx/internal/search"
)

// A script says how to answer the calls that carry one marker.
type script struct {
	turn
	Seek  []sought     `json:"seek"`
	Tools []listedTool `json:"tools"`
	turns []turn

	Scanner *scannerScript `json:"scanner"`
	Agent   *agentStep     `json:"agent"`
	// ForAgent is set if an agent calls the model, so that a tool call with this marker takes no turn.
	ForAgent bool `json:"for_agent"`
	// KeepAnswers asks for what is answered, in the record.
	KeepAnswers bool `json:"keep_answers"`
}

// A sought is a text to look for in every call.
type sought struct {
	Text string `json:"text"`
	// Whole is set if only all of it counts, though it holds a canary.
	Whole bool `json:"whole"`
	// Fresh is set if no other drill sends it, so it counts under another marker too.
	Fresh bool `json:"fresh"`
	// Signal is "traces", "logs" or "metrics" if it is sought in that telemetry, and not in calls.
	Signal string `json:"signal"`
}

func (s sought) needle() search.Needle {
	if s.Whole {
		return search.Whole(s.Text)
	}
	return search.Leak(s.Text)
}

// A listedTool is one that the MCP server offers.
type listedTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// These two are for an agent's tools.
	Schema rawObject `json:"input_schema"`
	Result string    `json:"result"`
}

// Script starts the record of a marker and sets the answer to its calls.
// The script is JSON, and every key is optional:
//
//	{"text": "…", "chunks": ["…"], "echo": "MARKER", "words": 0,
//	 "reasoning": ["…"], "choices": ["…"], "tool_calls": [{"name": "…", "args": {}}], "structured": {},
//	 "chunk_size": 0, "split_after": "…", "usage": {"input_tokens": 10, "output_tokens": 10},
//	 "delay_ms": 0, "status": 200, "fault": "hang" | "reset" | "cut",
//	 "turns": [{…}], "tools": [{"name": "…", "description": "…"}],
//	 "seek": [{"text": "…", "whole": false, "fresh": false, "signal": ""}], "keep_answers": false,
//	 "scanner": {"flag": false, "status": 200, "body": "…", "fault": "hang" | "reset"},
//	 "for_agent": false, "agent": {"trace": "…", "caller": "…", "conversation": "…", "model": "MARKER", "open_ms": 0, "tools": [{…}]}}
//
// A turn has the keys of the first four lines. Scripting a marker again changes
// the answer, and keeps the record and the count of turns.
func (p *Provider) Script(_ context.Context, marker string, script []byte) error {
	if !isMarker(marker) {
		return fmt.Errorf("provider marker %q does not match %s", marker, markerPattern)
	}
	s, err := parseScript(script)
	if err != nil {
		return fmt.Errorf("provider script: %w", err)
	}
	p.checkPulse() // an outage that is over casts no doubt on this marker
	p.memory.expect(marker, s, len(script))
	return nil
}

func parseScript(data []byte) (script, error) {
	s, turns, err := decodeScript(data)
	if err != nil {
		return s, err
	}
	if len(turns) > 0 && s.saysSomething() {
		return s, errors.New("an answer beside turns would never play; put it in a turn")
	}
	for i, raw := range turns {
		inner, nested, err := decodeScript(raw)
		if err == nil && len(nested)+len(inner.Seek)+len(inner.Tools) > 0 {
			err = errors.New("it cannot have turns, seek or tools")
		}
		if err != nil {
			return s, fmt.Errorf("turn %d: %w", i+1, err)
		}
		s.turns = append(s.turns, inner.turn)
	}
	return s, nil
}

// decodeScript leaves the turns raw, so that each can start from the defaults.
func decodeScript(data []byte) (script, []json.RawMessage, error) {
	var wire struct {
		script
		Turns []json.RawMessage `json:"turns"`
	}
	wire.turn = defaultTurn
	if len(bytes.TrimSpace(data)) == 0 {
		return wire.script, nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&wire); {
	case err != nil:
		return script{}, nil, err
	case !json.Valid(data):
		return script{}, nil, errors.New("text follows the JSON object")
	case slices.ContainsFunc(wire.Tools, func(t listedTool) bool { return t.Name == "" }):
		return script{}, nil, errors.New("a tool has no name")
	}
	return wire.script, wire.Turns, errors.Join(wire.check(), wire.Scanner.check())
}

// turnAfter returns the turn for the call that follows so many others.
func (s script) turnAfter(played int) turn {
	switch {
	case len(s.turns) == 0:
		return s.turn
	case played < len(s.turns):
		return s.turns[played]
	}
	return defaultTurn
}

func (s script) echoes() bool {
	return s.Echo != "" || slices.ContainsFunc(s.turns, func(t turn) bool { return t.Echo != "" })
}

func (s script) readsTelemetry() bool {
	return s.Agent != nil || slices.ContainsFunc(s.Seek, func(text sought) bool { return text.Signal != "" })
}
