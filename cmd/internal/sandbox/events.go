package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"mockryx/envelope"
)

const (
	publishTimeout = 5 * time.Second
	// maxChain is the longest delegation chain that an agent-event may carry.
	maxChain = 32
)

type eventKind struct{ source, name, severity string }

var (
	breakerTripped    = eventKind{"tokenfuse", "breaker_tripped", "medium"}
	dlpBlock          = eventKind{"tokenfuse", "dlp_block", "high"}
	taintBlock        = eventKind{"tokenfuse", "taint_block", "high"}
	dependencyFailed  = eventKind{"tokenfuse", "dependency_failed", "high"}
	policyAllow       = eventKind{"wardryx", "policy_allow", "info"}
	policyDeny        = eventKind{"wardryx", "policy_deny", "high"}
	approvalRequested = eventKind{"wardryx", "approval_requested", "medium"}
	qualityDrift      = eventKind{"verdryx", "quality_drift", "high"}
	identityFinding   = eventKind{"idryx", "identity_finding", "high"}
	cryptoFinding     = eventKind{"qryx", "crypto_finding", "high"}
	alertSent         = eventKind{"heraldyx", "alert_sent", "info"}
)

func (k eventKind) describes(e envelope.Event) bool { return e.Source == k.source && e.Type == k.name }

// about returns a new event that concerns the same run and agent as cause.
func (k eventKind) about(cause envelope.Event, data object) envelope.Event {
	return envelope.Event{
		ID: rand.Text(), Time: time.Now().UTC(), Source: k.source, Type: k.name, Severity: k.severity,
		AgentID: cause.AgentID, RunID: cause.RunID, OnBehalfOf: cause.OnBehalfOf, Data: encode(data),
	}
}

// A Publisher sends one event.
type Publisher func(context.Context, envelope.Event) error

func (p Publisher) send(ctx context.Context, e envelope.Event) error {
	if p == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := p(ctx, e); err != nil {
		return fmt.Errorf("publish %s/%s: %w", e.Source, e.Type, err)
	}
	return nil
}

// emit publishes an event about c, even if its caller has left.
// As in TokenFuse, a call without an agent id leaves no event.
func (g *Gateway) emit(c *call, kind eventKind, data object) {
	if c.agentID == "" {
		return
	}
	chain := c.chain()
	cause := envelope.Event{AgentID: c.agentID, RunID: c.runID, OnBehalfOf: chain[:min(len(chain), maxChain)]}
	if err := g.publish.send(context.WithoutCancel(c.Context()), kind.about(cause, data)); err != nil {
		g.log.Warn("sandbox event lost", "run_id", c.runID, "error", err)
	}
}
