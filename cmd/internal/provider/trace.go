package provider

import (
	"iter"

	"mockryx/internal/protocol"
)

// A trace is the shape of one trace, and its spans of tools.
type trace struct {
	spans   map[string]link // by id
	runs    []toolRun
	size    int
	touched moment

	claimed bool // it is a step's

	modelSpans    []string
	modelAnswered bool
	unread        []string // the names of the first spans that are neither a tool's nor a model's
}

// A link leads from a span to its parent, which is empty for a root.
type link struct {
	parent string
	remote bool // the parent is in another process, which may export nothing
}

// whole reports whether every span leads up to a root, or to the caller's span. A parent ends after its children, and so comes last.
func (t *trace) whole(caller string) bool {
	for _, up := range t.spans {
		if _, came := t.spans[up.parent]; !came && !up.remote && up.parent != "" && up.parent != caller {
			return false
		}
	}
	return true
}

// above yields the nearest ancestors of a span. The limit also ends a cycle.
func (t *trace) above(id string) iter.Seq[string] {
	const most = 8
	return func(yield func(string) bool) {
		for range most {
			id = t.spans[id].parent
			if id == "" || !yield(id) {
				return
			}
		}
	}
}

// modelCalls counts a call once, though a framework, its SDK and a gateway may each give it a span.
func (t *trace) modelCalls() (n int) {
	outer := map[string]bool{}
	for _, id := range t.modelSpans {
		for ancestor := range t.above(id) {
			outer[ancestor] = true
		}
	}
	for _, id := range t.modelSpans {
		if !outer[id] {
			n++
		}
	}
	return n
}

// toolRuns counts a run once, though a framework and the MCP client and server below it may each give it a span.
func (t *trace) toolRuns() (runs []protocol.ToolRun) {
	byID := map[string]toolRun{}
	for _, run := range t.runs {
		byID[run.span] = run
	}
	outerOf, inners := map[string]toolRun{}, map[string]int{}
	for _, run := range t.runs {
		for id := range t.above(run.span) {
			if outer, isTool := byID[id]; isTool {
				outerOf[run.span] = outer
				if outer.Name == run.Name {
					inners[id]++
				}
				break
			}
		}
	}
	for _, run := range t.runs {
		outer, within := outerOf[run.span]
		nested := within && outer.Name == run.Name && !outer.Failed
		run.Within = outer.Name
		// A retry inherits the trace of the run that started it. Only an MCP server has a clock of its own.
		run.Nested = nested && (run.byMCP || run.At <= outer.Ended)
		sameCall := run.byMCP || run.callID != "" && run.callID == outer.callID
		if !run.Nested || !sameCall || inners[outer.span] > 1 {
			runs = append(runs, run.ToolRun)
		}
	}
	return runs
}
