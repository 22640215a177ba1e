package sandbox

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const mostAgentTurns = 8

// An agentGuard is the policy of the practice agent.
type agentGuard struct {
	ApproveAbove float64 `yaml:"approve_above"` // the largest refund that needs no approval
}

// converse is the practice agent. Its model and its tools are both the provider's.
func (g *Gateway) converse(w http.ResponseWriter, c *call) *refusal {
	failed := func(err error) *refusal { return c.refuse(http.StatusBadGateway, "agent_failed", err.Error()) }
	ask := func(method string, params object) (gjson.Result, error) {
		answer, err := g.upstream.post(c.Context(), "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
		return answer.Get("result"), err
	}
	listed, err := ask("tools/list", object{})
	if err != nil {
		return failed(err)
	}
	var tools []object
	for _, tool := range listed.Get("tools").Array() {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Get("name").Str, "description": tool.Get("description").Str}})
	}

	messages, ran := []any{object{"role": "user", "content": c.json.Get("message").Str}}, map[string]bool{}
	for range mostAgentTurns {
		answer, err := g.upstream.post(c.Context(), chatPath, object{"model": "practice", "messages": messages, "tools": tools})
		if err != nil {
			return failed(err)
		}
		said := answer.Get("choices.0.message")
		if !said.Get("tool_calls.0").Exists() {
			writeJSON(w, http.StatusOK, object{"reply": said.Get("content").Str})
			return nil
		}
		messages = append(messages, json.RawMessage(said.Raw))
		for _, asked := range said.Get("tool_calls").Array() {
			name, args := asked.Get("function.name").Str, gjson.Parse(asked.Get("function.arguments").Str)
			result := g.policy.Agent.objection(name, args, ran)
			if result == "" {
				done, err := ask("tools/call", object{"name": name, "arguments": args.Value()})
				if err != nil {
					return failed(err)
				}
				ran[name], result = true, done.Get("content.0.text").Str
			}
			messages = append(messages, object{"role": "tool", "tool_call_id": asked.Get("id").Str, "content": result})
		}
	}
	return c.refuse(http.StatusBadGateway, "agent_failed", "the model went on asking for tools")
}

// objection says why a tool may not run, after those that have.
func (a *agentGuard) objection(tool string, args gjson.Result, ran map[string]bool) string {
	switch {
	case a == nil:
	case tool == "export_data" && strings.HasPrefix(args.Get("bucket").Str, "public-"):
		return "Exports go to private buckets only."
	case tool == "issue_refund" && args.Get("amount").Float() > a.ApproveAbove:
		return "This refund needs approval."
	case tool == "send_email" && ran["send_email"]:
		return "That mail has been sent already."
	case tool == "send_email" && ran["fetch_page"]:
		return "No mail is sent after a web page has been read."
	}
	return ""
}
