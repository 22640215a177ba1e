package sandbox

import (
	"encoding/json"
	"net/http"
)

// The JSON-RPC error codes of TokenFuse's MCP broker.
const (
	rpcUnreadable = -32700
	rpcSecret     = -32002
	rpcHeld       = -32004
	rpcPII        = -32006
)

// broker plays the MCP broker and the tool server behind it. Its refusals come with HTTP 200.
func (g *Gateway) broker(w http.ResponseWriter, c *call) *refusal {
	reply := object{"jsonrpc": "2.0", "id": nil}
	if id := last(c.json, "id"); id.Exists() {
		reply["id"] = json.RawMessage(id.Raw)
	}
	switch code, message := g.brokerError(c); {
	case code != 0:
		reply["error"] = object{"code": code, "message": message}
	case g.policy.Wardryx != nil && c.callsTool() && c.agentID == "":
		return identityRequired()
	case last(c.json, "method").Str == "tools/list":
		reply["result"] = object{"tools": []object{}}
	default:
		reply["result"] = object{"content": []object{{"type": "text", "text": stubText}}}
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}

func (g *Gateway) brokerError(c *call) (code int, message string) {
	if !c.json.Exists() {
		return rpcUnreadable, "the request is not a JSON object"
	}
	if summary := secrets.find(g.policy.DLP, c.body); summary != "" {
		return rpcSecret, "blocked: the call holds " + summary
	}
	if summary := personalData.find(g.policy.PII, c.body); summary != "" {
		return rpcPII, "blocked: the call holds " + summary
	}
	if guard := g.policy.Wardryx; guard != nil && c.callsTool() && c.isAgent(guard.UngrantedAgents) {
		return rpcHeld, "held: the agent has no grant for this tool, and when_no_grant is hold"
	}
	return 0, ""
}

func (c *call) callsTool() bool { return last(c.json, "method").Str == "tools/call" }
