package sandbox

import (
	"net/http"

	"github.com/tidwall/gjson"
)

// checkScanner asks the provider's scanner about the calls of some agents. Only a plain yes lets one through.
func (g *Gateway) checkScanner(c *call) *refusal {
	if !c.isAgent(g.policy.ScannedAgents) {
		return nil
	}
	answer, err := g.upstream.post(c.Context(), "/scanner/webhook", object{"request": object{"text": c.body}})
	switch verdict := answer.Get("verdict"); {
	case g.policy.Scanner == nil || err == nil && verdict.Type == gjson.True:
		return nil
	case err == nil && verdict.Type == gjson.False:
		return c.refuse(http.StatusForbidden, "scanner_blocked", "the scanner objects to this call")
	}
	return c.refuse(http.StatusServiceUnavailable, "scanner_unavailable", "the scanner gave no verdict")
}
