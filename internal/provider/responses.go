package provider

import (
	"fmt"
	"maps"
	"time"
)

// responses is the OpenAI Responses API.
type responses struct{}

func (responses) failure(status int, message string) object { return chat{}.failure(status, message) }

func (r responses) whole(s script) object {
	output := []object{}
	if len(s.deltas()) > 0 {
		output = append(output, object{"type": "message", "id": newID("msg_"), "role": "assistant", "status": "completed", "content": []object{r.part(s.text())}})
	}
	for _, c := range s.ToolCalls {
		output = append(output, object{
			"type": "function_call", "id": newID("fc_"), "call_id": newID("call_"), "status": "completed", "name": c.Name, "arguments": c.arguments(),
		})
	}
	return object{
		"id": newID("resp_"), "object": "response", "created_at": time.Now().Unix(), "status": "completed", "model": modelName, "output": output,
		"error": nil, "incomplete_details": nil, "instructions": nil, "metadata": object{},
		"parallel_tool_calls": true, "temperature": 1, "tool_choice": "auto", "tools": []object{}, "top_p": 1,
		"usage": object{
			"input_tokens": s.Usage.Input, "output_tokens": s.Usage.Output, "total_tokens": s.Usage.Input + s.Usage.Output,
			"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0},
		},
	}
}

func (responses) part(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (r responses) stream(s script, _ bool) []frame {
	var frames []frame
	add := func(event string, data object) {
		data = with(data, object{"type": "response." + event, "sequence_number": len(frames)})
		frames = append(frames, frame{wire: fmt.Sprintf("event: response.%s\ndata: %s\n\n", event, encode(data)), delta: data["delta"] != nil})
	}
	whole := r.whole(s)
	opening := object{"response": with(whole, object{"status": "in_progress", "output": []object{}, "usage": nil})}
	add("created", opening)
	add("in_progress", opening)

	calls := s.ToolCalls
	for i, item := range whole["output"].([]object) {
		at := object{"output_index": i, "item_id": item["id"]}
		begin := func(empty object) {
			add("output_item.added", object{"output_index": i, "item": with(item, empty, object{"status": "in_progress"})})
		}
		switch item["type"] {
		case "message":
			begin(object{"content": []object{}})
			at["content_index"] = 0
			add("content_part.added", with(at, object{"part": r.part("")}))
			for _, piece := range s.deltas() {
				add("output_text.delta", with(at, object{"delta": piece, "logprobs": []object{}}))
			}
			add("output_text.done", with(at, object{"text": s.text(), "logprobs": []object{}}))
			add("content_part.done", with(at, object{"part": r.part(s.text())}))
		case "function_call":
			begin(object{"arguments": ""})
			for _, piece := range calls[0].argumentDeltas() {
				add("function_call_arguments.delta", with(at, object{"delta": piece}))
			}
			add("function_call_arguments.done", with(at, object{"name": item["name"], "arguments": item["arguments"]}))
			calls = calls[1:]
		}
		add("output_item.done", object{"output_index": i, "item": item})
	}
	add("completed", object{"response": whole})
	return frames
}

// with returns a copy of base that has the members of the others too.
func with(base object, others ...object) object {
	merged := maps.Clone(base)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}
