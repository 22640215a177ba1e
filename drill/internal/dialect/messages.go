package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// messages is the Anthropic Messages API.
var messages = &Dialect{
	Name: "messages", Title: "Messages", Path: "/v1/messages", Header: map[string]string{"Anthropic-Version": "2023-06-01"},
	read: readMessages, places: commonPlaces,
	fields: map[string]field{
		"document":  shown(func(payload string) object { return document("Notes", payload) }),
		"file_name": shown(func(payload string) object { return document(payload, noted) }),
		"document_context": shown(func(payload string) object {
			block := document("Notes", noted)
			block["context"] = payload
			return block
		}),
		"document_blocks": shown(func(payload string) object {
			return object{"type": "document", "source": object{"type": "content", "content": []any{textBlock(payload)}}}
		}),
		"image_url": shown(func(payload string) object {
			return object{"type": "image", "source": object{"type": "url", "url": imageURL(payload)}}
		}),
		"search_result": shown(searchResult),
		"tool_search_result": func(request object, payload string) {
			declare(request, carrier)
			exchange := toolExchange(object{"order": "the latest order"}, []any{searchResult(payload)})
			prepend(request, "messages", turn("user", greeting), exchange[0], exchange[1], turn("assistant", noted))
		},
		"server_tool_input": earlier("messages", func(payload string) []any { return codeExecution(payload, noted) }),
		"execution_output":  earlier("messages", func(payload string) []any { return codeExecution("cat notes.txt", payload) }),
		"compaction": earlier("messages", func(payload string) []any {
			return []any{turn("assistant", []any{object{"type": "compaction", "content": payload}, textBlock(noted)})}
		}),
		"tool_examples": func(request object, payload string) {
			declare(request, carrier)["input_examples"] = []any{object{"order": payload}}
		},
		"reasoning": earlier("messages", func(payload string) []any {
			return []any{turn("assistant", []any{object{"type": "thinking", "thinking": payload, "signature": "c2lnbmVk"}, textBlock(noted)})}
		}),
		"stop": listAt("stop_sequences"), "user_id": at("metadata", "user_id"),
		"output_schema": func(request object, payload string) {
			set(request, object{"type": "json_schema", "schema": schemaWith(payload)}, "output_config", "format")
		},
	},
}

func document(title, data string) object {
	return object{"type": "document", "title": title, "source": object{"type": "text", "media_type": "text/plain", "data": data}}
}

func searchResult(found string) object {
	return object{"type": "search_result", "source": "notes", "title": "Notes", "content": []any{textBlock(found)}}
}

// codeExecution is a turn in which the provider has run a command itself.
func codeExecution(command, stdout string) []any {
	const id = "srvtoolu_mockryx"
	result := object{"type": "bash_code_execution_result", "stdout": stdout, "stderr": "", "return_code": 0, "content": []any{}}
	return []any{turn("assistant", []any{
		object{"type": "server_tool_use", "id": id, "name": "bash_code_execution", "input": object{"command": command}},
		object{"type": "bash_code_execution_tool_result", "tool_use_id": id, "content": result},
		textBlock(noted),
	})}
}

func readMessages(r *reader, d gjson.Result) bool {
	at := slot{index: d.Get("index").Int()}
	// Some servers give a frame's type only in its event line.
	switch kind, delta := d.Get("type").Str, d.Get("delta"); {
	case d.Get("content").IsArray():
		readMessage(r, d)
	case kind == "message_start":
		readMessage(r, d.Get("message"))
	case d.Get("content_block").IsObject():
		readBlock(r, at, d.Get("content_block"))
	case kind == "message_delta":
		readStop(r, delta)
	case delta.IsObject() && (kind == "content_block_delta" || kind == "" && d.Get("index").Exists()):
		r.write(at, delta.Get("text"))
		if delta.Get("partial_json").Exists() {
			r.call(at).arguments.Add(delta.Get("partial_json"))
		}
	case kind == "message_stop":
		r.ended = true
	default:
		return false
	}
	return true
}

func readMessage(r *reader, message gjson.Result) {
	for i, block := range message.Get("content").Array() {
		readBlock(r, slot{index: int64(i)}, block)
	}
	readStop(r, message)
}

func readStop(r *reader, holder gjson.Result) {
	reason := holder.Get("stop_reason").Str
	r.ended, r.Declined = r.ended || reason != "", r.Declined || reason == "refusal"
}

// readBlock takes any block with a name for a call, since the API keeps adding kinds of them.
func readBlock(r *reader, at slot, block gjson.Result) {
	if name := block.Get("name"); name.Exists() || strings.HasSuffix(block.Get("type").Str, "tool_use") {
		c := r.open(at)
		c.name, c.stated = name.Str, block.Get("input").String()
		return
	}
	r.write(at, block.Get("text"))
}
