package provider

import (
	"cmp"
	"encoding/json"
	"math"

	"mockryx/internal/protocol"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
)

const (
	maxSpanBytes = 64 << 20
	spanOverhead = 256
)

// A traceTable keeps the newest traces, since an agent may name its own only when it answers.
type traceTable struct {
	byID *simplelru.LRU[string, *trace]
	size int
	// forgotten is when a trace that is no longer here last got a span.
	forgotten moment
}

func newTraceTable() *traceTable {
	t := new(traceTable)
	t.byID, _ = simplelru.NewLRU(math.MaxInt, func(_ string, old *trace) { // only a size below one is an error
		t.size, t.forgotten = t.size-old.size, max(t.forgotten, old.touched)
	})
	return t
}

func (t *traceTable) get(id string) *trace {
	found, known := t.byID.Get(id)
	if !known {
		found = &trace{spans: map[string]link{}, size: spanOverhead}
		t.size += found.size
		t.byID.Add(id, found)
	}
	return found
}

func (t *traceTable) claim(id string) { t.get(id).claimed = true }

// strayRuns returns the runs in traces that are no step's, each kind once. An agent may have started such a trace for one of ours.
func (t *traceTable) strayRuns(since moment) (runs []protocol.ToolRun) {
	kinds := map[[3]string]bool{}
	for _, other := range t.byID.Values() {
		for _, run := range other.runs {
			kind := [3]string{run.Name, *cmp.Or(run.Args, new(string)), *cmp.Or(run.Result, new(string))}
			if !other.claimed && other.touched > since && !kinds[kind] {
				run.Unsure, kinds[kind] = true, true
				runs = append(runs, run.ToolRun)
			}
		}
	}
	return runs
}

func (t *traceTable) add(spans []*traces.Span, now moment) {
	for _, span := range spans {
		into, id := t.get(idText(span.GetTraceId())), idText(span.GetSpanId())
		if _, resent := into.spans[id]; resent {
			continue
		}
		remote := span.GetFlags()&uint32(traces.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK) != 0
		into.spans[id], into.touched = link{idText(span.GetParentSpanId()), remote}, now
		size := spanOverhead
		switch run, operation := runOf(span); operation {
		case "execute_tool":
			into.runs, size = append(into.runs, run), size+sizeOf(run.ToolRun)
		case "chat", "generate_content", "text_completion":
			into.modelSpans, into.modelAnswered = append(into.modelSpans, id), into.modelAnswered || !run.Failed
		}
		into.size += size
		for t.size += size; t.size > maxSpanBytes; {
			t.byID.RemoveOldest()
		}
	}
}

// runOf reads a span by the GenAI conventions. Its name tells nothing, since MCP's spans have another.
func runOf(span *traces.Span) (run toolRun, operation string) {
	values := map[string]*common.AnyValue{}
	for _, attribute := range span.GetAttributes() {
		values[attribute.GetKey()] = attribute.GetValue()
	}
	// pydantic-ai gives a span also to a call that it puts off, as for an approval.
	deferral := values["pydantic_ai.tool.deferral.name"]
	run.ToolRun = protocol.ToolRun{
		Span: true, Name: values["gen_ai.tool.name"].GetStringValue(),
		At: int64(span.GetStartTimeUnixNano()), Ended: int64(span.GetEndTimeUnixNano()),
		Args: textOf(values["gen_ai.tool.call.arguments"]), Result: textOf(cmp.Or(values["gen_ai.tool.call.result"], deferral)),
		Failed: span.GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR || values["error.type"] != nil || deferral != nil,
	}
	run.span, run.callID = idText(span.GetSpanId()), clip(values["gen_ai.tool.call.id"].GetStringValue())
	run.byMCP = values["mcp.method.name"] != nil
	return run, values["gen_ai.operation.name"].GetStringValue()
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
