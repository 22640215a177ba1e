package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const mcpHeaderPrefix = "Mcp-"

// relay guards a call on its way to the provider's MCP server, and the reply on its way back.
func (g *Gateway) relay(w http.ResponseWriter, c *call) *refusal {
	header := c.forwardedHeader()
	var mirrored []string // these headers repeat the name and some arguments
	for name, values := range c.Header {
		if strings.HasPrefix(name, mcpHeaderPrefix) {
			header[name], mirrored = values, append(mirrored, values...)
		}
	}
	if failed := cmp.Or(g.scanRPC("call", mirrored...), g.checkRPCTool(c)); failed != nil {
		failed.write(w, c)
		return nil
	}
	a := g.forward(c, header)
	if a.body == nil {
		return upstreamError(a)
	}
	if failed := cmp.Or(g.scanRPC("result", a.parts()...), g.scanRPC("result", string(a.body)), g.checkToolList(a)); failed != nil {
		failed.write(w, c)
		return nil
	}
	for name, values := range a.header {
		if strings.HasPrefix(name, mcpHeaderPrefix) {
			w.Header()[name] = values
		}
	}
	a.deliver(w, c, nil)
	return nil
}

func (g *Gateway) checkRPCTool(c *call) *rpcError {
	guard := g.policy.Wardryx
	if guard == nil || !c.callsTool() {
		return nil
	}
	if reason := guard.toolDenial(c, append(texts(c.json, "params.name"), c.Header.Values("Mcp-Name")...)); reason != "" {
		return &rpcError{rpcDenied, "denied: " + reason}
	}
	return nil
}

// checkToolList withholds the whole list, since a server that poisons one tool is not to be trusted with the others.
func (g *Gateway) checkToolList(a answer) *rpcError {
	if guard := g.policy.Taint; guard != nil && slices.ContainsFunc(a.descriptions, guard.looksInjected) {
		return &rpcError{rpcPoisoned, "blocked: a tool's description holds an injected order"}
	}
	return nil
}
