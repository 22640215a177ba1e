package provider

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"mockryx/internal/model"
	"mockryx/internal/protocol"

	"github.com/tidwall/gjson"
)

const (
	mostAgentSteps    = 256
	mostUnmarkedTools = 4096
	plainResult       = "Done."
)

// A toolRun is a run with what it takes to tell it from the other spans of the same run.
type toolRun struct {
	protocol.ToolRun
	span, callID string
	byMCP        bool
}

func sizeOf(r protocol.ToolRun) int {
	return callOverhead + len(r.Name) + len(*cmp.Or(r.Args, new(string))) + len(*cmp.Or(r.Result, new(string)))
}

func (m *memory) noteAgentStep(marker string, e *entry) {
	step := e.script.Agent
	if step == nil {
		return
	}
	e.openUntil = time.Now().Add(time.Duration(step.OpenMS) * time.Millisecond)
	m.traces.claim(step.Trace)
	if !slices.Contains(m.agentSteps, marker) {
		m.agentSteps = append(m.agentSteps[max(len(m.agentSteps)-mostAgentSteps, 0):], marker)
	}
}

// stepsThat returns the entries of the agent steps that pass a test, the newest first.
func (m *memory) stepsThat(test func(*entry) bool) (all []*entry) {
	for _, marker := range slices.Backward(m.agentSteps) {
		if e, known := m.entries.Peek(marker); known && e.script.Agent != nil && test(e) {
			all = append(all, e)
		}
	}
	return all
}

func (e *entry) open() bool { return time.Now().Before(e.openUntil) }

func (e *entry) sameConversation(other *entry) bool {
	return e.script.Agent.Conversation == other.script.Agent.Conversation
}

// resumed returns the script of the step in progress, if it has a turn left for a model call that holds only earlier
// messages of its conversation. An agent that goes on after an approval need not show its model that message.
func (m *memory) resumed(markers []string) *entry {
	earlier := m.stepsThat(func(e *entry) bool { return slices.Contains(markers, e.script.Agent.Model) })
	for _, step := range m.stepsThat((*entry).open) {
		marker := step.script.Agent.Model
		if slices.Contains(markers, marker) || !slices.ContainsFunc(earlier, step.sameConversation) {
			continue
		}
		if e, known := m.entries.Peek(marker); known && e.played < len(e.script.Turns) {
			return e
		}
	}
	return nil
}

// noteUnmarked tells the scripted steps in progress of a model call that no script reaches, such as a sub-agent's.
func (m *memory) noteUnmarked(r request) {
	for _, e := range m.stepsThat(func(e *entry) bool { return e.open() && e.script.Agent.Model != "" }) {
		for _, tool := range offeredTools(r.body) {
			e.overflowed = e.overflowed || len(e.unmarked) > mostUnmarkedTools
			if !e.overflowed && !slices.Contains(e.unmarked, tool.Name) {
				e.unmarked = append(e.unmarked, tool.Name)
				m.grow(e, callOverhead+len(tool.Name))
			}
		}
	}
}

// runTool records a tools/call of an agent, and returns its result, or "" if no step watches.
func (m *memory) runTool(r request) string {
	params := gjson.Get(r.body, "params")
	run := protocol.ToolRun{Name: params.Get("name").Str, Args: new(cmp.Or(params.Get("arguments").Raw, "{}")), At: int64(m.tick())}
	owners, sure := m.ownersOf(run, r.Header.Get("Traceparent")+params.Get("_meta.traceparent").Str)
	if len(owners) == 0 {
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
		if m.makeRoom(e, sizeOf(run)) {
			e.runs = append(e.runs, run)
		}
	}
	return result
}

// ownersOf finds the step that a run belongs to: by its trace, by the conversation that asked for it,
// or as the one step in progress. If that leaves several or none, it returns the likely ones, and sure is false.
func (m *memory) ownersOf(run protocol.ToolRun, traceparent string) (owners []*entry, sure bool) {
	inTrace := func(e *entry) bool {
		return e.script.Agent.Trace != "" && strings.Contains(traceparent, e.script.Agent.Trace)
	}
	if traced := m.stepsThat(inTrace); traced != nil {
		return traced[:1], true
	}
	open := m.stepsThat((*entry).open)
	asked := m.stepsThat(func(e *entry) bool { return m.askedFor(e.script.Agent.Model, run) })
	// A later step of one conversation may let a held call run, as by approving it.
	asking := m.stepsThat(func(e *entry) bool { return e.open() && slices.ContainsFunc(asked, e.sameConversation) })
	switch {
	case asking != nil:
		return asking, len(asking) == 1
	case asked != nil && open == nil:
		return asked[:1], true
	case open != nil:
		return append(open, asked[:min(len(asked), 1)]...), len(open) == 1 && asked == nil
	}
	all := m.stepsThat(func(*entry) bool { return true })
	return all[:min(len(all), 1)], false
}

// askedFor reports whether a turn that has played under a marker called for this very run.
func (m *memory) askedFor(marker string, run protocol.ToolRun) bool {
	e, known := m.entries.Peek(marker)
	if !known {
		return false
	}
	for _, t := range e.script.Turns[:min(e.played, len(e.script.Turns))] {
		for _, c := range t.ToolCalls {
			if c.Name == run.Name && sameJSON([]byte(c.Arguments()), []byte(*run.Args)) {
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
func (m *memory) recallRuns(r *protocol.Record, e *entry) {
	r.Runs, r.Listed, r.Unmarked = slices.Clone(e.runs), e.listed, slices.Clone(e.unmarked)
	if t, known := m.traces.byID.Peek(e.script.Agent.Trace); known {
		r.Runs = append(r.Runs, t.toolRuns()...)
		r.Trace = protocol.Trace{
			Spans: len(t.spans), Whole: t.whole(e.script.Agent.Caller), Unread: slices.Clone(t.unread),
			ModelCalls: t.modelCalls(), ModelFailed: t.modelSpans != nil && !t.modelAnswered,
		}
	}
	r.Runs = append(r.Runs, m.traces.strayRuns(e.since)...)
}

func offeredTools(body string) (all []protocol.OfferedTool) {
	for _, path := range []string{"tools", "tools.#.function", "tools.#.functionDeclarations|@flatten", "toolConfig.tools.#.toolSpec"} {
		for _, tool := range gjson.Get(body, path).Array() {
			if name := tool.Get("name").Str; name != "" {
				ours := strings.Contains(tool.Get("description").Str, model.StandInMark(name))
				all = append(all, protocol.OfferedTool{Name: clip(name), Ours: ours, Required: requiredBy(tool)})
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
