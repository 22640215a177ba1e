package provider

import (
	"cmp"
	"math"
	"slices"

	"mockryx/internal/protocol"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
)

const (
	maxSpanBytes = 64 << 20
	spanOverhead = 256
	mostUnread   = 8
	// mergedTools is the span in which Google's ADK sums up tools that have spans of their own.
	mergedTools = "(merged tools)"
)

// A traceTable keeps the newest traces, since an agent may name its own only when it answers.
type traceTable struct {
	byID *simplelru.LRU[string, *trace]
	size int
	sole soleArguments
	// forgotten is when a trace that is no longer here last got a span.
	forgotten moment
}

func newTraceTable() *traceTable {
	t := &traceTable{sole: newSoleArguments()}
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
		size := spanOverhead + t.read(span, into)
		into.size += size
		for t.size += size; t.size > maxSpanBytes; {
			t.byID.RemoveOldest()
		}
	}
}

// read notes what kind of span it is, and returns the bytes that this takes.
func (t *traceTable) read(span *traces.Span, into *trace) (size int) {
	a := attributesOf(span.GetAttributes())
	switch c := a.toolConvention(); {
	case c != nil && a[c.name].GetStringValue() != mergedTools:
		run := runOf(span, a, c)
		t.sole.restore(&run)
		into.runs = append(into.runs, run)
		return sizeOf(run.ToolRun)
	case a.ofModel():
		t.sole.learn(a)
		into.modelSpans = append(into.modelSpans, idText(span.GetSpanId()))
		into.modelAnswered = into.modelAnswered || !failed(span, a)
	case len(into.unread) < mostUnread && !slices.Contains(into.unread, clip(span.GetName())):
		into.unread = append(into.unread, clip(span.GetName()))
	}
	return 0
}
