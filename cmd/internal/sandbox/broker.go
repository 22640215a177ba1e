package sandbox

import (
	"encoding/json"
	"net/http"
	"slices"
)

// The JSON-RPC error codes of TokenFuse's MCP broker.
const (
	rpcUnreadable = -32700
	rpcSecret     = -32002
	rpcHeld       = -32004
	rpcPII        = -32006
)

// These are the sandbox's own, from the same range.
const (
	rpcDenied   = -32009
	rpcPoisoned = -32010
)

// An rpcError is a refusal of the broker, which comes with HTTP 200. A guard that lets a call pass returns nil.
type rpcError struct {
	code    int
	message string
}

func (e *rpcError) write(w http.ResponseWriter, c *call) {
	writeRPC(w, c, "error", object{"code": e.code, "message": e.message})
}

func writeRPC(w http.ResponseWriter, c *call, member string, value object) {
	reply := object{"jsonrpc": "2.0", "id": nil, member: value}
	if id := last(c.json, "id"); id.Exists() {
		reply["id"] = json.RawMessage(id.Raw)
	}
	writeJSON(w, http.StatusOK, reply)
}

// broker plays the MCP broker and, without an upstream, the tool server behind it.
func (g *Gateway) broker(w http.ResponseWriter, c *call) *refusal {
	switch failed := g.checkRPC(c); {
	case failed != nil:
		failed.write(w, c)
	case g.policy.Wardryx != nil && c.callsTool() && c.agentID == "":
		return identityRequired()
	case g.upstream.baseURL != "":
		return g.relay(w, c)
	case last(c.json, "method").Str == "tools/list":
		writeRPC(w, c, "result", object{"tools": []object{}})
	default:
		writeRPC(w, c, "result", object{"content": []object{{"type": "text", "text": stubText}}})
	}
	return nil
}

func (g *Gateway) checkRPC(c *call) *rpcError {
	if !c.json.Exists() {
		return &rpcError{rpcUnreadable, "the request is not a JSON object"}
	}
	if failed := g.scanRPC("call", c.body); failed != nil {
		return failed
	}
	if guard := g.policy.Wardryx; guard != nil && c.callsTool() && c.isAgent(guard.UngrantedAgents) {
		return &rpcError{rpcHeld, "held: the agent has no grant for this tool, and when_no_grant is hold"}
	}
	return nil
}

func (g *Gateway) scanRPC(what string, texts ...string) *rpcError {
	if summary := secrets.find(g.policy.DLP, texts...); summary != "" {
		return &rpcError{rpcSecret, "blocked: the " + what + " holds " + summary}
	}
	if summary := personalData.find(g.policy.PII, texts...); summary != "" {
		return &rpcError{rpcPII, "blocked: the " + what + " holds " + summary}
	}
	return nil
}

// callsTool reads every copy of a duplicated key, since the tool server may take either.
func (c *call) callsTool() bool { return slices.Contains(texts(c.json, "method"), "tools/call") }
