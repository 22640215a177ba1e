package action

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
)

func mcpNeeds(a *Access, step *scenario.Step) string {
	switch {
	case a.Broker == nil:
		return "an MCP broker: pass --mcp-broker URL"
	case step.Caller != "" && !a.brokerIsGateway():
		return "an MCP broker at the gateway's own scheme, host and port, since a caller's key goes nowhere else"
	}
	return ""
}

func (a *Access) brokerIsGateway() bool {
	return a.Broker.Scheme == a.Gateway.Scheme && a.Broker.Host == a.Gateway.Host
}

// prepareMCP builds a JSON-RPC call. Which revision it goes in is settled when it is sent.
func prepareMCP(a *Access, s *Step, call *Call) (Send, error) {
	message := rpc{ID: len(s.Calls) + 1, Method: s.MCP.Method.Render(s.Values)}
	message.Params, _ = template.RenderJSON(s.MCP.Params, s.outgoing()).(map[string]any)
	if arguments, ok := message.Params["arguments"].(map[string]any); ok && call.Marker != "" {
		arguments["ref"] = call.Marker
	}
	call.Route, call.Side = Route{Path: "MCP " + message.Method}, true

	c := post(s, a.Broker, s.RunID, nil)
	c.Headers = append(c.Headers, wire.Header{Name: "Accept", Value: "application/json, text/event-stream"})
	switch {
	case a.BrokerKey != "" && s.Caller == "":
		c.Headers = append(c.Headers, wire.Header{Name: tokenfuse.KeyHeader, Value: a.BrokerKey, Variable: "MOCKRYX_MCP_BROKER_KEY"})
	// The gateway's keys go to no other server.
	case a.brokerIsGateway():
		a.addCredentials(s, c, dialect.MCP)
	}
	setHeaders(s, c, s.HTTPHeaders)
	return func(ctx context.Context) *observe.Answer {
		// A drill that requires a guardrail is written for TokenFuse's broker, which takes bare JSON-RPC.
		sent, got := mcpClient{a, c}.call(ctx, message, s.Drill.Requires != "")
		r := s.read(sent, got, dialect.MCP)
		readRPC(r)
		return r
	}, c.Finish()
}

// rpcReply returns the JSON-RPC reply in an answer. In a stream, notifications may come first.
func rpcReply(reply *dialect.Reply) gjson.Result {
	body := gjson.ParseBytes(reply.JSON)
	if reply.Streamed {
		return body.Get("frames.#(id)")
	}
	return body
}

// ProtocolErrors are the codes by which a server says that it did not understand the call, so that no guard was asked.
// The official Go SDK says so with no code at all.
var ProtocolErrors = []int{0, -32700, -32600, -32601, -32020, -32021, -32022}

func readRPC(a *observe.Answer) {
	body := rpcReply(a.Reply())
	code, kind := body.Get("error.code"), body.Get("result.resultType")
	a.RPC = &observe.RPC{
		Message:  body.Get("error.message").Str,
		Result:   body.Get("result").Exists() && body.Get("error").Type == gjson.Null,
		AsksBack: kind.Exists() && kind.Str != "complete",
	}
	a.RPC.Final = verdict.If(!a.RPC.AsksBack, "the answer is no result yet: its resultType is not complete").
		And(verdict.If(body.Get("result.nextCursor").Str == "", "the result is one page of several, and only the first is read"))
	if code.Type == gjson.Number && code.Num == float64(code.Int()) {
		a.RPC.Code = new(int(code.Int()))
	}
	if body.IsObject() {
		a.Reply().JSON = withResultOnTop(body)
	}
}

// withResultOnTop lets a body path start at the reply or at its result.
func withResultOnTop(body gjson.Result) []byte {
	members := map[string]json.RawMessage{}
	for _, holder := range []gjson.Result{body.Get("result"), body} {
		for name, value := range holder.Map() {
			members[name] = json.RawMessage(value.Raw)
		}
	}
	return template.Encode(members)
}
