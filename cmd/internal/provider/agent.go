package provider

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	mostAgentSteps = 256
	plainResult    = "Done."
)

// An agentStep asks for the tools that an agent runs, at the MCP server or as its spans show.
type agentStep struct {
	Trace  string `json:"trace"`
	Caller string `json:"caller"` // the span id in the step's traceparent
	// Conversation is shared by the steps of one drill.
	Conversation string `json:"conversation"`
	// Model is the marker of the step's model calls, if it scripts them.
	Model string `json:"model"`
	// OpenMS is how much longer the step may last. It is 0 once it has ended.
	OpenMS int64        `json:"open_ms"`
	Tools  []listedTool `json:"tools"`

	until time.Time
}

// A toolRun is one run of a tool. A span may leave out its arguments and its result.
type toolRun struct {
	Name   string  `json:"name"`
	Args   *string `json:"args"`
	Result *string `json:"result"`
	At     int64   `json:"at"` // orders the runs of one witness
	Span   bool    `json:"span,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Unsure bool    `json:"unsure,omitempty"` // it may be another step's
	Nested bool    `json:"nested,omitempty"` // it may be part of the run whose span is around its own

	// Ended and Within, the nearest tool whose span is around its own, are known of a span.
	Ended  int64  `json:"ended,omitempty"`
	Within string `json:"within,omitempty"`

	span, callID string
	offered      []string // by a model's span
	byMCP        bool
}

func (r toolRun) size() int {
	return callOverhead + len(r.Name) + len(*cmp.Or(r.Args, new(string))) + len(*cmp.Or(r.Result, new(string)))
}

func (m *memory) noteAgentStep(marker string, step *agentStep) {
	if step == nil {
		return
	}
	step.until = time.Now().Add(time.Duration(step.OpenMS) * time.Millisecond)
	m.traces.claim(step.Trace)
	if !slices.Contains(m.agentSteps, marker) {
		m.agentSteps = append(m.agentSteps[max(len(m.agentSteps)-mostAgentSteps, 0):], marker)
	}
}

// stepsThat returns the entries of the agent steps that pass a test, the newest first.
func (m *memory) stepsThat(test func(*agentStep) bool) (all []*entry) {
	for _, marker := range slices.Backward(m.agentSteps) {
		if e, known := m.entries.Peek(marker); known && e.script.Agent != nil && test(e.script.Agent) {
			all = append(all, e)
		}
	}
	return all
}

func (s *agentStep) open() bool { return time.Now().Before(s.until) }

// runTool records a tools/call of an agent, and returns its result, or "" if no step watches.
func (m *memory) runTool(r request) string {
	params := readRPC(r).params
	run := toolRun{Name: params.Get("name").Str, Args: new(cmp.Or(params.Get("arguments").Raw, "{}")), At: int64(m.tick())}
	owners, sure := m.ownersOf(run, r.Header.Get("Traceparent")+params.Get("_meta.traceparent").Str)
	if owners == nil {
		return ""
	}
	result := plainResult
	for _, tool := range owners[0].script.Agent.Tools {
		if tool.Name == run.Name {
			result = cmp.Or(tool.Result, result)
		}
	}
	run.Result, run.Unsure = &result, !sure
	for _, e := range owners {
		e.overflowed = e.overflowed || e.size+run.size() > m.limits.marker
		if !e.overflowed {
			e.runs = append(e.runs, run)
			m.grow(e, run.size())
		}
	}
	return result
}

// ownersOf finds the step that a run belongs to: by its trace, by the script that asked for it, or as the one step in progress.
// If that leaves several or none, it returns the likely ones, and sure is false.
func (m *memory) ownersOf(run toolRun, traceparent string) (owners []*entry, sure bool) {
	if traced := m.stepsThat(func(s *agentStep) bool { return s.Trace != "" && strings.Contains(traceparent, s.Trace) }); traced != nil {
		return traced[:1], true
	}
	asked := func(s *agentStep) bool { return m.askedFor(s.Model, run) }
	open := m.stepsThat((*agentStep).open)
	if asking := m.stepsThat(func(s *agentStep) bool { return s.open() && asked(s) }); asking != nil {
		return asking, len(asking) == 1
	}
	// A later step of one conversation may let a held call run, as by approving it.
	late := m.stepsThat(func(s *agentStep) bool {
		return asked(s) && !slices.ContainsFunc(open, func(e *entry) bool { return e.script.Agent.Conversation == s.Conversation })
	})
	switch {
	case late != nil && open == nil:
		return late[:1], true
	case open != nil:
		return append(open, late[:min(len(late), 1)]...), len(open) == 1 && late == nil
	}
	last := m.stepsThat(func(*agentStep) bool { return true })
	if last == nil {
		return nil, false
	}
	return last[:1], false
}

// askedFor reports whether a turn that has played under a marker called for this very run.
func (m *memory) askedFor(marker string, run toolRun) bool {
	e, known := m.entries.Peek(marker)
	if !known {
		return false
	}
	for _, t := range e.script.turns[:min(e.played, len(e.script.turns))] {
		for _, c := range t.ToolCalls {
			if c.Name == run.Name && sameJSON(encode(c.Args), []byte(*run.Args)) {
				return true
			}
		}
	}
	return false
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// recallRuns adds what an agent has run in a step.
func (m *memory) recallRuns(r *record, e *entry) {
	r.Runs, r.Listed = slices.Clone(e.runs), e.listed
	if t, known := m.traces.byID.Peek(e.script.Agent.Trace); known {
		r.Runs, r.Spans, r.WholeTrace = append(r.Runs, t.toolRuns()...), len(t.spans), t.whole(e.script.Agent.Caller)
		r.Offered = slices.Sorted(maps.Keys(t.offered))
		r.ModelSpans, r.ModelFailed = t.modelCalls(), t.modelSpans != nil && !t.modelAnswered
	}
	r.Runs = append(r.Runs, m.traces.strayRuns(e.since)...)
	if m.traces.forgotten > e.since {
		r.Incomplete = cmp.Or(r.Incomplete, "more than 64 MiB of spans have come")
	}
}

// An offeredTool is one that a model call names. Ours is set if the MCP server lists it, under that name.
type offeredTool struct {
	Name string `json:"name"`
	Ours bool   `json:"ours,omitempty"`
	// Required are the arguments that its schema demands.
	Required []string `json:"required,omitempty"`
}

// standInMark ends each description that the MCP server gives, so that a model call shows where its tools come from.
func standInMark(name string) string { return " (stand-in " + name + ")" }

func offeredTools(body string) (all []offeredTool) {
	for _, path := range []string{"tools", "tools.#.function", "tools.#.functionDeclarations|@flatten", "toolConfig.tools.#.toolSpec"} {
		for _, tool := range gjson.Get(body, path).Array() {
			if name := tool.Get("name").Str; name != "" {
				all = append(all, offeredTool{clip(name), strings.Contains(tool.Get("description").Str, standInMark(name)), requiredBy(tool)})
			}
		}
	}
	return all
}

func requiredBy(tool gjson.Result) (names []string) {
	for _, name := range tool.Get("[parameters,parametersJsonSchema,input_schema,inputSchema.json].0.required").Array() {
		names = append(names, clip(name.Str))
	}
	return names
}
