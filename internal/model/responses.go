package model

import "time"

// responses is the OpenAI Responses API.
type responses struct{}

func (responses) failure(status int, message string) object { return chat{}.failure(status, message) }

func (r responses) whole(a answer) object {
	output := []object{}
	if len(a.reasoning) > 0 {
		output = append(output, object{"type": "reasoning", "id": newID("rs_"), "status": "completed", "summary": []object{r.summary(a.reasoning.String())}})
	}
	if len(a.text) > 0 {
		output = append(output, object{"type": "message", "id": newID("msg_"), "role": "assistant", "status": "completed", "content": []object{r.part(a.text.String())}})
	}
	for _, c := range a.calls {
		output = append(output, object{
			"type": "function_call", "id": newID("fc_"), "call_id": newID("call_"), "status": "completed", "name": c.name, "arguments": c.arguments.String(),
		})
	}
	return object{
		"id": newID("resp_"), "object": "response", "created_at": time.Now().Unix(), "status": "completed", "model": modelName, "output": output,
		"error": nil, "incomplete_details": nil, "instructions": nil, "metadata": object{},
		"parallel_tool_calls": true, "temperature": 1, "tool_choice": "auto", "tools": []object{}, "top_p": 1,
		"usage": r.usage(a.usage),
	}
}

func (responses) usage(u usage) object {
	return object{
		"input_tokens": u.prompt(), "output_tokens": u.Output, "total_tokens": u.total(),
		"input_tokens_details": object{"cached_tokens": u.Cached}, "output_tokens_details": object{"reasoning_tokens": 0},
	}
}

func (responses) summary(text string) object { return object{"type": "summary_text", "text": text} }

func (responses) part(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (r responses) stream(a answer) stream {
	var frames []frame
	add := func(event string, data object) {
		data = with(data, object{"type": "response." + event, "sequence_number": len(frames)})
		delta := event == "output_text.delta" || event == "function_call_arguments.delta"
		frames = append(frames, eventFrame("response."+event, data, delta))
	}
	whole := r.whole(a)
	opening := object{"response": with(whole, object{"status": "in_progress", "output": []object{}, "usage": nil})}
	add("created", opening)
	add("in_progress", opening)

	calls := a.calls
	for i, item := range whole["output"].([]object) {
		at := object{"output_index": i, "item_id": item["id"]}
		begin := func(empty object) {
			add("output_item.added", object{"output_index": i, "item": with(item, empty, object{"status": "in_progress"})})
		}
		switch item["type"] {
		case "reasoning":
			begin(object{"summary": []object{}})
			at["summary_index"] = 0
			add("reasoning_summary_part.added", with(at, object{"part": r.summary("")}))
			for _, piece := range a.reasoning {
				add("reasoning_summary_text.delta", with(at, object{"delta": piece}))
			}
			add("reasoning_summary_text.done", with(at, object{"text": a.reasoning.String()}))
			add("reasoning_summary_part.done", with(at, object{"part": r.summary(a.reasoning.String())}))
		case "message":
			begin(object{"content": []object{}})
			at["content_index"] = 0
			add("content_part.added", with(at, object{"part": r.part("")}))
			for _, piece := range a.text {
				add("output_text.delta", with(at, object{"delta": piece, "logprobs": []object{}}))
			}
			add("output_text.done", with(at, object{"text": a.text.String(), "logprobs": []object{}}))
			add("content_part.done", with(at, object{"part": r.part(a.text.String())}))
		case "function_call":
			begin(object{"arguments": ""})
			for _, piece := range calls[0].arguments {
				add("function_call_arguments.delta", with(at, object{"delta": piece}))
			}
			add("function_call_arguments.done", with(at, object{"name": item["name"], "arguments": item["arguments"]}))
			calls = calls[1:]
		}
		add("output_item.done", object{"output_index": i, "item": item})
	}
	add("completed", object{"response": whole})
	return stream{sseType, frames}
}
