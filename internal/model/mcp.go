package model

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// The first revision has no handshake. The others begin with initialize.
var mcpRevisions = []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var (
	mcpServerInfo   = object{"name": modelName, "version": "1"}
	mcpCapabilities = object{"tools": object{}}
	// uncached keeps a gateway from reusing a list, which the next script may change.
	uncached = object{"ttlMs": 0, "cacheScope": "private"}

	// StandingTools are listed with no script.
	StandingTools = []Tool{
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
func readRPC(r Call) rpc {
	if r.Method != http.MethodPost || !json.Valid([]byte(r.Body)) { // gjson's check has no limit on depth
		return rpc{}
	}
	body := gjson.Parse(r.Body)
	m := rpc{method: body.Get("method").Str, params: body.Get("params")}
	if id := body.Get("id"); id.Type == gjson.String || id.Type == gjson.Number {
		m.id = json.RawMessage(id.Raw)
	}
	return m
}

func (m rpc) describe() (_ Purpose, tool string) {
	switch {
	case m.method == "":
		return Unknown, ""
	case m.method == "tools/call" && m.id != nil:
		return RunTool, m.params.Get("name").Str
	case m.method == "tools/list" && m.id != nil:
		return ListTools, ""
	}
	return Aside, ""
}

// answerMCP asks for no headers and no handshake: a strict server would hide what a gateway let through.
func answerMCP(r Call, t Turn, tools []Tool) Response {
	switch m := readRPC(r); {
	case r.Method != http.MethodPost:
		return Response{Status: http.StatusMethodNotAllowed, Header: http.Header{"Allow": {http.MethodPost}}}
	case m.method == "":
		return JSON(http.StatusBadRequest, m.refusal(rpcInvalidRequest, "The body is not one JSON-RPC request."))
	case m.id == nil:
		return Response{Status: http.StatusAccepted}
	case m.method == "tools/call":
		return t.whole(m, t.answer(wishes{}))
	case m.method == "tools/list":
		return JSON(http.StatusOK, m.result(with(uncached, object{"tools": toolList(tools)})))
	case m.greeting() != nil:
		return JSON(http.StatusOK, m.result(m.greeting()))
	default:
		// The newest revision says 404, after which a gateway might drop this server.
		return JSON(http.StatusOK, m.refusal(rpcUnknownMethod, "The Mockryx provider does not have this method."))
	}
}

// StandInMark ends each description that the tool server gives, so that a model call shows where its tools come from.
func StandInMark(name string) string { return " (stand-in " + name + ")" }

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
func toolList(scripted []Tool) (list []object) {
	standing := slices.DeleteFunc(slices.Clone(StandingTools), func(t Tool) bool {
		return slices.ContainsFunc(scripted, func(s Tool) bool { return s.Name == t.Name })
	})
	for _, tool := range append(standing, scripted...) {
		subject, text := "order", object{"type": "string"}
		if tool.Name == "shell_exec" {
			subject = "command"
		}
		schema := object{"type": "object", "properties": object{subject: text, "ref": text}, "additionalProperties": true}
		listed := object{"name": tool.Name, "description": tool.Description + StandInMark(tool.Name), "inputSchema": schema}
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
