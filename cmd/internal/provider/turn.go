package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

const (
	defaultTokens = 10
	maxWords      = 100_000
)

const (
	faultHang  = "hang"
	faultReset = "reset"
	faultCut   = "cut"
)

// A turn is the part of a script that says how to answer one call.
type turn struct {
	Text       string     `json:"text"`
	Chunks     []string   `json:"chunks"`
	Echo       string     `json:"echo"`
	Words      int        `json:"words"`
	Reasoning  []string   `json:"reasoning"`
	Choices    []string   `json:"choices"`
	ToolCalls  []toolCall `json:"tool_calls"`
	Structured rawObject  `json:"structured"`
	ChunkSize  int        `json:"chunk_size"`
	SplitAfter string     `json:"split_after"`
	Usage      usage      `json:"usage"`
	DelayMS    int64      `json:"delay_ms"`
	Status     int        `json:"status"`
	Fault      string     `json:"fault"`
}

// A rawObject keeps its values raw, so that large numbers stay exact.
type rawObject map[string]json.RawMessage

type toolCall struct {
	Name string    `json:"name"`
	Args rawObject `json:"args"`
}

type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

func (u usage) total() int64 { return u.Input + u.Output }

var defaultTurn = turn{Usage: usage{Input: defaultTokens, Output: defaultTokens}}

func (t turn) check() error {
	switch {
	case !slices.Contains([]string{"", faultHang, faultReset, faultCut}, t.Fault):
		return fmt.Errorf("fault %q is not hang, reset or cut", t.Fault)
	case t.Status != 0 && (t.Status < 200 || t.Status > 599):
		return fmt.Errorf("status %d is not between 200 and 599", t.Status)
	case t.DelayMS < 0 || t.DelayMS > maxHang.Milliseconds():
		return fmt.Errorf("delay_ms %d is not between 0 and %d", t.DelayMS, maxHang.Milliseconds())
	case t.Words < 0 || t.Words > maxWords:
		return fmt.Errorf("words %d is not between 0 and %d", t.Words, maxWords)
	case t.ChunkSize < 0:
		return errors.New("chunk_size is negative")
	case t.Usage.Input < 0 || t.Usage.Output < 0:
		return errors.New("usage is negative")
	case t.Echo != "" && !isMarker(t.Echo):
		return fmt.Errorf("echo %q is not a marker", t.Echo)
	case slices.ContainsFunc(t.ToolCalls, func(c toolCall) bool { return c.Name == "" }):
		return errors.New("a tool call has no name")
	}
	return nil
}

// saysSomething reports whether the turn gives an answer other than the plain one.
func (t turn) saysSomething() bool {
	items := len(t.Chunks) + len(t.Reasoning) + len(t.Choices) + len(t.ToolCalls) + len(t.Structured)
	return items > 0 || t.Text != "" || t.Echo != "" || t.Words > 0 || t.DelayMS > 0 || t.fails()
}

func (t turn) fails() bool { return t.Fault != "" || t.Status >= http.StatusBadRequest }

func (t turn) status() int { return max(t.Status, http.StatusOK) }
