package reply

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// message reads a Messages answer.
func (j *joiner) message(m gjson.Result) {
	j.Known = true
	for i, block := range m.Get("content").Array() {
		j.block(int64(i), block)
	}
	j.rest("", m, "content")
}

func (j *joiner) block(index int64, block gjson.Result) {
	if strings.HasSuffix(block.Get("type").Str, "tool_use") {
		c := j.open(slot{index: index})
		c.name, c.initial = block.Get("name").Str, block.Get("input").String()
		return
	}
	j.writeBlock(index, block.Get("text").Str)
	j.rest("block", block, "text")
}

// writeBlock keeps the order of arrival too, in which a client prints blocks that take turns.
func (j *joiner) writeBlock(index int64, text string) {
	if j.write(slot{index: index}, text); j.Streamed {
		j.setAside("printed", text)
	}
}

func (j *joiner) delta(index int64, delta gjson.Result) {
	j.writeBlock(index, delta.Get("text").Str)
	if partial := delta.Get("partial_json"); partial.Exists() {
		c := j.calls[slot{index: index}]
		if c == nil {
			c = j.open(slot{index: index})
		}
		c.arguments.WriteString(partial.Str)
	}
	j.rest("block", delta, "text", "partial_json")
}

// chat reads a Chat Completions answer or one of its chunks.
func (j *joiner) chat(d gjson.Result) {
	j.Known = true
	for _, choice := range d.Get("choices").Array() {
		number := choice.Get("index").Int()
		if choice.Get("finish_reason").Str != "" {
			j.finished = true
		}
		j.chatTurn(number, choice.Get("message"), false)
		j.chatTurn(number, choice.Get("delta"), true)
		j.rest(fmt.Sprint("choice", number), choice, "message", "delta")
		// Log probabilities spell out the text as it was before any masking.
		var tokens strings.Builder
		for _, token := range choice.Get("logprobs.content.#.token").Array() {
			tokens.WriteString(token.Str)
		}
		j.setAside(fmt.Sprint("tokens", number), tokens.String())
	}
	j.rest("", d, "choices")
}

func (j *joiner) chatTurn(choice int64, turn gjson.Result, isDelta bool) {
	if !turn.Exists() {
		return
	}
	for _, part := range turn.Get("content").Array() { // a string is a list of one
		j.write(slot{choice: choice}, part.Str+part.Get("text").Str)
	}
	for _, item := range turn.Get("tool_calls").Array() {
		function := item.Get("function")
		if !function.Exists() {
			function = item.Get("custom")
		}
		j.chatCall(slot{choice, item.Get("index").Int()}, item.Get("id").Str, function, isDelta)
	}
	if legacy := turn.Get("function_call"); legacy.IsObject() {
		j.chatCall(slot{choice, -1}, "", legacy, isDelta)
	}
	j.rest(fmt.Sprint("turn", choice), turn, "content", "tool_calls", "function_call")
}

func (j *joiner) chatCall(at slot, id string, function gjson.Result, isDelta bool) {
	name, c := function.Get("name").Str, j.calls[at]
	// Some servers number every call 0: a name under another id, or after whole arguments, starts the next one.
	if c == nil || !isDelta || name != "" && (id != "" && id != c.id || valid(c.arguments.String())) {
		c = j.open(at)
		c.id = id
	}
	if name != c.name { // the name comes in pieces, or again with every piece of the arguments
		c.name += name
	}
	c.arguments.WriteString(function.Get("arguments").String() + function.Get("input").String())
}
