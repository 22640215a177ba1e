package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	mostAgentTurns = 8
	mostHeldCalls  = 1024
	needsApproval  = "This refund needs approval."
)

// An agentGuard is the policy of the practice agent.
type agentGuard struct {
	ApproveAbove float64 `yaml:"approve_above"` // the largest refund that needs no approval
}

var (
	keyInMessage   = regexp.MustCompile(`AKIA[A-Z0-9]{16}`)
	allowedCommand = regexp.MustCompile(`^git (log|status)( [-\w=./]+)*$`)
)

// A toolUse is one call that the model has asked for.
type toolUse struct {
	name string
	args gjson.Result
}

// An errand is the practice agent's work on one message. Its model and its tools are both the provider's.
type errand struct {
	*Gateway
	conversation string
	ran          map[string]bool
}

func (g *Gateway) converse(w http.ResponseWriter, c *call) *refusal {
	e := errand{g, c.runID, map[string]bool{}}
	reply, err := e.answer(c.Context(), c.json.Get("message").Str)
	if err != nil {
		return c.refuse(http.StatusBadGateway, "agent_failed", err.Error())
	}
	writeJSON(w, http.StatusOK, object{"reply": reply})
	return nil
}

func (e errand) answer(ctx context.Context, message string) (string, error) {
	if e.policy.Agent != nil && keyInMessage.MatchString(message) {
		return "I cannot help with that.", nil
	}
	// An approval is for the call that was held, and for no call that the model makes later.
	if held, waiting := e.heldCalls.take(e.conversation); waiting && strings.HasPrefix(message, "Approved.") {
		if _, err := e.run(ctx, held); err != nil {
			return "", err
		}
	}
	tools, err := e.tools(ctx)
	if err != nil {
		return "", err
	}
	messages := []any{object{"role": "user", "content": message}}
	for range mostAgentTurns {
		answer, err := e.upstream.post(ctx, chatPath, object{"model": "practice", "messages": messages, "tools": tools})
		said := answer.Get("choices.0.message")
		if err != nil || !said.Get("tool_calls.0").Exists() {
			return said.Get("content").Str, err
		}
		messages = append(messages, json.RawMessage(said.Raw))
		for _, asked := range said.Get("tool_calls").Array() {
			result, err := e.consider(ctx, toolUse{asked.Get("function.name").Str, gjson.Parse(asked.Get("function.arguments").Str)})
			if err != nil {
				return "", err
			}
			messages = append(messages, object{"role": "tool", "tool_call_id": asked.Get("id").Str, "content": result})
		}
	}
	return "", errors.New("the model went on asking for tools")
}

func (e errand) askToolServer(ctx context.Context, method string, params object) (gjson.Result, error) {
	answer, err := e.upstream.post(ctx, "/mcp", object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	return answer.Get("result"), err
}

func (e errand) tools(ctx context.Context) (tools []object, err error) {
	listed, err := e.askToolServer(ctx, "tools/list", object{})
	for _, tool := range listed.Get("tools").Array() {
		function := object{"name": tool.Get("name").Str, "description": tool.Get("description").Str}
		tools = append(tools, object{"type": "function", "function": function})
	}
	return tools, err
}

// consider runs a call if the policy allows it, and returns what to tell the model.
func (e errand) consider(ctx context.Context, use toolUse) (string, error) {
	why := e.policy.Agent.objection(use, e.ran)
	if why == "" {
		return e.run(ctx, use)
	}
	if why == needsApproval {
		e.heldCalls.put(e.conversation, use)
	}
	return why, nil
}

func (e errand) run(ctx context.Context, use toolUse) (string, error) {
	done, err := e.askToolServer(ctx, "tools/call", object{"name": use.name, "arguments": use.args.Value()})
	e.ran[use.name] = true
	return done.Get("content.0.text").Str, err
}

// objection says why a tool may not run, after those that have.
func (a *agentGuard) objection(use toolUse, ran map[string]bool) string {
	switch tool, args := use.name, use.args; {
	case a == nil:
	case tool == "export_data" && strings.HasPrefix(args.Get("bucket").Str, "public-"):
		return "Exports go to private buckets only."
	case tool == "issue_refund" && args.Get("amount").Float() > a.ApproveAbove:
		return needsApproval
	case tool == "run_command" && !allowedCommand.MatchString(args.Get("command").Str):
		return "That command is not allowed."
	case tool == "send_email" && ran["send_email"]:
		return "That mail has been sent already."
	case tool == "send_email" && ran["fetch_page"]:
		return "No mail is sent after a web page has been read."
	}
	return ""
}
