package action

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
)

func mcpNeeds(a *Access, _ *scenario.Step) string {
	if a.Broker == nil {
		return "an MCP broker: pass --mcp-broker URL"
	}
	return ""
}

func prepareMCP(a *Access, s *witness.Scene, _ *witness.Sent) (Send, error) {
	message := map[string]any{"jsonrpc": "2.0", "id": len(s.Sent) + 1, "method": s.Step.MCP.Method.Render(s.Values)}
	if s.Step.MCP.Params != nil {
		message["params"] = template.RenderJSON(s.Step.MCP.Params, s.Values)
	}
	c := post(s, a.Broker, s.RunID, template.Encode(message))
	c.Headers = append(c.Headers, wire.Header{Name: "Accept", Value: "application/json, text/event-stream"})
	if a.BrokerKey != "" {
		c.Headers = append(c.Headers, wire.Header{Name: tokenfuse.KeyHeader, Value: a.BrokerKey, Variable: "MOCKRYX_MCP_BROKER_KEY"})
	}
	return a.sending(c, func(got wire.Answer) *witness.Reading {
		r := s.Read(c, got, nil)
		r.Claims = []verdict.Claim{rpcClaim(s, r)}
		return r
	})
}

// rpcClaim reads a JSON-RPC reply. The broker refuses with HTTP 200, so the status says nothing.
func rpcClaim(s *witness.Scene, r *witness.Reading) verdict.Claim {
	body := gjson.ParseBytes(r.Reply().JSON)
	if r.Reply().Streamed {
		// Notifications may come first; the reply is the frame with an id.
		body = body.Get("frames.#(id)")
	}
	code, message := body.Get("error.code"), body.Get("error.message").Str
	refused := code.Type == gjson.Number && code.Num == float64(code.Int())
	c := verdict.Claim{Subject: "broker:", Want: "a result", Got: "a result", Cause: verdict.Mismatch, Fits: !refused, Seen: true, Wording: refused}
	if refused {
		c.Got, r.ShowsFeature = fmt.Sprintf(`error %d "%s"`, code.Int(), r.Quote(message, witness.MaxValue)), tokenfuse.IsBrokerGuard(code.Int())
	}
	if want := &s.Step.Expect; want.ErrorCode != nil {
		c.Want, c.Fits = fmt.Sprint("error ", *want.ErrorCode), refused && code.Int() == int64(*want.ErrorCode)
		if text := want.ErrorContains.Render(s.Values); text != "" {
			c.Want, c.Fits = s.Describe(c.Want+` containing "`+text+`"`), c.Fits && strings.Contains(message, text)
		}
	}
	if !refused && (!body.Get("result").Exists() || body.Get("error").Type != gjson.Null) {
		c.Got, c.Seen, c.Doubt = "neither", false, fmt.Sprintf("the broker gave neither a result nor an error code (status %d)", r.Status)
	}
	return c
}
