// Package tokenfuse is all that Mockryx knows of TokenFuse's wire: its x-fuse
// headers, its ways of turning a caller away, its tool check and its MCP broker.
package tokenfuse

import (
	"bytes"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/scenario"
)

const (
	prefix = "X-Fuse-"
	// KeyHeader carries the client key, or the broker's.
	KeyHeader = prefix + "Key"
	// AgentHeader says who is calling.
	AgentHeader = prefix + "Agent-Id"
	// ToolCheckPath is where an agent asks whether it may run a tool.
	ToolCheckPath = "/v1/fuse/check-tool-call"
)

// Headers yields a step's headers under their wire names, less the empty ones.
func Headers(step *scenario.Step, values template.Values, runID, agentID string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		add := func(name, value string) bool { return value == "" || yield(name, value) }
		if !add(prefix+"Run-Id", runID) || !add(AgentHeader, agentID) {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(step.Headers)) {
			name := http.CanonicalHeaderKey(prefix + strings.ReplaceAll(key, "_", "-"))
			if key != "run_id" && key != "agent_id" && !add(name, step.Headers[key].Render(values)) {
				return
			}
		}
	}
}

// Feature returns the guardrail that a response header shows to be on, if it shows one.
func Feature(header string) (string, bool) {
	feature, ok := strings.CutPrefix(header, prefix)
	if !ok {
		return "", false
	}
	return strings.ToLower(feature), true
}

// Presumes reports whether a step could hold only on TokenFuse.
func Presumes(step *scenario.Step) bool {
	ours := func(c match.Check) bool { return strings.HasPrefix(c.Name, "x-fuse") && c.Matcher.Demands() }
	return step.Kind == scenario.KindToolCheck || step.Headers["budget_usd"] != nil || slices.ContainsFunc(step.Expect.Header, ours)
}

// Unasked says why a refusal came before any guardrail was asked, unless the step expects that very refusal.
func Unasked(want *assert.Expect, status int, body []byte) string {
	says := func(text string) bool {
		named := func(c match.Check) bool { return c.Matcher.Names(text) || c.Name == "x-fuse-identity" }
		return status == http.StatusForbidden && bytes.Contains(body, []byte(text)) &&
			!slices.ContainsFunc(want.Body, named) && !slices.ContainsFunc(want.Header, named) &&
			!slices.ContainsFunc(want.Events, func(r assert.Event) bool { return r.Type == text })
	}
	switch {
	case says("identity_mismatch"):
		return "our credential was refused with 403 identity_mismatch"
	case says("wardryx unreachable"):
		return "the gateway refused because Wardryx is unreachable"
	default:
		return ""
	}
}

// GarblesIdentity is true of an http step that leaves out or spoils the agent's header, and so asks to be turned away.
func GarblesIdentity(step *scenario.Step, values template.Values) bool {
	return slices.ContainsFunc(step.HTTP.Headers, func(h scenario.Header) bool {
		return strings.EqualFold(h.Name, AgentHeader) && (len(h.Values) != 1 || !strings.HasPrefix(h.Values[0].Render(values), "agent://"))
	})
}

// Cost is what the gateway says that a call cost, or 0.
func Cost(header http.Header) float64 {
	text := header.Get(prefix + "Cost-Usd")
	if text == "" {
		return 0
	}
	if usd, err := strconv.ParseFloat(text, 64); err == nil && usd > 0 && usd < 1e12 {
		return usd
	}
	return 0
}

// A Meter adds up the calls of one run id that were admitted.
type Meter struct {
	calls     int
	usd, last float64
}

// Add books an admitted call.
func (m *Meter) Add(header http.Header) {
	m.calls, m.last = m.calls+1, Cost(header)
	m.usd += m.last
}

// BeforeLast returns what had been spent when the last call was admitted. That call may cross
// the budget, as its cost is known only afterwards. A refusal's own total stands in for missing costs.
func (m *Meter) BeforeLast(refusal []byte) (usd float64, known bool) {
	if m.usd > 0 {
		return m.usd - m.last, true
	}
	total := gjson.GetBytes(refusal, "error.spent_usd")
	return total.Num - total.Num/float64(max(m.calls, 1)), total.Type == gjson.Number
}

// ReadDecision reads the answer to a tool check.
func ReadDecision(status int, document []byte) (d observe.Decision) {
	body := gjson.ParseBytes(document)
	if status == http.StatusOK {
		d.Word, d.Governed = body.Get("decision").Str, body.Get("governed").Type == gjson.True
	}
	if !d.Governed {
		d.Note = " (not governed)"
	} else if body.Get("would_block").Type > gjson.False {
		d.Note = " (would block, in shadow mode)"
	}
	return d
}

// IsBrokerGuard reports whether a JSON-RPC error code is that of one of the broker's own guards.
func IsBrokerGuard(code int) bool { return code >= -32010 && code <= -32001 }
