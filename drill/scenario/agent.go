package scenario

import (
	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
)

var (
	agentKeys  = []string{"name", "message", "tools"}
	servedKeys = []string{"name", "description", "input_schema", "result"}
	ranKeys    = []string{"name", "args", "result", "count"}
)

func (r *reader) agent(n *yaml.Node, s *Step) {
	f := r.Fields(n, "agent", agentKeys)
	s.Agent = Agent{Name: r.word(r.Required(f, "name"), "name"), Message: r.text(r.Required(f, "message"), "message")}
	if tools := f.Optional("tools"); tools != nil {
		s.Agent.Tools = r.each(tools, "agent.tools", r.definedTool("a tool", servedKeys))
	}
}

// DrivesAgent reports whether an agent acts on the step, so that expect.tools is about the tools that ran.
func (s *Step) DrivesAgent() bool { return s.Kind == KindAgent || s.Kind == KindSignal }

// playOnce makes a script of tool calls the first turn. Played at every call, it would keep an agent looping.
func (s *Script) playOnce() {
	if s != nil && s.Wire["tool_calls"] != nil {
		s.Wire = map[string]any{"turns": []any{s.Wire}}
	}
}

// order reads tools_in_order, where a name alone will do for an entry.
func (r *reader) order(n *yaml.Node) (tools []assert.ToolCalls) {
	before := r.Faults
	for _, item := range r.Items(n, "expect.tools_in_order") {
		if item.Kind == yaml.ScalarNode {
			tools = append(tools, assert.ToolCalls{Name: r.matcher(item, "a tool"), Count: match.AtLeastOne})
		} else {
			tools = append(tools, r.toolCalls(item, "a tool that ran", ranKeys[:3]))
		}
	}
	if n != nil && len(tools) < 2 && r.Faults == before {
		r.Fail(n, "for one tool, use expect.tools", "an order needs at least two tools")
	}
	return tools
}
