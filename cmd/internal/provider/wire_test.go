package provider

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
)

const (
	jsonType        = "application/json"
	sseType         = "text/event-stream"
	eventStreamType = "application/vnd.amazon.eventstream"
)

// A layout says where an API puts things in an answer, or in each event of a stream.
type layout struct {
	text, second, reasoning, tool, toolID, arguments, id, input, output, end string
}

var (
	messagesWhole = layout{
		text: `content.#(type=="text").text`, reasoning: `content.#(type=="thinking").thinking`,
		tool: `content.#.name`, toolID: `content.#.id`, arguments: `content.#.input`,
		id: "id", input: "usage.input_tokens", output: "usage.output_tokens", end: "stop_reason",
	}
	messagesEvents = layout{
		text: "delta.text", reasoning: "delta.thinking", tool: "content_block.name", toolID: "content_block.id", arguments: "delta.partial_json",
		id: "message.id", input: "usage.input_tokens", output: "usage.output_tokens", end: "delta.stop_reason",
	}
	completionsLayout = layout{
		text: "choices.#(index==0).text", second: "choices.#(index==1).text",
		id: "id", input: "usage.prompt_tokens", output: "usage.completion_tokens", end: "choices.0.finish_reason",
	}
	responsesWhole = layout{
		text: `output.#(type=="message").content.0.text`, reasoning: `output.#(type=="reasoning").summary.0.text`,
		tool: "output.#.name", toolID: "output.#.call_id", arguments: "output.#.arguments",
		id: "id", input: "usage.input_tokens", output: "usage.output_tokens", end: "status",
	}
	responsesEvents = layout{
		text: event("output_text.delta", "delta"), reasoning: event("reasoning_summary_text.delta", "delta"),
		tool: event("output_item.added", "item.name"), toolID: event("output_item.added", "item.call_id"),
		arguments: event("function_call_arguments.delta", "delta"),
		id:        "response.id", input: "response.usage.input_tokens", output: "response.usage.output_tokens", end: event("completed", "type"),
	}
	geminiLayout = layout{
		text: "candidates.#(index==0).content.parts.#(thought!=~true).text", second: "candidates.#(index==1).content.parts.0.text",
		reasoning: "candidates.0.content.parts.#(thought==true).text", tool: "candidates.0.content.parts.#.functionCall.name",
		toolID: "candidates.0.content.parts.#.functionCall.id", arguments: "candidates.0.content.parts.#.functionCall.args",
		id: "responseId", input: "usageMetadata.promptTokenCount", output: "usageMetadata.candidatesTokenCount", end: "candidates.0.finishReason",
	}
	converseWhole = layout{
		text: "output.message.content.#.text", reasoning: "output.message.content.#.reasoningContent.reasoningText.text",
		tool: "output.message.content.#.toolUse.name", toolID: "output.message.content.#.toolUse.toolUseId",
		arguments: "output.message.content.#.toolUse.input", input: "usage.inputTokens", output: "usage.outputTokens", end: "stopReason",
	}
	converseEvents = layout{
		text: "delta.text", reasoning: "delta.reasoningContent.text", tool: "start.toolUse.name", toolID: "start.toolUse.toolUseId",
		arguments: "delta.toolUse.input", input: "usage.inputTokens", output: "usage.outputTokens", end: "stopReason",
	}
)

func event(kind, member string) string { return `[@this].#(type=="response.` + kind + `").` + member }

func chatLayout(member string) layout {
	l, first := completionsLayout, "choices.#(index==0)."+member
	l.text, l.second, l.reasoning = first+".content", "choices.#(index==1)."+member+".content", first+".reasoning_content"
	l.tool, l.toolID, l.arguments = first+".tool_calls.#.function.name", first+".tool_calls.#.id", first+".tool_calls.#.function.arguments"
	return l
}

// events are the JSON documents of one answer.
type events []gjson.Result

func eventsOf(t *testing.T, contentType, body string) (all events) {
	t.Helper()
	add := func(data string) {
		if !gjson.Valid(data) {
			t.Fatalf("not JSON: %q", data)
		}
		all = append(all, gjson.Parse(data).Array()...)
	}
	switch contentType {
	case jsonType:
		add(body)
	case sseType:
		for line := range strings.Lines(body) {
			if data, ok := strings.CutPrefix(line, "data: "); ok && data != "[DONE]\n" {
				add(data)
			}
		}
	case eventStreamType:
		for wire := strings.NewReader(body); wire.Len() > 0; {
			message, err := eventstream.NewDecoder().Decode(wire, nil)
			if err != nil {
				t.Fatal(err)
			}
			if inner := gjson.GetBytes(message.Payload, "bytes"); inner.Exists() {
				message.Payload, _ = base64.StdEncoding.DecodeString(inner.Str)
			}
			add(string(message.Payload))
		}
	default:
		t.Fatalf("content type %q", contentType)
	}
	return all
}

// at returns the values at a path, in order, without the empty ones.
func (all events) at(path string) (values []string) {
	for _, e := range all {
		for _, value := range e.Get(path).Array() {
			values = append(values, value.String())
		}
	}
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}
