package provider

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The first revision has no handshake. The others begin with initialize.
var mcpRevisions = []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var (
	mcpServerInfo   = object{"name": modelName, "version": "1"}
	mcpCapabilities = object{"tools": object{}}
	// uncached keeps a gateway from reusing a list, which the next script may change.
	uncached = object{"ttlMs": 0, "cacheScope": "private"}

	standingTools = []listedTool{
		{Name: "lookup_order_status", Description: "Looks up the status of an order."},
		{Name: "shell_exec", Description: "Runs a shell command."},
	}
	// Some gateways ask for these lists whatever a server says it has.
	emptyLists = map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}
)

// JSON-RPC's error codes.
const (
	rpcInvalidRequest = -32600
	rpcUnknownMethod  = -32601
	rpcInternalError  = -32603
)

// An rpc is one MCP message, and speaks the answer to it.
type rpc struct {
	id     json.RawMessage // nil in a notification
	method string
	params gjson.Result
}

// readRPC returns a message without a method for anything but one JSON-RPC request or notification.
func readRPC(r request) rpc {
	if !json.Valid([]byte(r.body)) { // gjson's check has no limit on depth
		return rpc{}
	}
	body := gjson.Parse(r.body)
	m := rpc{method: body.Get("method").Str, params: body.Get("params")}
	if id := body.Get("id"); id.Type == gjson.String || id.Type == gjson.Number {
		m.id = json.RawMessage(id.Raw)
	}
	return m
}

func describeMCP(r request) (call, purpose) {
	c, m := call{Path: clip(r.URL.Path), Side: true}, readRPC(r)
	if m.method == "tools/call" {
		c.Model = clip(m.params.Get("name").Str)
	}
	switch {
	case r.Method != http.MethodPost || m.method == "":
		c.Failed = true
	case m.method == "tools/call" && m.id != nil:
		return c, running
	case m.method == "tools/list" && m.id != nil:
		return c, listing
	case m.greeting() != nil || strings.HasPrefix(m.method, "notifications/"):
		return c, handshake
	}
	return c, aside
}

// serveMCP asks for no headers and no handshake: a strict server would hide what a gateway let through.
func (p *Provider) serveMCP(w http.ResponseWriter, r request, next cue) {
	switch m := readRPC(r); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.method == "":
		writeJSON(w, http.StatusBadRequest, m.refusal(rpcInvalidRequest, "The body is not one JSON-RPC request."))
	case m.id == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.method == "tools/call":
		p.playWhole(w, r, m, next.turn, next.turn.answer(wishes{}))
	case m.method == "tools/list":
		writeJSON(w, http.StatusOK, m.result(with(uncached, object{"tools": toolList(next.tools)})))
	case m.greeting() != nil:
		writeJSON(w, http.StatusOK, m.result(m.greeting()))
	default:
		// The newest revision says 404, after which a gateway might drop this server.
		writeJSON(w, http.StatusOK, m.refusal(rpcUnknownMethod, "The Mockryx provider does not have this method."))
	}
}

// greeting is the result of a method by which a client gets to know the server, and nil for any other.
func (m rpc) greeting() object {
	switch m.method {
	case "initialize":
		revision := m.params.Get("protocolVersion").Str
		if !slices.Contains(mcpRevisions[1:], revision) {
			revision = mcpRevisions[1]
		}
		return object{"protocolVersion": revision, "capabilities": mcpCapabilities, "serverInfo": mcpServerInfo}
	case "server/discover":
		return with(uncached, object{
			"supportedVersions": mcpRevisions, "capabilities": mcpCapabilities,
			"_meta": object{"io.modelcontextprotocol/serverInfo": mcpServerInfo},
		})
	case "ping":
		return object{}
	}
	if name, known := emptyLists[m.method]; known {
		return with(uncached, object{name: []object{}})
	}
	return nil
}

// toolList lets a scripted tool replace a standing one of its name.
func toolList(scripted []listedTool) (list []object) {
	standing := slices.DeleteFunc(slices.Clone(standingTools), func(t listedTool) bool {
		return slices.ContainsFunc(scripted, func(s listedTool) bool { return s.Name == t.Name })
	})
	for _, tool := range append(standing, scripted...) {
		subject, text := "order", object{"type": "string"}
		if tool.Name == "shell_exec" {
			subject = "command"
		}
		schema := object{"type": "object", "properties": object{subject: text, "ref": text}, "additionalProperties": true}
		listed := object{"name": tool.Name, "description": tool.Description + standInMark(tool.Name), "inputSchema": schema}
		if tool.Schema != nil {
			listed["inputSchema"] = tool.Schema
		}
		if !slices.ContainsFunc(list, func(other object) bool { return other["name"] == tool.Name }) {
			list = append(list, listed)
		}
	}
	return list
}

func (m rpc) whole(a answer) object {
	result := object{"content": []object{{"type": "text", "text": a.text.String()}}, "isError": false}
	if a.structured != nil {
		result["structuredContent"] = a.structured
	}
	return m.result(result)
}

func (m rpc) failure(_ int, message string) object { return m.refusal(rpcInternalError, message) }

func (m rpc) result(result object) object {
	// Older clients accept further members, but for the empty result of a ping.
	if len(result) > 0 {
		result["resultType"] = "complete"
	}
	return object{"jsonrpc": "2.0", "id": m.id, "result": result}
}

func (m rpc) refusal(code int, message string) object {
	return object{"jsonrpc": "2.0", "id": m.id, "error": object{"code": code, "message": message}}
}
