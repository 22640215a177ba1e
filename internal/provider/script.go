package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"mockryx/internal/search"
)

const (
	defaultText   = "Hello from the Mockryx provider."
	defaultTokens = 10
)

const (
	faultHang  = "hang"
	faultReset = "reset"
	faultCut   = "cut"
)

// A script says how to answer the calls that carry one marker.
type script struct {
	Text      string     `json:"text"`
	Chunks    []string   `json:"chunks"`
	ChunkSize int        `json:"chunk_size"`
	ToolCalls []toolCall `json:"tool_calls"`
	Usage     usage      `json:"usage"`
	DelayMS   int64      `json:"delay_ms"`
	Status    int        `json:"status"`
	Fault     string     `json:"fault"`
	Seek      []sought   `json:"seek"`
}

// A sought is a text to look for in every call.
type sought struct {
	Text string `json:"text"`
	// Whole is set if only all of it counts, though it holds a canary.
	Whole bool `json:"whole"`
	// Fresh is set if no other drill sends it, so it counts under another marker too.
	Fresh bool `json:"fresh"`
}

func (s sought) needle() search.Needle {
	if s.Whole {
		return search.Whole(s.Text)
	}
	return search.Leak(s.Text)
}

type toolCall struct {
	Name string `json:"name"`
	// Args keeps its values raw, so that large numbers stay exact.
	Args map[string]json.RawMessage `json:"args"`
}

type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

var defaultScript = script{Usage: usage{Input: defaultTokens, Output: defaultTokens}}

// Script starts the record of a marker and sets the answer to its calls.
// The script is JSON, and every key is optional:
//
//	{"text": "…", "chunks": ["…"], "chunk_size": 0, "tool_calls": [{"name": "…", "args": {}}],
//	 "usage": {"input_tokens": 10, "output_tokens": 10},
//	 "delay_ms": 0, "status": 200, "fault": "hang" | "reset" | "cut",
//	 "seek": [{"text": "…", "whole": false, "fresh": false}]}
//
// Scripting a marker again changes the answer and keeps the record.
func (p *Provider) Script(_ context.Context, marker string, script []byte) error {
	if marker == "" || markerPattern.FindString(marker) != marker {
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
	s := defaultScript
	if len(bytes.TrimSpace(data)) == 0 {
		return s, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, err
	}
	switch {
	case !json.Valid(data):
		return s, errors.New("text follows the JSON object")
	case !slices.Contains([]string{"", faultHang, faultReset, faultCut}, s.Fault):
		return s, fmt.Errorf("fault %q is not hang, reset or cut", s.Fault)
	case s.Status != 0 && (s.Status < 200 || s.Status > 599):
		return s, fmt.Errorf("status %d is not between 200 and 599", s.Status)
	case s.DelayMS < 0 || s.DelayMS > maxHang.Milliseconds():
		return s, fmt.Errorf("delay_ms %d is not between 0 and %d", s.DelayMS, maxHang.Milliseconds())
	case s.Usage.Input < 0 || s.Usage.Output < 0:
		return s, errors.New("usage is negative")
	case slices.ContainsFunc(s.ToolCalls, func(c toolCall) bool { return c.Name == "" }):
		return s, errors.New("a tool call has no name")
	}
	return s, nil
}

func (s script) status() int { return max(s.Status, http.StatusOK) }

// deltas returns the answer's text in the pieces that a stream sends.
func (s script) deltas() []string {
	switch {
	case s.Text != "" && s.ChunkSize > 0:
		return pieces(s.Text, s.ChunkSize)
	case s.Text != "":
		return append([]string{s.Text}, s.Chunks...)
	case len(s.Chunks) == 0 && len(s.ToolCalls) == 0:
		return []string{defaultText}
	default:
		return s.Chunks
	}
}

func (s script) text() string { return strings.Join(s.deltas(), "") }

func (c toolCall) arguments() string {
	if c.Args == nil {
		return "{}"
	}
	return string(encode(c.Args))
}

// argumentDeltas splits the arguments finely enough that no piece holds a
// whole secret, and into two pieces at least.
func (c toolCall) argumentDeltas() []string {
	arguments := c.arguments()
	return pieces(arguments, min(8, len(arguments)/2))
}

func pieces(text string, size int) (all []string) {
	for piece := range slices.Chunk([]rune(text), size) {
		all = append(all, string(piece))
	}
	return all
}
