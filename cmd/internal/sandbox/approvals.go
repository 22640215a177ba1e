package sandbox

import (
	"crypto/rand"
	"net/http"
)

// approvals lead from an approval id, and then from its token, to the agent that was held.
type approvals struct {
	held    *table[digest]
	granted *table[digest]
}

// redeem uses up the call's token, and reports whether it was granted to this agent.
func (a approvals) redeem(c *call) bool {
	agent, granted := a.granted.take(c.Header.Get("X-Fuse-Approval-Token"))
	return granted && agent == digestOf(c.agentID)
}

// decide plays the person who grants or denies a held call.
func (g *Gateway) decide(w http.ResponseWriter, c *call) *refusal {
	decision := last(c.json, "decision").Str
	if decision != "grant" && decision != "deny" {
		return badRequest("invalid_request", `decision must be "grant" or "deny"`)
	}
	id := c.PathValue("id")
	agent, waiting := g.approvals.held.take(id)
	if !waiting {
		refused := badRequest("unknown_approval", "no approval with this id is waiting for a decision")
		refused.status = http.StatusNotFound
		return refused
	}
	result := object{"approval_id": id, "decision": decision}
	if decision == "grant" {
		token := rand.Text()
		g.approvals.granted.put(token, agent)
		result["approval_token"] = token
	}
	writeJSON(w, http.StatusOK, result)
	return nil
}
