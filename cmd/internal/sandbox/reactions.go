package sandbox

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/envelope"
)

func (s *services) verdryx(e envelope.Event) (envelope.Event, bool) {
	if s.policy.Verdryx == nil || !policyDeny.describes(e) {
		return envelope.Event{}, false
	}
	return qualityDrift.about(e, object{"verdict": "regressed"}), true
}

type idryx struct {
	// ExfiltrationAfter is the number of an agent's DLP blocks from which each is a finding.
	ExfiltrationAfter int `yaml:"exfiltration_after"`
}

func (s *services) idryx(e envelope.Event) (envelope.Event, bool) {
	if s.policy.Idryx == nil {
		return envelope.Event{}, false
	}
	kind, detector := identityFinding, ""
	switch {
	case breakerTripped.describes(e):
		kind.severity, detector = "medium", "runaway_agent"
	case taintBlock.describes(e):
		detector = "tainted_agent"
	case dlpBlock.describes(e) && s.dlpBlocks.update(e.AgentID, func(n int) int { return n + 1 }) >= s.policy.Idryx.ExfiltrationAfter:
		detector = "data_exfiltration"
	default:
		return envelope.Event{}, false
	}
	return kind.about(e, object{"detector": detector}), true
}

func (s *services) qryx(e envelope.Event) (envelope.Event, bool) {
	const finding = "private_key"
	if s.policy.Qryx == nil || !dlpBlock.describes(e) || !strings.Contains(gjson.GetBytes(e.Data, "summary").Str, finding) {
		return envelope.Event{}, false
	}
	return cryptoFinding.about(e, object{"kind": finding}), true
}

type heraldyx struct {
	To []string `yaml:"to"`
}

// alertWindow is how long heraldyx keeps quiet about what it has reported.
const alertWindow = 10 * time.Minute

func (s *services) heraldyx(e envelope.Event) (envelope.Event, bool) {
	urgent := e.Severity == "high" || e.Severity == "critical"
	if s.policy.Heraldyx == nil || !urgent || e.Source == alertSent.source || e.Source == envelope.Mockryx {
		return envelope.Event{}, false
	}
	about, due := e.Type+":"+cmp.Or(e.RunID, e.AgentID), false
	s.alerts.update(about, func(sent time.Time) time.Time {
		due = time.Since(sent) > alertWindow
		if due {
			return time.Now()
		}
		return sent
	})
	data := object{"kind": "alert", "about": about, "to": s.policy.Heraldyx.To, "transport": "smtp", "outcome": "accepted"}
	return alertSent.about(e, data), due
}
