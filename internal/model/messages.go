package model

import (
	"cmp"
	"encoding/json"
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

func (m messages) whole(a answer) object {
	content := []object{}
	if len(a.reasoning) > 0 {
		content = append(content, object{"type": "thinking", "thinking": a.reasoning.String(), "signature": signature})
	}
	if len(a.text) > 0 {
		content = append(content, object{"type": "text", "text": a.text.String()})
	}
	for _, c := range a.calls {
		content = append(content, m.toolUse(c.name, c.arguments.String()))
	}
	return m.message(content, new(m.stopReason(a)), a.usage)
}

func (m messages) stream(a answer) stream { return stream{sseType, m.frames(a, eventFrame)} }

// frames leaves the framing to wrap, since Bedrock sends the same events in its own.
func (m messages) frames(a answer, wrap func(event string, data object, delta bool) frame) (frames []frame) {
	add := func(event string, data object, delta bool) {
		data["type"] = event
		frames = append(frames, wrap(event, data, delta))
	}
	index := 0
	begin := func(block object) { add("content_block_start", object{"index": index, "content_block": block}, false) }
	fill := func(kind, field string, all pieces, delta bool) {
		for _, piece := range all {
			add("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}}, delta)
		}
	}
	end := func() {
		add("content_block_stop", object{"index": index}, false)
		index++
	}

	add("message_start", object{"message": m.message([]object{}, nil, usage{Input: a.usage.Input, Cached: a.usage.Cached})}, false)
	if len(a.reasoning) > 0 {
		begin(object{"type": "thinking", "thinking": "", "signature": ""})
		fill("thinking_delta", "thinking", a.reasoning, false)
		fill("signature_delta", "signature", pieces{signature}, false)
		end()
	}
	if len(a.text) > 0 {
		begin(object{"type": "text", "text": ""})
		fill("text_delta", "text", a.text, true)
		end()
	}
	for _, c := range a.calls {
		begin(m.toolUse(c.name, "{}"))
		fill("input_json_delta", "partial_json", c.arguments, true)
		end()
	}
	add("message_delta", object{"delta": object{"stop_reason": m.stopReason(a), "stop_sequence": nil}, "usage": a.usage}, false)
	add("message_stop", object{}, false)
	return frames
}

func (messages) message(content []object, stopReason *string, u usage) object {
	return object{
		"id": newID("msg_"), "type": "message", "role": "assistant", "model": modelName,
		"content": content, "stop_reason": stopReason, "stop_sequence": nil, "usage": u,
	}
}

func (messages) toolUse(name, input string) object {
	return object{"type": "tool_use", "id": newID("toolu_"), "name": name, "input": json.RawMessage(input)}
}

func (messages) stopReason(a answer) string {
	if len(a.calls) > 0 {
		return "tool_use"
	}
	return "end_turn"
}
