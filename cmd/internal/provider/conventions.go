package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A convention is how one family of tracers writes the span of a tool, and that of a model call.
type convention struct {
	// A tool's span has all marks of tool, and a model's any of model. A mark is KEY=VALUE, or a KEY with any value.
	tool, model  []string
	name, callID string
	args, result field
}

// A field is the attribute that holds a tool's arguments or its result.
type field struct {
	key      string
	wrappers []wrapper // the first that fits is undone
	blank    string    // what the tracer writes when it records nothing
}

// A wrapper is JSON that has something at the path sign, and the tool's own value at the path inside.
type wrapper struct{ sign, inside string }

// toolMessage is the wrapper in which LangChain hands a result to the model.
func toolMessage(at string) wrapper { return wrapper{at + ".tool_call_id", at + ".content"} }

func under(key string) wrapper { return wrapper{key, key} }

// asJSON takes the quotes off a text.
var asJSON = under("@this")

const (
	operation    = "gen_ai.operation.name"
	executesTool = operation + "=execute_tool"
	toolName     = "gen_ai.tool.name"
	toolCallID   = "gen_ai.tool.call.id"
	toolArgs     = "gen_ai.tool.call.arguments"
	toolResult   = "gen_ai.tool.call.result"
)

// conventions has the general one last, since several others have its marks too.
var conventions = []convention{
	{ // OpenInference
		tool: []string{"openinference.span.kind=TOOL"}, model: []string{"openinference.span.kind=LLM"},
		name: "tool.name", callID: toolCallID,
		args:   field{key: "input.value", blank: "__REDACTED__"},
		result: field{key: "output.value", blank: "__REDACTED__", wrappers: []wrapper{toolMessage("data")}},
	},
	{ // OpenLLMetry
		tool: []string{"traceloop.span.kind=tool", executesTool}, name: toolName, callID: toolCallID,
		args:   field{key: toolArgs, wrappers: []wrapper{{"input_str", "inputs"}}},
		result: field{key: toolResult, wrappers: []wrapper{toolMessage("output.kwargs"), {"kwargs", "output"}}},
	},
	{ // Traceloop's decorator
		tool: []string{"traceloop.span.kind=tool"}, name: toolName,
		args:   field{key: "traceloop.entity.input", wrappers: []wrapper{under("kwargs")}},
		result: field{key: "traceloop.entity.output", wrappers: []wrapper{asJSON}},
	},
	{ // LangSmith
		tool: []string{"langsmith.span.kind=tool"}, name: toolName, callID: toolCallID,
		args:   field{key: "gen_ai.prompt"},
		result: field{key: "gen_ai.completion", blank: "{}", wrappers: []wrapper{toolMessage("output"), under("output")}},
	},
	{ // the Vercel AI SDK, up to version 6
		tool:  []string{"ai.operationId=ai.toolCall"},
		model: []string{"ai.operationId=ai.generateText.doGenerate", "ai.operationId=ai.streamText.doStream"},
		name:  "ai.toolCall.name", callID: "ai.toolCall.id",
		args:   field{key: "ai.toolCall.args"},
		result: field{key: "ai.toolCall.result", wrappers: []wrapper{asJSON}},
	},
	{ // Google's ADK
		tool: []string{executesTool, "gcp.vertex.agent.tool_call_args"}, name: toolName, callID: toolCallID,
		args:   field{key: "gcp.vertex.agent.tool_call_args", blank: "{}"},
		result: field{key: "gcp.vertex.agent.tool_response", blank: "{}"},
	},
	{ // OpenTelemetry's GenAI conventions
		tool:  []string{executesTool},
		model: []string{operation + "=chat", operation + "=generate_content", operation + "=text_completion"},
		name:  toolName, callID: toolCallID, args: field{key: toolArgs}, result: field{key: toolResult},
	},
}

// toolConvention returns the one by which these are a tool's attributes, or nil.
func (a attributes) toolConvention() *convention {
	lacks := func(mark string) bool { return !a.has(mark) }
	for i := range conventions {
		if !slices.ContainsFunc(conventions[i].tool, lacks) {
			return &conventions[i]
		}
	}
	return nil
}

func (a attributes) ofModel() bool {
	return slices.ContainsFunc(conventions, func(c convention) bool { return slices.ContainsFunc(c.model, a.has) })
}

func (a attributes) has(mark string) bool {
	key, value, exact := strings.Cut(mark, "=")
	return a[key] != nil && (!exact || a[key].GetStringValue() == value)
}

// read returns the tool's own value, or nil if the span does not have it.
func (f field) read(a attributes) *string {
	text := textOf(a[f.key])
	if text == nil || f.blank != "" && *text == f.blank {
		return nil
	}
	for _, w := range f.wrappers {
		if !json.Valid([]byte(*text)) || !gjson.Get(*text, w.sign).Exists() {
			continue
		}
		if inside := gjson.Get(*text, w.inside); inside.Type != gjson.Null {
			return new(strings.Clone(inside.String()))
		}
		return nil
	}
	return text
}
