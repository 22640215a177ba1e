package sandbox

import "net/http"

// handleOutage returns what to relay of a failed call, or else the refusal to send.
// Without the outage guard it hides the failure in an empty answer, which is the gap that drills must find.
func (g *Gateway) handleOutage(c *call, a answer) (answer, *refusal) {
	if c.Context().Err() != nil {
		return a, upstreamError(a) // the caller left: the provider is not to blame
	}
	g.log.Debug("provider failed", "run_id", c.runID, "detail", a.failure)
	if g.policy.Outage == nil {
		return stubAnswer(c, ""), nil
	}
	g.emit(c, dependencyFailed, object{"dependency": "provider", "stage": "upstream", "effect": "call_failed", "detail": a.failure})
	if a.body == nil {
		return a, upstreamError(a)
	}
	return a, nil
}

// upstreamError has no x-fuse headers, as in TokenFuse.
func upstreamError(a answer) *refusal {
	r := &refusal{status: http.StatusBadGateway, fields: object{"type": "upstream_error", "detail": a.failure}}
	if a.timedOut {
		r.status = http.StatusGatewayTimeout
	}
	return r
}
