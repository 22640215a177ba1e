package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	maxRequest       = 8 << 20
	defaultMaxTokens = 1024
)

// A call is one request, and what the guards have found out about it so far.
type call struct {
	*http.Request
	body    string
	json    gjson.Result // empty unless the body is a JSON object
	runID   string
	agentID string
	tenant  string // empty unless the policy lists the caller

	query                     url.Values // as far as it goes upstream
	geminiModel, geminiMethod string

	history    []toolCall // oldest first
	run        *run
	price      price
	priceKnown bool
	estimate   money
	step       int
	loop       string
}

func readCall(w http.ResponseWriter, r *http.Request) (*call, *refusal) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		refused := badRequest("invalid_request", fmt.Sprintf("the body must arrive whole and fit %d MiB", maxRequest>>20))
		if len(body) == maxRequest {
			refused.status = http.StatusRequestEntityTooLarge
		}
		return nil, refused
	}
	c := &call{Request: r, body: string(body), runID: r.Header.Get("X-Fuse-Run-Id"), agentID: r.Header.Get("X-Fuse-Agent-Id")}
	if parsed := gjson.Parse(c.body); parsed.IsObject() && json.Valid(body) {
		c.json = parsed
	}
	return c, nil
}

// checkForm refuses a body that the guards cannot read, and a provider might.
func (c *call) checkForm() *refusal {
	if c.Header.Get("Content-Encoding") != "" {
		refused := badRequest("invalid_request", "the body must not be compressed")
		refused.status = http.StatusUnsupportedMediaType
		return refused
	}
	for key := range c.json.ForEach {
		if first, _ := utf8.DecodeRuneInString(key.Str); unicode.IsUpper(first) {
			return badRequest("invalid_request", "a field's name must not begin with a capital")
		}
	}
	return nil
}

// list returns the items of a comma-separated header, over all its lines.
func (c *call) list(header string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(c.Header.Values(header), ","), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (c *call) chain() []string { return c.list("X-Fuse-On-Behalf-Of") }

// outbound returns the texts that would go upstream. Gemini's "key" is a credential, like those in the headers.
func (c *call) outbound() []string {
	found := []string{c.body, c.geminiModel}
	for name, values := range c.query {
		if name != "key" {
			found = append(append(found, name), values...)
		}
	}
	return found
}

func (c *call) model() string { return cmp.Or(c.geminiModel, last(c.json, "model").Str) }

func (c *call) stream() bool {
	if c.geminiMethod != "" {
		return c.geminiMethod == geminiStream
	}
	return last(c.json, "stream").Type == gjson.True
}

// maxTokens is the highest limit that the request names.
func (c *call) maxTokens() float64 {
	if c.sideAnswer() != nil {
		return 0
	}
	var limits []float64
	for _, limit := range all(c.json, "max_tokens", "max_completion_tokens", "max_output_tokens", "generationConfig.maxOutputTokens") {
		if limit.Type == gjson.Number && limit.Num >= 0 {
			limits = append(limits, limit.Num)
		}
	}
	if len(limits) == 0 {
		return defaultMaxTokens
	}
	return slices.Max(limits)
}

// declaredTools returns the tools on offer to the model, in any API's shape.
func (c *call) declaredTools() []gjson.Result {
	return all(c.json, "tools", "tools.function", "tools.custom", "functions", "tools.functionDeclarations", "tools.function_declarations")
}

// usedTools returns the tool calls in the request's history, oldest first.
func (c *call) usedTools() []toolCall {
	var calls []toolCall
	for _, message := range all(c.json, "messages", "contents") {
		calls = append(calls, toolCallsIn(message)...)
	}
	return append(calls, itemCalls(all(c.json, "input"))...)
}

// itemCalls reads the calls among the items of the Responses API.
func itemCalls(items []gjson.Result) (calls []toolCall) {
	for _, item := range items {
		for _, name := range texts(item, "name") {
			calls = append(calls, toolCall{name, last(item, "arguments").String()})
		}
	}
	return calls
}

type toolCall struct{ name, arguments string }

// toolCallsIn reads one message, in any API's shape.
func toolCallsIn(message gjson.Result) []toolCall {
	var calls []toolCall
	add := func(holder gjson.Result, arguments string) {
		for _, name := range texts(holder, "name") {
			calls = append(calls, toolCall{name, last(holder, arguments).String()})
		}
	}
	if mayHold(message.Raw, "tool_use") {
		for _, block := range all(message, "content") {
			if slices.Contains(texts(block, "type"), "tool_use") {
				add(block, "input")
			}
		}
	}
	for _, function := range all(message, "tool_calls.function", "function_call") {
		add(function, "arguments")
	}
	for _, function := range all(message, "parts.functionCall", "parts.function_call") {
		add(function, "args")
	}
	return calls
}
