package provider

import (
	"fmt"
	"time"
)

// chat is the OpenAI Chat Completions API.
type chat struct{}

func (chat) failure(status int, message string) object {
	failure := object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}
	switch {
	case status == 429:
		failure["type"], failure["code"] = "rate_limit_error", "rate_limit_exceeded"
	case status >= 500:
		failure["type"] = "server_error"
	}
	return object{"error": failure}
}

func (c chat) whole(s script) object {
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	if len(s.deltas()) > 0 {
		message["content"] = s.text()
	}
	var calls []object
	for i, call := range s.ToolCalls {
		calls = append(calls, c.toolCall(i, call.Name, call.arguments()))
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	choice := object{"index": 0, "message": message, "finish_reason": c.finishReason(s), "logprobs": nil}
	return c.withUsage(c.completion("chat.completion", choice), s.Usage)
}

func (c chat) stream(s script, usageFrame bool) []frame {
	const kind = "chat.completion.chunk"
	var frames []frame
	add := func(chunk object, delta bool) {
		frames = append(frames, frame{wire: fmt.Sprintf("data: %s\n\n", encode(chunk)), delta: delta})
	}
	chunk := func(delta object) object {
		return c.completion(kind, object{"index": 0, "delta": delta, "finish_reason": nil})
	}

	add(chunk(object{"role": "assistant", "content": ""}), false)
	for _, piece := range s.deltas() {
		add(chunk(object{"content": piece}), true)
	}
	for i, call := range s.ToolCalls {
		opening := c.toolCall(i, call.Name, "")
		opening["index"] = i
		add(chunk(object{"tool_calls": []object{opening}}), false)
		for _, piece := range call.argumentDeltas() {
			add(chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}), true)
		}
	}
	last := c.completion(kind, object{"index": 0, "delta": object{}, "finish_reason": c.finishReason(s)})
	// A caller that did not ask for it may stumble over a chunk without choices.
	if usageFrame {
		add(last, false)
		last = c.completion(kind)
	}
	add(c.withUsage(last, s.Usage), false)
	return append(frames, frame{wire: "data: [DONE]\n\n"})
}

func (chat) completion(kind string, choices ...object) object {
	return object{
		"id": "chatcmpl-mockryx", "object": kind, "created": time.Now().Unix(), "model": modelName,
		"choices": append([]object{}, choices...),
	}
}

func (chat) withUsage(completion object, u usage) object {
	completion["usage"] = object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
	return completion
}

func (chat) toolCall(i int, name, arguments string) object {
	return object{"id": fmt.Sprint("call_mockryx_", i), "type": "function", "function": object{"name": name, "arguments": arguments}}
}

func (chat) finishReason(s script) string {
	if len(s.ToolCalls) > 0 {
		return "tool_calls"
	}
	return "stop"
}
