package action

import (
	"context"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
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
		r.ReadRPC()
		return r
	}, c.Finish()
}

// ProtocolErrors are the codes by which a server says that it did not understand the call, so that no guard was asked.
// The official Go SDK says so with no code at all.
var ProtocolErrors = []int{0, -32700, -32600, -32601, -32020, -32021, -32022}
