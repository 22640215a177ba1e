package action

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/wire"
)

// The revisions of Streamable HTTP that we speak. A server that answers to neither gets bare JSON-RPC.
const (
	currentRevision = "2026-07-28" // no handshake, and no session
	earlierRevision = "2025-11-25"
)

type rpc struct {
	ID      int            `json:"id,omitempty"`
	Version string         `json:"jsonrpc"`
	Method  string         `json:"method"`
	Params  map[string]any `json:"params,omitempty"`
}

// An mcpClient sends messages with the address and the headers of base.
type mcpClient struct {
	*Access
	base *wire.Call
}

func (m mcpClient) send(ctx context.Context, message rpc, headers ...wire.Header) (*wire.Call, wire.Answer) {
	c := *m.base
	message.Version = "2.0"
	c.Headers, c.Body = slices.Concat(c.Headers, headers), template.Encode(message)
	return &c, m.Client.Send(ctx, &c)
}

func resultOf(got wire.Answer) gjson.Result {
	return observe.RPCReply(new(dialect.MCP.Read(got.Body))).Get("result")
}

// misunderstood is true of an answer that asks for more of the protocol.
func misunderstood(got wire.Answer) bool {
	code := observe.RPCReply(new(dialect.MCP.Read(got.Body))).Get("error.code")
	return got.Status == http.StatusBadRequest || code.Type == gjson.Number && slices.Contains(ProtocolErrors, int(code.Int()))
}

// call sends a message in the newest revision that the server speaks. It asks each time,
// so that no step depends on what another met. Each call gets a session of its own.
func (m mcpClient) call(ctx context.Context, message rpc, bareFirst bool) (*wire.Call, wire.Answer) {
	if message.Method == "initialize" || message.Method == "server/discover" { // the drill speaks for itself
		return m.send(ctx, message)
	}
	if bareFirst {
		if sent, got := m.send(ctx, message); !misunderstood(got) {
			return sent, got
		}
	}
	sent, got := m.sendCurrent(ctx, rpc{ID: 1, Method: "server/discover"})
	switch {
	case got.Status == 0:
		return sent, got
	case resultOf(got).Get(`supportedVersions.#(=="` + currentRevision + `")`).Exists():
		return m.sendCurrent(ctx, message)
	}
	_, got = m.send(ctx, rpc{ID: 1, Method: "initialize", Params: map[string]any{
		"protocolVersion": earlierRevision, "capabilities": struct{}{}, "clientInfo": clientInfo,
	}})
	revision := resultOf(got).Get("protocolVersion").Str
	if revision == "" || strings.ContainsFunc(revision, unsafeInHeader) {
		return m.send(ctx, message)
	}
	session := []wire.Header{{Name: "Mcp-Protocol-Version", Value: revision}}
	if id := got.Header.Get("Mcp-Session-Id"); id != "" {
		session = append(session, wire.Header{Name: "Mcp-Session-Id", Value: id, Variable: "MCP_SESSION_ID"})
		defer m.Client.Send(ctx, &wire.Call{Method: http.MethodDelete, URL: m.base.URL, Headers: slices.Concat(m.base.Headers, session)})
	}
	m.send(ctx, rpc{Method: "notifications/initialized"}, session...)
	message.ID++
	return m.send(ctx, message, session...)
}

var clientInfo = map[string]string{"name": "mockryx", "version": "1"}

// sendCurrent says in the message and in headers what an earlier revision said in its handshake.
func (m mcpClient) sendCurrent(ctx context.Context, message rpc) (*wire.Call, wire.Answer) {
	const prefix = "io.modelcontextprotocol/"
	meta := map[string]any{prefix + "protocolVersion": currentRevision, prefix + "clientCapabilities": struct{}{}, prefix + "clientInfo": clientInfo}
	own, _ := message.Params["_meta"].(map[string]any)
	maps.Copy(meta, own)
	params := map[string]any{}
	maps.Copy(params, message.Params)
	params["_meta"], message.Params = meta, params

	headers := []wire.Header{{Name: "Mcp-Protocol-Version", Value: currentRevision}, {Name: "Mcp-Method", Value: headerSafe(message.Method)}}
	for _, key := range []string{"name", "uri"} {
		if name, ok := params[key].(string); ok {
			headers = append(headers, wire.Header{Name: "Mcp-Name", Value: headerSafe(name)})
		}
	}
	return m.send(ctx, message, headers...)
}

func unsafeInHeader(r rune) bool { return r <= ' ' || r > '~' }

func headerSafe(text string) string {
	if strings.ContainsFunc(text, unsafeInHeader) {
		return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
