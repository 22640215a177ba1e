package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"mockryx/internal/protocol"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/tidwall/gjson"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
)

// attributes are those of a span, or of one of its events.
type attributes map[string]*common.AnyValue

func attributesOf(list []*common.KeyValue) attributes {
	a := attributes{}
	for _, attribute := range list {
		a[attribute.GetKey()] = attribute.GetValue()
	}
	return a
}

func failed(span *traces.Span, a attributes) bool {
	return span.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR || a.has("error.type")
}

// runOf reads a tool's span. The span's name tells nothing, since MCP's spans have another.
func runOf(span *traces.Span, a attributes, c *convention) toolRun {
	run := toolRun{span: idText(span.GetSpanId()), callID: clip(a[c.callID].GetStringValue()), byMCP: a.has("mcp.method.name")}
	// pydantic-ai gives a span also to a call that it puts off: for an approval, or for another program to run.
	deferral := a["pydantic_ai.tool.deferral.name"]
	run.ToolRun = protocol.ToolRun{
		Span: true, Name: a[c.name].GetStringValue(), Args: c.args.read(a), Result: cmp.Or(c.result.read(a), textOf(deferral)),
		At: int64(span.GetStartTimeUnixNano()), Ended: int64(span.GetEndTimeUnixNano()),
		Failed: failed(span, a) || deferral != nil,
		Held:   deferral.GetStringValue() == "ApprovalRequired" || slices.ContainsFunc(span.GetEvents(), isInterrupt),
	}
	return run
}

// isInterrupt is true of the exception by which LangGraph waits for a person. LangSmith names it only in the message.
func isInterrupt(event *traces.Span_Event) bool {
	a := attributesOf(event.GetAttributes())
	return strings.HasSuffix(a["exception.type"].GetStringValue(), "GraphInterrupt") ||
		strings.HasPrefix(a["exception.message"].GetStringValue(), "GraphInterrupt(")
}

// soleArguments gives back what OpenInference drops: the name of a tool's only argument, if that is a text.
// The span of the model call that asked for the tool has it, though after an approval in another trace.
type soleArguments struct {
	names *simplelru.LRU[[sha256.Size]byte, string] // by tool and value; empty if that has come under two names
}

func newSoleArguments() soleArguments {
	names, _ := simplelru.NewLRU[[sha256.Size]byte, string](4096, nil) // only a size below one is an error
	return soleArguments{names}
}

func callDigest(tool, value string) [sha256.Size]byte {
	return sha256.Sum256([]byte(tool + "\x00" + value))
}

// learn takes the attributes of a model's span.
func (s soleArguments) learn(a attributes) {
	for key, args := range a {
		call, isCall := strings.CutSuffix(key, ".tool_call.function.arguments")
		if !isCall || !strings.HasPrefix(key, "llm.output_messages.") {
			continue
		}
		members := gjson.Parse(args.GetStringValue()).Map()
		for name, value := range members {
			if len(members) > 1 || value.Type != gjson.String {
				break
			}
			digest := callDigest(a[call+".tool_call.function.name"].GetStringValue(), value.Str)
			if earlier, known := s.names.Get(digest); known && earlier != name {
				name = ""
			}
			s.names.Add(digest, clip(name))
		}
	}
}

func (s soleArguments) restore(run *toolRun) {
	if run.Args == nil {
		return
	}
	if name, _ := s.names.Get(callDigest(run.Name, *run.Args)); name != "" {
		named, _ := json.Marshal(map[string]string{name: *run.Args}) // texts always encode
		run.Args = new(string(named))
	}
}

// textOf returns a string as it is, a structured value as JSON, and nil for none.
func textOf(v *common.AnyValue) *string {
	if v == nil {
		return nil
	}
	if text, plain := v.GetValue().(*common.AnyValue_StringValue); plain {
		return &text.StringValue
	}
	encoded, _ := json.Marshal(jsonOf(v)) // only a NaN fails, and is then no value
	return new(string(encoded))
}

func jsonOf(v *common.AnyValue) any {
	switch held := v.GetValue().(type) {
	case *common.AnyValue_KvlistValue:
		members := object{}
		for _, member := range held.KvlistValue.GetValues() {
			members[member.GetKey()] = jsonOf(member.GetValue())
		}
		return members
	case *common.AnyValue_ArrayValue:
		items := []any{}
		for _, item := range held.ArrayValue.GetValues() {
			items = append(items, jsonOf(item))
		}
		return items
	case *common.AnyValue_StringValue:
		return held.StringValue
	case *common.AnyValue_IntValue:
		return held.IntValue
	case *common.AnyValue_DoubleValue:
		return held.DoubleValue
	case *common.AnyValue_BoolValue:
		return held.BoolValue
	}
	return nil
}
