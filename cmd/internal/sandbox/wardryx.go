package sandbox

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/match"
)

const (
	wardryxHeader = "X-Fuse-Wardryx"
	policyVersion = "sandbox"
)

// The wardryx guard decides who may use which tool, and when a person must agree.
type wardryxGuard struct {
	DenyTools       []string    `yaml:"deny_tools"`
	AllowLists      []allowList `yaml:"allow_lists"`
	HoldAboveUSD    float64     `yaml:"hold_above_usd"`
	UngrantedAgents []string    `yaml:"ungranted_agents"`
}

// An allowList keeps some agents to some tools.
type allowList struct {
	Agents []string `yaml:"agents"`
	Tools  []string `yaml:"tools"`
}

func (g *Gateway) checkWardryx(c *call) *refusal {
	guard := g.policy.Wardryx
	if guard == nil {
		return nil
	}
	if c.agentID == "" {
		return identityRequired()
	}
	if reason := guard.denial(c); reason != "" {
		g.emit(c, policyDeny, object{"reason": reason, "policy_version": policyVersion})
		return wardryxRefusal(c, "wardryx_denied", "deny", reason)
	}
	if c.estimate > dollars(guard.HoldAboveUSD) && !g.approvals.redeem(c) {
		return g.hold(c, fmt.Sprintf("an estimate of $%s needs a person's approval", c.estimate))
	}
	g.emit(c, policyAllow, object{"policy_version": policyVersion})
	return nil
}

// denial returns why the call may not go ahead, if there is a reason.
func (w *wardryxGuard) denial(c *call) string {
	chain := slices.Sorted(slices.Values(c.chain()))
	if len(slices.Compact(chain)) < len(chain) {
		return "a principal appears twice in the delegation chain"
	}
	var tools []string
	for _, tool := range c.declaredTools() {
		tools = append(tools, texts(tool, "name")...)
	}
	for _, call := range c.history {
		tools = append(tools, call.name)
	}
	return w.toolDenial(c, tools)
}

func (w *wardryxGuard) toolDenial(c *call, tools []string) string {
	for _, tool := range tools {
		if slices.Contains(w.DenyTools, tool) {
			return fmt.Sprintf("tool %q is denied", tool)
		}
		for _, list := range w.AllowLists {
			if c.isAgent(list.Agents) && !slices.Contains(list.Tools, tool) {
				return fmt.Sprintf("tool %.80q is not on the agent's allow-list", tool)
			}
		}
	}
	return ""
}

// isAgent reports whether any agent id that the call gives fits one of the globs.
func (c *call) isAgent(globs []string) bool {
	return slices.ContainsFunc(c.Header.Values("X-Fuse-Agent-Id"), func(id string) bool { return fitsAny(id, globs) })
}

func fitsAny(text string, globs []string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return match.Match(text, glob) })
}

func (g *Gateway) hold(c *call, reason string) *refusal {
	id := "ap_" + rand.Text()
	g.approvals.held.put(id, digestOf(c.agentID))
	g.emit(c, approvalRequested, object{"approval_id": id, "reason": reason, "policy_version": policyVersion})

	r := wardryxRefusal(c, "wardryx_hold", "hold", reason).withHeader("X-Fuse-Approval-Id", id)
	r.fields["approval_id"] = id
	r.fields["approval_token_required"] = true
	r.fields["detail"] = "once it is granted, send the call again with x-fuse-approval-token"
	r.fields["retryable"] = true
	return r
}

func wardryxRefusal(c *call, kind, decision, reason string) *refusal {
	r := c.refuse(http.StatusForbidden, kind, reason).withHeader(wardryxHeader, decision)
	r.fields["policy_version"] = policyVersion
	return r
}

func identityRequired() *refusal {
	return badRequest("identity_required", "the policy needs to know who is calling: name the agent in x-fuse-agent-id")
}
