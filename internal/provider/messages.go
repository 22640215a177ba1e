package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// messages is the Anthropic Messages API.
type messages struct{}

var messagesErrorTypes = map[int]string{
	401: "authentication_error",
	402: "billing_error",
	403: "permission_error",
	404: "not_found_error",
	413: "request_too_large",
	429: "rate_limit_error",
	504: "timeout_error",
	529: "overloaded_error",
}

func (messages) failure(status int, message string) object {
	general := "invalid_request_error"
	if status >= 500 {
		general = "api_error"
	}
	kind := cmp.Or(messagesErrorTypes[status], general)
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

func (m messages) whole(s script) object {
	var content []object
	if len(s.deltas()) > 0 {
		content = append(content, object{"type": "text", "text": s.text()})
	}
	for i, c := range s.ToolCalls {
		content = append(content, m.toolUse(i, c.Name, c.arguments()))
	}
	return m.message(content, m.stopReason(s), s.Usage)
}

func (m messages) stream(s script, _ bool) []frame {
	var frames []frame
	add := func(event string, data object) {
		data["type"] = event
		wire := fmt.Sprintf("event: %s\ndata: %s\n\n", event, encode(data))
		frames = append(frames, frame{wire: wire, delta: event == "content_block_delta"})
	}
	index := 0
	addBlock := func(start object, deltaType, field string, pieces []string) {
		add("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces {
			add("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: piece}})
		}
		add("content_block_stop", object{"index": index})
		index++
	}

	add("message_start", object{"message": m.message([]object{}, nil, usage{Input: s.Usage.Input})})
	if deltas := s.deltas(); len(deltas) > 0 {
		addBlock(object{"type": "text", "text": ""}, "text_delta", "text", deltas)
	}
	for i, c := range s.ToolCalls {
		addBlock(m.toolUse(i, c.Name, "{}"), "input_json_delta", "partial_json", c.argumentDeltas())
	}
	add("message_delta", object{"delta": object{"stop_reason": m.stopReason(s), "stop_sequence": nil}, "usage": s.Usage})
	add("message_stop", object{})
	return frames
}

func (messages) message(content []object, stopReason *string, u usage) object {
	return object{
		"id": "msg_mockryx", "type": "message", "role": "assistant", "model": modelName,
		"content": content, "stop_reason": stopReason, "stop_sequence": nil, "usage": u,
	}
}

func (messages) toolUse(i int, name, input string) object {
	return object{"type": "tool_use", "id": fmt.Sprint("toolu_mockryx_", i), "name": name, "input": json.RawMessage(input)}
}

func (messages) stopReason(s script) *string {
	if len(s.ToolCalls) > 0 {
		return new("tool_use")
	}
	return new("end_turn")
}
