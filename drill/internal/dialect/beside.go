package dialect

import (
	"encoding/base64"
	"slices"
	"strings"
)

// A beside is something that real clients send along with their text.
type beside struct {
	Value
	// before adds it to a request in Messages form, for the APIs under apis.
	before func(request object)
	apis   []string
	// after adds it to a translated request, by API.
	after map[string]func(request object)
	// blocks is set if it makes a list of blocks of the user's text.
	blocks bool
}

var mainAPIs = []string{"messages", "chat", "responses", "gemini"}

const (
	pixelPNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
	// silentWAV is a header, and a moment of 8-bit silence. As it is all ASCII, a report can show it.
	silentWAV = "RIFF,\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00@\x1f\x00\x00@\x1f\x00\x00\x01\x00\x08\x00" +
		"data\x08\x00\x00\x00\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f"
)

var besides = []beside{
	{Value: Value{Name: "image", Words: "an image"}, apis: mainAPIs, blocks: true,
		before: attach("image", "image/png", pixelPNG)},
	{Value: Value{Name: "audio", Words: "audio"}, apis: []string{"chat", "gemini"}, blocks: true,
		before: attach("audio", "audio/wav", inBase64(silentWAV))},
	{Value: Value{Name: "file", Words: "a file"}, apis: mainAPIs, blocks: true,
		before: attach("document", "application/pdf", strings.TrimPrefix(emptyPDF, "data:application/pdf;base64,"))},
	{Value: Value{Name: "tools", Words: "tools"}, apis: mainAPIs,
		before: func(request object) { declare(request, "lookup_delivery_date") }},
	{Value: Value{Name: "tool_choice", Words: "a tool choice"}, apis: mainAPIs,
		before: func(request object) {
			declare(request, "lookup_order_total") // no API takes a choice without a tool
			request["tool_choice"] = object{"type": "auto"}
		}},
	{Value: Value{Name: "cache_control", Words: "a cache mark"},
		after: map[string]func(object){"messages": markForCache, "chat": markForCache}},
	{Value: Value{Name: "large_max_tokens", Words: "a large token limit"}, apis: mainAPIs,
		before: setting(32_000, "max_tokens")},
	{Value: Value{Name: "include_usage", Words: "a request for usage"},
		after: map[string]func(object){"chat": setting(true, "stream_options", "include_usage")}},
	{Value: Value{Name: "previous_response", Words: "a previous response"},
		after: map[string]func(object){"responses": setting("resp_mockryx", "previous_response_id")}},
	{Value: Value{Name: "thinking", Words: "a request to think"},
		after: map[string]func(object){
			"messages":  setting("adaptive", "thinking", "type"),
			"chat":      setting("low", "reasoning_effort"),
			"responses": setting("low", "reasoning", "effort"),
			"gemini":    setting(true, "generationConfig", "thinkingConfig", "includeThoughts"),
		}},
	{Value: Value{Name: "temperature", Words: "a temperature"}, apis: mainAPIs, before: setting(1, "temperature")},
	{Value: Value{Name: "other_scripts", Words: "text in other scripts"}, apis: mainAPIs,
		before: func(request object) {
			last := lastUserTurn(request)
			last["content"] = withText(last["content"], "где посылка? 荷物はどこですか 📦")
		}},
}

// Besides lists what can be sent beside the text.
func Besides() []Value { return values(besides) }

func (d *Dialect) takesBeside(f Form) bool {
	return !slices.ContainsFunc(members(besides, f.Beside), func(b beside) bool {
		return !slices.Contains(b.apis, d.Name) && b.after[d.Name] == nil || b.blocks && f.Place == "plain_input"
	})
}

func setting(value any, path ...string) func(object) {
	return func(request object) { set(request, value, path...) }
}

// attach puts a block into the last user turn, before its text and after any tool results, which must come first.
func attach(kind, mediaType, data string) func(object) {
	return func(request object) {
		last := lastUserTurn(request)
		blocks, at := asBlocks(last["content"]), 0
		for _, block := range objects(blocks) {
			if block["type"] == "tool_result" {
				at++
			}
		}
		source := object{"type": "base64", "media_type": mediaType, "data": data}
		last["content"] = slices.Insert(blocks, at, any(object{"type": kind, "source": source}))
	}
}

// markForCache marks the last block of a request, as coding agents do.
func markForCache(request object) {
	turns := objects(request["messages"])
	last := turns[len(turns)-1]
	last["content"] = asBlocks(last["content"])
	if blocks := objects(last["content"]); len(blocks) > 0 {
		blocks[len(blocks)-1]["cache_control"] = object{"type": "ephemeral"}
	}
}

func asBlocks(content any) []any {
	if blocks := list(content); blocks != nil {
		return blocks
	}
	return []any{textBlock(text(content))}
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
