package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// The faults of a turn.
const (
	Hang  = "hang"
	Reset = "reset"
	Cut   = "cut"
)

// A Turn says how to answer one call. The zero value says [DefaultText].
type Turn struct {
	Text       string     `json:"text,omitempty"`
	Chunks     []string   `json:"chunks,omitempty"`
	Words      int        `json:"words,omitempty"`
	Reasoning  []string   `json:"reasoning,omitempty"`
	Choices    []string   `json:"choices,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	Structured Object     `json:"structured,omitzero"`
	ChunkSize  int        `json:"chunk_size,omitempty"`
	SplitAfter string     `json:"split_after,omitempty"`
	Usage      Usage      `json:"usage,omitzero"`
	DelayMS    int64      `json:"delay_ms,omitempty"`
	Status     int        `json:"status,omitempty"`
	Fault      string     `json:"fault,omitempty"`
	// Gzip packs the answer if the call accepts that.
	Gzip bool `json:"gzip,omitempty"`
	// Linger ends the text with [LastWord], and holds back the frames that close a stream.
	Linger bool `json:"linger,omitempty"`
}

// LastWord tells a caller that the text of a lingering answer is complete.
const LastWord = "cheerio"

// Said is the turn's own text.
func (t Turn) Said() string { return t.Text + strings.Join(t.Chunks, "") }

// Fails reports whether the turn is a fault or an error.
func (t Turn) Fails() bool { return t.Fault != "" || t.Status >= http.StatusBadRequest }

// An Object keeps its values raw, so that large numbers stay exact.
type Object map[string]json.RawMessage

// A ToolCall asks for a tool.
type ToolCall struct {
	Name string `json:"name"`
	Args Object `json:"args,omitzero"`
	// Echo names the argument that takes an echoed prompt, in place of the text.
	Echo string `json:"echo,omitempty"`
}

// Arguments returns them as JSON.
func (c ToolCall) Arguments() string {
	if c.Args == nil {
		return "{}"
	}
	return string(encode(c.Args))
}

// A Tool is one that the tool server lists.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Schema      Object `json:"input_schema,omitzero"`
	Result      string `json:"result,omitempty"` // for an agent that runs it
}

// Usage is what an answer says that it cost. Input and Output are ten unless they are set.
type Usage struct {
	Input  *int64 `json:"input_tokens,omitempty"`
	Output *int64 `json:"output_tokens,omitempty"`
	// Cached are further tokens of the prompt, which came from the provider's cache.
	Cached int64 `json:"cached_tokens,omitempty"`
}

const defaultTokens = 10

// A usage is in Messages form, whose input leaves out what was cached.
type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
	Cached int64 `json:"cache_read_input_tokens,omitempty"`
}

func (u Usage) counts() usage {
	ten := new(int64(defaultTokens))
	return usage{*cmp.Or(u.Input, ten), *cmp.Or(u.Output, ten), u.Cached}
}

func (u usage) prompt() int64 { return u.Input + u.Cached }

func (u usage) total() int64 { return u.prompt() + u.Output }
