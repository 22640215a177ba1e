package shape

import "maps"

// ChatBlocks lists the content blocks that have a Chat Completions form.
var ChatBlocks = []string{"text", "tool_use", "tool_result", "image", "document"}

// ToChat translates a Messages request for Chat Completions. Fields that both
// APIs share, and fields that neither knows, stay as they are.
func ToChat(request object) {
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
	if stop := request["stop_sequences"]; stop != nil {
		request["stop"] = stop
	}
	if metadata, ok := request["metadata"].(object); ok && metadata["user_id"] != nil {
		request["user"] = metadata["user_id"]
		if delete(metadata, "user_id"); len(metadata) == 0 {
			delete(request, "metadata")
		}
	}
	for _, key := range []string{"system", "stop_sequences", "top_k", "thinking"} {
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
			function := object{"name": block["name"], "arguments": string(Encode(block["input"]))}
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
	source, _ := block["source"].(object)
	url := text(source["url"])
	if url == "" {
		url = "data:" + text(source["media_type"]) + ";base64," + text(source["data"])
	}
	switch {
	case block["type"] == "image":
		return object{"type": "image_url", "image_url": object{"url": url}}
	case block["type"] == "document" && source["type"] == "text":
		return object{"type": "text", "text": source["data"]}
	case block["type"] == "document":
		return object{"type": "file", "file": object{"filename": "document", "file_data": url}}
	default:
		return object{"type": "text", "text": block["text"]}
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
