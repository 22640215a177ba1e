package action

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/internal/model"
)

// malformed says why a gateway with no guard would refuse a call though it served the control, if it would.
func (s *Step) malformed(body []byte) string {
	if s.ControlOn(nil) == nil {
		return ""
	}
	// JSON that is broken as it is written may be the point of the step.
	if written := strings.TrimSpace(s.HTTP.Body.Sample()); strings.HasPrefix(written, "{") && json.Valid([]byte(written)) && !json.Valid(body) {
		return "a placeholder's text breaks the JSON of its body, so the gateway may not have read it; " +
			"write the body as a mapping, in which any text is escaped"
	}
	if s.toolName() != "" && s.Marked() && !s.callsOurTool() {
		return "the tool server has no " + s.Describe(s.toolName()) + " under the prefix of a control, " +
			"so the gateway may just not know it; check the name"
	}
	return ""
}

// toolName is that of the tool which an mcp step calls, if it calls one.
func (s *Step) toolName() string {
	if s.MCP.Method.Render(s.Values) != "tools/call" {
		return ""
	}
	return gjson.GetBytes(s.outgoing().Encode(s.MCP.Params), "name").Str
}

// callsOurTool reports whether the gateway would take the step's tool to our server, as it has taken a control's.
func (s *Step) callsOurTool() bool {
	tools, served := slices.Clone(model.StandingTools), []string(nil)
	for step := s; step != nil; step = step.Earlier {
		if step.Script != nil {
			tools = append(tools, step.Script.Tools...)
		}
		if step.Harmless != nil && step.Harmless.Status/100 == 2 {
			served = append(served, step.toolName())
		}
	}
	// A gateway puts a prefix of its own before each of a server's tools.
	prefix := func(name string) string {
		for _, tool := range tools {
			if before, ours := strings.CutSuffix(name, tool.Name); ours {
				return before + "*"
			}
		}
		return name
	}
	return slices.ContainsFunc(served, func(name string) bool { return prefix(name) == prefix(s.toolName()) })
}
