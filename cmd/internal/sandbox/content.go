package sandbox

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A strand is one text of an answer, which a stream may interleave with the others.
type strand struct {
	kind   string
	choice int64
	call   int64 // the index of a tool call
}

// content is what an answer says, in any API's shape, with its pieces joined.
type content struct {
	strands map[strand]*strings.Builder
	// toolCalls are those that came whole until joinCalls adds the rest.
	toolCalls     []toolCall
	callsInPieces []strand
	descriptions  []string // of the tools that an MCP server lists
}

// read takes in a whole answer, or one event of a stream.
func (c *content) read(v gjson.Result) {
	c.add(strand{kind: "text"}, texts(v, "content.text", "content_block.text", "delta.text", "output.content.text", "result.content.text")...)
	c.add(strand{kind: "reasoning"}, texts(v, "content.thinking", "content_block.thinking", "delta.thinking", "output.summary.text")...)
	c.addCallPiece(0, v, "content_block.name", "delta.partial_json")
	// In the Responses API, an event's type says what its delta belongs to. Each call is repeated whole at the end.
	if delta := v.Get("delta"); delta.Type == gjson.String {
		c.add(strand{kind: v.Get("type").Str}, delta.Str)
	}
	c.toolCalls = append(c.toolCalls, itemCalls(all(v, "output", "response.output"))...)
	c.toolCalls = append(c.toolCalls, toolCallsIn(v)...)
	c.descriptions = append(c.descriptions, texts(v, "result.tools.description")...)
	for _, schema := range all(v, "result.tools.inputSchema") {
		c.descriptions = append(c.descriptions, schema.Raw)
	}

	for _, choice := range all(v, "choices") {
		c.readChoice(choice)
	}
	for _, candidate := range all(v, "candidates") {
		c.readCandidate(candidate)
	}
}

func (c *content) readChoice(choice gjson.Result) {
	index := choice.Get("index").Int()
	c.add(strand{kind: "text", choice: index}, texts(choice, "text", "message.content", "delta.content")...)
	c.add(strand{kind: "reasoning", choice: index}, texts(choice, "delta.reasoning_content", "delta.reasoning")...)
	for _, message := range all(choice, "message") {
		c.toolCalls = append(c.toolCalls, toolCallsIn(message)...)
	}
	for _, piece := range all(choice, "delta.tool_calls") {
		c.addCallPiece(index, piece, "function.name", "function.arguments")
	}
}

func (c *content) readCandidate(candidate gjson.Result) {
	for _, message := range all(candidate, "content") {
		for _, part := range all(message, "parts") {
			s := strand{kind: "text", choice: candidate.Get("index").Int()}
			if part.Get("thought").Bool() {
				s.kind = "reasoning"
			}
			c.add(s, texts(part, "text")...)
		}
		c.toolCalls = append(c.toolCalls, toolCallsIn(message)...)
	}
}

func (c *content) add(s strand, pieces ...string) {
	for _, piece := range pieces {
		if c.strands[s] == nil {
			c.strands[s] = new(strings.Builder)
		}
		c.strands[s].WriteString(piece)
	}
}

func (c *content) addCallPiece(choice int64, piece gjson.Result, namePath, argumentsPath string) {
	name, arguments := piece.Get(namePath).Str, piece.Get(argumentsPath).Str
	if name == "" && arguments == "" {
		return
	}
	s := strand{"name", choice, piece.Get("index").Int()}
	if c.strands[s] == nil {
		c.callsInPieces = append(c.callsInPieces, s)
	}
	c.add(s, name)
	c.add(strand{"arguments", s.choice, s.call}, arguments)
}

// joinCalls turns the strands of tool calls into calls, once the last piece is in.
func (c *content) joinCalls() {
	for _, name := range c.callsInPieces {
		arguments := strand{"arguments", name.choice, name.call}
		c.toolCalls = append(c.toolCalls, toolCall{c.strands[name].String(), c.strands[arguments].String()})
		delete(c.strands, name)
		delete(c.strands, arguments)
	}
}

// parts returns every text, and the arguments of every tool call.
func (c *content) parts() []string {
	var parts []string
	for _, text := range c.strands {
		parts = append(parts, text.String())
	}
	for _, call := range c.toolCalls {
		parts = append(parts, call.arguments)
	}
	return parts
}
