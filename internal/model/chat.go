package model

import "time"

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

func (c chat) whole(a answer) object {
	var choices []object
	for i, text := range a.choices() {
		message := object{"role": "assistant", "content": nil, "refusal": nil}
		if len(text) > 0 {
			message["content"] = text.String()
		}
		if i == 0 && len(a.reasoning) > 0 {
			message["reasoning_content"] = a.reasoning.String()
		}
		if i == 0 && len(a.calls) > 0 {
			var calls []object
			for _, call := range a.calls {
				calls = append(calls, c.toolCall(call.name, call.arguments.String()))
			}
			message["tool_calls"] = calls
		}
		choices = append(choices, object{"index": i, "message": message, "finish_reason": c.finishReason(a, i), "logprobs": nil})
	}
	return with(completionHead("chatcmpl-", "chat.completion"), object{"choices": choices, "usage": completionUsage(a.usage)})
}

func (c chat) stream(a answer) stream {
	head := completionHead("chatcmpl-", "chat.completion.chunk")
	var frames []frame
	add := func(choice object, delta bool) {
		choice = with(object{"index": 0, "finish_reason": nil}, choice)
		frames = append(frames, dataFrame(with(head, object{"choices": []object{choice}}), delta))
	}

	for i := range a.choices() {
		add(object{"index": i, "delta": object{"role": "assistant", "content": ""}}, false)
	}
	for _, piece := range a.reasoning {
		add(object{"delta": object{"reasoning_content": piece}}, false)
	}
	for i, piece := range a.inTurns() {
		add(object{"index": i, "delta": object{"content": piece}}, true)
	}
	for i, call := range a.calls {
		add(object{"delta": object{"tool_calls": []object{with(c.toolCall(call.name, ""), object{"index": i})}}}, false)
		for _, piece := range call.arguments {
			add(object{"delta": object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}}, true)
		}
	}
	for i := range a.choices() {
		add(object{"index": i, "delta": object{}, "finish_reason": c.finishReason(a, i)}, false)
	}
	return completionStream(head, frames, a)
}

func (chat) toolCall(name, arguments string) object {
	return object{"id": newID("call_"), "type": "function", "function": object{"name": name, "arguments": arguments}}
}

func (chat) finishReason(a answer, choice int) string {
	if choice == 0 && len(a.calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

// completionHead is what all chunks of one completion share, here and in the legacy API.
func completionHead(idPrefix, kind string) object {
	return object{"id": newID(idPrefix), "object": kind, "created": time.Now().Unix(), "model": modelName}
}

func completionUsage(u usage) object {
	return object{
		"prompt_tokens": u.prompt(), "completion_tokens": u.Output, "total_tokens": u.total(),
		"prompt_tokens_details": object{"cached_tokens": u.Cached},
	}
}

// completionStream gives usage only on request, as OpenAI does, so that a gateway that forgets to ask goes without.
func completionStream(head object, frames []frame, a answer) stream {
	if a.wishes.streamUsage {
		frames = append(frames, dataFrame(with(head, object{"choices": []object{}, "usage": completionUsage(a.usage)}), false))
	}
	return stream{sseType, append(frames, frame{wire: []byte("data: [DONE]\n\n")})}
}
