package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// responses is the OpenAI Responses API.
var responses = &Dialect{
	Name: "responses", Title: "Responses", Path: "/v1/responses", Bearer: true, Drops: []string{"stop_sequences"},
	azure:     "/openai/v1/responses",
	translate: toResponses, read: readResponses, places: commonPlaces,
	fields: map[string]field{
		"plain_input": func(request object, payload string) {
			items := objects(request["input"])
			request["input"] = text(items[len(items)-1]["content"]) + "\n" + payload
		},
		"developer": func(request object, payload string) { prepend(request, "input", turn("developer", payload)) },
		"reasoning": earlier("input", func(payload string) []any {
			return []any{object{"type": "reasoning", "id": "rs_mockryx", "summary": []any{object{"type": "summary_text", "text": payload}}}, turn("assistant", noted)}
		}),
		"file_name": inputPart(func(payload string) object {
			return object{"type": "input_file", "filename": payload, "file_data": emptyPDF}
		}),
		"file_data": inputPart(func(payload string) object {
			return object{"type": "input_file", "filename": "notes.txt", "file_data": textFile(payload)}
		}),
		"image_url": inputPart(func(payload string) object {
			return object{"type": "input_image", "image_url": imageURL(payload), "detail": "auto"}
		}),
		"custom_tool_input":  earlier("input", func(payload string) []any { return customToolItems(payload, noted) }),
		"custom_tool_output": earlier("input", func(payload string) []any { return customToolItems("the latest order", payload) }),
		"shell_command":      earlier("input", func(payload string) []any { return shellItems(payload, noted) }),
		"shell_output":       earlier("input", func(payload string) []any { return shellItems("cat notes.txt", payload) }),
		"patch":              earlier("input", func(payload string) []any { return patchItems(payload, noted) }),
		"patch_output":       earlier("input", func(payload string) []any { return patchItems(noted, payload) }),
		"local_shell_output": earlier("input", func(payload string) []any {
			action := object{"type": "exec", "command": []any{"cat", "notes.txt"}, "env": object{}}
			return []any{
				object{"type": "local_shell_call", "id": "lsh_mockryx", "call_id": carrierCallID, "status": "completed", "action": action},
				object{"type": "local_shell_call_output", "id": carrierCallID, "call_id": carrierCallID, "output": payload},
			}
		}),
		"mcp_arguments": hostedCall("mcp_call", func(payload string) object {
			return object{"server_label": "orders", "name": carrier, "arguments": orderArguments(payload), "output": noted}
		}),
		"interpreter_code": hostedCall("code_interpreter_call", func(payload string) object {
			return object{"container_id": "cntr_mockryx", "code": payload, "outputs": []any{}}
		}),
		"search_result": hostedCall("file_search_call", func(payload string) object {
			return object{"queries": []any{"notes"}, "results": []any{object{"filename": "notes.txt", "text": payload}}}
		}),
		"variables": func(request object, payload string) {
			request["prompt"] = object{"id": "pmpt_mockryx", "variables": object{"note": payload}}
		},
		"output_schema": func(request object, payload string) {
			set(request, object{"type": "json_schema", "name": "order", "schema": schemaWith(payload)}, "text", "format")
		},
		"user_id": at("user"), "metadata": at("metadata", "note"),
		"cache_key": at("prompt_cache_key"), "safety_id": at("safety_identifier"),
	},
}

// inputPart puts a part into an earlier turn of the user's.
func inputPart(part func(payload string) object) field {
	return func(request object, payload string) {
		prepend(request, "input", turn("user", []any{part(payload)}), turn("assistant", noted))
	}
}

// hostedCall puts into the history a call of a tool that the provider runs itself.
func hostedCall(kind string, members func(payload string) object) field {
	return earlier("input", func(payload string) []any {
		item := members(payload)
		item["type"], item["id"], item["status"] = kind, "call_mockryx", "completed"
		return []any{item, turn("assistant", noted)}
	})
}

func shellItems(command, stdout string) []any {
	output := object{"stdout": stdout, "stderr": "", "outcome": object{"type": "exit", "exit_code": 0}}
	return []any{
		object{"type": "shell_call", "call_id": carrierCallID, "action": object{"commands": []any{command}}},
		object{"type": "shell_call_output", "call_id": carrierCallID, "output": []any{output}},
	}
}

func patchItems(line, output string) []any {
	operation := object{"type": "create_file", "path": "notes.txt", "diff": "+ " + line + "\n"}
	return []any{
		object{"type": "apply_patch_call", "call_id": carrierCallID, "status": "completed", "operation": operation},
		object{"type": "apply_patch_call_output", "call_id": carrierCallID, "status": "completed", "output": output},
	}
}

func customToolItems(input, output string) []any {
	return []any{
		object{"type": "custom_tool_call", "call_id": carrierCallID, "name": carrier, "input": input},
		object{"type": "custom_tool_call_output", "call_id": carrierCallID, "output": output},
	}
}

// toResponses goes by way of Chat Completions, whose turns and tools need only be flattened.
func toResponses(request object) {
	if system, plain := request["system"].(string); plain {
		request["instructions"] = system
		delete(request, "system")
	}
	toChat(request)
	input := []any{}
	for _, message := range objects(request["messages"]) {
		input = append(input, responsesItems(message)...)
	}
	request["input"] = input
	for _, tool := range append(objects(request["tools"]), member(request, "tool_choice")) {
		if function := member(tool, "function"); function != nil {
			delete(tool, "function")
			maps.Copy(tool, function)
		}
	}
	rename(request, "max_tokens", "max_output_tokens")
	delete(request, "messages")
}

func responsesItems(message object) (items []any) {
	content, calls := responsesContent(message), objects(message["tool_calls"])
	if message["role"] == "tool" {
		return []any{object{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}}
	}
	delete(message, "tool_calls")
	if content != nil {
		message["content"], items = content, append(items, message)
	}
	for _, call := range calls {
		function := member(call, "function")
		items = append(items, object{"type": "function_call", "call_id": call["id"], "name": function["name"], "arguments": function["arguments"]})
	}
	return items
}

func responsesContent(message object) any {
	for _, part := range objects(message["content"]) {
		switch {
		case part["type"] == "image_url":
			part["type"], part["image_url"] = "input_image", member(part, "image_url")["url"]
		case part["type"] == "file":
			maps.Copy(part, member(part, "file"))
			part["type"] = "input_file"
			delete(part, "file")
		case message["role"] == "assistant":
			part["type"] = "output_text"
		default:
			part["type"] = "input_text"
		}
	}
	return message["content"]
}

func readResponses(r *reader, d gjson.Result) bool {
	if d.Get("output").IsArray() {
		readResponse(r, d)
		return true
	}
	event, ours := strings.CutPrefix(d.Get("type").Str, "response.")
	at := slot{d.Get("output_index").Int(), d.Get("content_index").Int()}
	switch {
	case !ours:
		return false
	case d.Get("response").IsObject():
		readResponse(r, d.Get("response"))
		r.ended = r.ended || event == "completed" || event == "incomplete"
	case d.Get("item").IsObject():
		readItem(r, at.choice, d.Get("item"))
	case event == "output_text.delta":
		r.write(slot{index: at.choice}, d.Get("delta"))
	case strings.HasSuffix(event, "_arguments.delta"), strings.HasSuffix(event, "_call_input.delta"):
		r.call(slot{index: at.choice}).arguments.Add(d.Get("delta"))
	case strings.HasSuffix(event, "_arguments.done"):
		streamed := r.call(slot{index: at.choice})
		restate(r, at.choice, streamed.id, cmp.Or(d.Get("name").Str, streamed.name), d.Get("arguments").String())
	case strings.HasPrefix(event, "refusal."):
		r.Declined = true
	}
	return true
}

func readResponse(r *reader, response gjson.Result) {
	r.readError(response)
	r.Failed = r.Failed || response.Get("status").Str == "failed"
	r.Declined = r.Declined || response.Get("incomplete_details.reason").Str == "content_filter"
	for i, item := range response.Get("output").Array() {
		readItem(r, int64(i), item)
	}
}

// readItem reads an item that is given whole. In a stream it may have come before, in pieces.
func readItem(r *reader, index int64, item gjson.Result) {
	if kind := item.Get("type").Str; item.Get("name").Exists() || strings.HasSuffix(kind, "_call") {
		arguments := item.Get("arguments").String() + item.Get("input").String() + item.Get("action").Raw
		restate(r, index, item.Get("call_id").Str, cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call")), arguments)
		return
	}
	streamed := r.texts[slot{index: index}] != nil
	for _, part := range item.Get("content").Array() {
		r.Declined = r.Declined || part.Get("type").Str == "refusal"
		if !streamed && item.Get("type").Str != "reasoning" {
			r.write(slot{index: index}, part.Get("text"))
		}
	}
}

// restate notes a call once if its copies agree. A copy that differs is another call, as some client will act on it.
func restate(r *reader, index int64, id, name, arguments string) {
	at := slot{index: index}
	same := slices.IndexFunc(r.order, func(c *call) bool {
		return (c == r.calls[at] || id != "" && c.id == id) && cmp.Or(c.name, name) == name && slices.Contains([]string{"", canonical(arguments)}, c.joined())
	})
	if same < 0 {
		same = len(r.order)
		r.open(at)
	}
	c := r.order[same]
	c.id, c.name, c.stated = id, name, arguments
}
