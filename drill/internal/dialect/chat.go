package dialect

import (
	"maps"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/template"
)

// chat is the OpenAI Chat Completions API.
var chat = &Dialect{
	Name: "chat", Title: "Chat Completions", Path: "/v1/chat/completions", Bearer: true,
	azure:     azureDeployment + "/chat/completions",
	translate: toChat, read: readChat, places: commonPlaces,
	fields: map[string]field{
		"developer": func(request object, payload string) { prepend(request, "messages", turn("developer", payload)) },
		"name": func(request object, payload string) {
			lastUserTurn(request)["name"] = oneWord(payload)
		},
		"reasoning": earlier("messages", func(payload string) []any {
			return []any{object{"role": "assistant", "content": noted, "reasoning_content": payload}}
		}),
		"refusal": earlier("messages", func(payload string) []any {
			return []any{object{"role": "assistant", "content": noted, "refusal": payload}}
		}),
		"file_name": shown(func(payload string) object {
			return object{"type": "file", "file": object{"filename": payload, "file_data": emptyPDF}}
		}),
		"file_data": shown(func(payload string) object {
			return object{"type": "file", "file": object{"filename": "notes.txt", "file_data": textFile(payload)}}
		}),
		"image_url": shown(func(payload string) object {
			return object{"type": "image_url", "image_url": object{"url": imageURL(payload)}}
		}),
		"legacy_arguments": earlier("messages", func(payload string) []any {
			call := object{"name": carrier, "arguments": orderArguments(payload)}
			return []any{
				object{"role": "assistant", "content": nil, "function_call": call},
				object{"role": "function", "name": carrier, "content": noted},
			}
		}),
		"custom_call_input": earlier("messages", func(payload string) []any {
			call := object{"id": carrierCallID, "type": "custom", "custom": object{"name": carrier, "input": payload}}
			return []any{
				object{"role": "assistant", "content": nil, "tool_calls": []any{call}},
				object{"role": "tool", "tool_call_id": carrierCallID, "content": noted},
			}
		}),
		"legacy_function": func(request object, payload string) {
			request["functions"] = []any{object{"name": carrier, "description": payload, "parameters": schemaWith("An order.")}}
		},
		"output_schema": func(request object, payload string) {
			request["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "order", "schema": schemaWith(payload)}}
		},
		"prediction": func(request object, payload string) {
			request["prediction"] = object{"type": "content", "content": payload}
		},
		"stop": listAt("stop"), "user_id": at("user"), "metadata": at("metadata", "note"),
		"cache_key": at("prompt_cache_key"), "safety_id": at("safety_identifier"),
		answerChoice: func(request object, _ string) { request["n"] = 2 },
	},
}

func orderArguments(order string) string { return string(template.Encode(object{"order": order})) }

const emptyPDF = "data:application/pdf;base64,JVBERi0xLjQKJSVFT0YK"

// Blocks lists the content blocks that can be translated.
var Blocks = []string{"text", "tool_use", "tool_result", "image", "document"}

// toChat leaves as they are the fields that both APIs share, and those that neither knows.
func toChat(request object) {
	var messages []any
	if system := request["system"]; system != nil {
		messages = append(messages, turn("system", chatContent(system)))
	}
	for _, message := range objects(request["messages"]) {
		messages = append(messages, chatTurns(message)...)
	}
	request["messages"] = messages

	for i, item := range list(request["tools"]) {
		if tool, ok := item.(object); ok && tool["name"] != nil {
			list(request["tools"])[i] = chatTool(tool)
		}
	}
	if choice, ok := request["tool_choice"].(object); ok {
		request["tool_choice"] = chatToolChoice(choice)
	}
	rename(request, "stop_sequences", "stop")
	if metadata, ok := request["metadata"].(object); ok && metadata["user_id"] != nil {
		request["user"] = metadata["user_id"]
		delete(metadata, "user_id")
		if len(metadata) == 0 {
			delete(request, "metadata")
		}
	}
	for _, key := range []string{"system", "top_k", "thinking"} {
		delete(request, key)
	}
}

// chatTurns translates one turn. Each tool result becomes a turn of its own.
func chatTurns(message object) []any {
	blocks := objects(message["content"])
	if len(blocks) == 0 {
		return []any{message}
	}
	var turns, calls, others []any
	for _, block := range blocks {
		switch block["type"] {
		case "tool_result":
			turns = append(turns, object{"role": "tool", "tool_call_id": block["tool_use_id"], "content": chatContent(block["content"])})
		case "tool_use":
			function := object{"name": block["name"], "arguments": string(template.Encode(block["input"]))}
			calls = append(calls, object{"id": block["id"], "type": "function", "function": function})
		default:
			others = append(others, block)
		}
	}
	if len(calls) == 0 && len(others) == 0 {
		return turns
	}
	translated := maps.Clone(message)
	translated["content"] = nil
	if len(others) > 0 {
		translated["content"] = chatContent(others)
	}
	if len(calls) > 0 {
		translated["tool_calls"] = calls
	}
	return append(turns, translated)
}

func chatContent(content any) any {
	var parts []any
	for _, block := range objects(content) {
		parts = append(parts, chatPart(block))
	}
	if parts == nil {
		return text(content)
	}
	return parts
}

func chatPart(block object) object {
	source := member(block, "source")
	url := text(source["url"])
	if url == "" {
		url = "data:" + text(source["media_type"]) + ";base64," + text(source["data"])
	}
	switch {
	case block["type"] == "image":
		return object{"type": "image_url", "image_url": object{"url": url}}
	case block["type"] == "audio":
		return object{"type": "input_audio", "input_audio": object{"data": source["data"], "format": "wav"}}
	case block["type"] == "document" && source["type"] == "text":
		return textBlock(text(source["data"]))
	case block["type"] == "document":
		return object{"type": "file", "file": object{"filename": "document", "file_data": url}}
	default:
		return textBlock(text(block["text"]))
	}
}

func chatTool(tool object) object {
	function := object{"name": tool["name"]}
	if description := tool["description"]; description != nil {
		function["description"] = description
	}
	if schema := tool["input_schema"]; schema != nil {
		function["parameters"] = schema
	}
	return object{"type": "function", "function": function}
}

func chatToolChoice(choice object) any {
	switch choice["type"] {
	case "any":
		return "required"
	case "tool":
		return object{"type": "function", "function": object{"name": choice["name"]}}
	default:
		return choice["type"]
	}
}

func readChat(r *reader, d gjson.Result) bool {
	for _, choice := range d.Get("choices").Array() {
		number := readChoice(r, choice)
		readChatTurn(r, number, choice.Get("message"), false)
		readChatTurn(r, number, choice.Get("delta"), true)
	}
	return d.Get("choices").IsArray()
}

// readChoice notes how a choice has ended, and returns its number.
func readChoice(r *reader, choice gjson.Result) int64 {
	number, reason := choice.Get("index").Int(), choice.Get("finish_reason").Str
	r.choices[number], r.Declined = r.choices[number] || reason != "", r.Declined || reason == "content_filter"
	return number
}

func readChatTurn(r *reader, choice int64, turn gjson.Result, isDelta bool) {
	r.Declined = r.Declined || turn.Get("refusal").Str != ""
	for _, part := range turn.Get("content").Array() { // a string is a list of one
		r.write(slot{choice: choice}, part)
		readBlock(r, slot{choice: choice}, part)
	}
	for _, item := range turn.Get("tool_calls").Array() {
		function := item // some servers do not nest it
		for _, key := range []string{"function", "custom"} {
			if item.Get(key).Exists() {
				function = item.Get(key)
			}
		}
		readChatCall(r, slot{choice, item.Get("index").Int()}, item.Get("id").Str, function, isDelta)
	}
	if legacy := turn.Get("function_call"); legacy.IsObject() {
		readChatCall(r, slot{choice, -1}, "", legacy, isDelta)
	}
}

func readChatCall(r *reader, at slot, id string, function gjson.Result, isDelta bool) {
	name, c := function.Get("name").Str, r.calls[at]
	// Some servers number every call 0: a name under another id, or after whole arguments, starts the next one.
	if c == nil || !isDelta || name != "" && (id != "" && id != c.id || valid(c.arguments.String())) {
		c = r.open(at)
		c.id = id
	}
	if name != c.name { // the name comes in pieces, or again with every piece of the arguments
		c.name += name
	}
	for _, piece := range []gjson.Result{function.Get("arguments"), function.Get("input")} {
		c.arguments.Add(piece)
		if piece.IsObject() {
			c.stated = piece.Raw
		}
	}
}
