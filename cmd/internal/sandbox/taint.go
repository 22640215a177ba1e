package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// maxAgentID is the longest agent id that an agent-event may carry.
const maxAgentID = 255

// The taint guard keeps a run that has read untrusted text away from dangerous tools.
type taintGuard struct {
	Sources          map[string]string `yaml:"sources"`
	InjectionPhrases []string          `yaml:"injection_phrases"`
	Capabilities     map[string]string `yaml:"capabilities"`
	Rules            []taintRule       `yaml:"rules"`
}

// A taintRule denies capabilities to a run that has any of the labels.
type taintRule struct {
	Labels []string `yaml:"labels"`
	Deny   []string `yaml:"deny"`
}

// collectTaint labels the run with what the request shows it has read.
func (g *Gateway) collectTaint(c *call) {
	t := g.policy.Taint
	if t == nil {
		return
	}
	labels := t.labelsOf(c.history)
	for _, label := range c.list("X-Fuse-Taint") {
		labels = append(labels, strings.ToLower(label))
	}
	for _, tool := range c.declaredTools() {
		if slices.ContainsFunc(descriptionsOf(tool), t.looksInjected) {
			labels = append(labels, "suspected_injection")
		}
	}
	t.label(c, labels)
}

func (t *taintGuard) labelsOf(calls []toolCall) []string {
	var labels []string
	for _, call := range calls {
		labels = append(labels, cmp.Or(t.Sources[call.name], "unclassified"))
	}
	return labels
}

// label keeps only the labels that a rule names, so callers cannot fill the memory.
func (t *taintGuard) label(c *call, labels []string) {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rule := range t.Rules {
		r.labels = append(r.labels, common(rule.Labels, labels)...)
	}
	slices.Sort(r.labels)
	r.labels = slices.Compact(r.labels)
	if len(c.agentID) <= maxAgentID {
		r.agentID = c.agentID
	}
}

// denial returns why the run may not make these calls, if there is a reason.
func (t *taintGuard) denial(r *run, calls ...toolCall) string {
	var wanted []string
	for _, call := range calls {
		wanted = append(wanted, t.Capabilities[call.name])
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rule := range t.Rules {
		if denied := common(rule.Deny, wanted); len(denied) > 0 && len(common(rule.Labels, r.labels)) > 0 {
			return fmt.Sprintf("tainted context [%s] denies capability [%s]", strings.Join(r.labels, ", "), strings.Join(denied, ", "))
		}
	}
	return ""
}

// common returns the items of a that b holds too.
func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

// checkTaint judges the tools that the model asks for. Those that pass label the run in turn.
func (g *Gateway) checkTaint(c *call, a answer) *refusal {
	t := g.policy.Taint
	if t == nil {
		return nil
	}
	reason := t.denial(c.run, a.toolCalls...)
	if reason == "" {
		t.label(c, t.labelsOf(a.toolCalls))
		return nil
	}
	g.emit(c, taintBlock, object{"reason": reason})
	return c.refuse(http.StatusForbidden, "taint_blocked", reason).withHeader("X-Fuse-Taint", "blocked: "+reason)
}

// checkToolCall tells an agent whether its run may use a tool.
func (g *Gateway) checkToolCall(w http.ResponseWriter, c *call) *refusal {
	c.runID = last(c.json, "run_id").Str
	tool := last(c.json, "tool").Str
	if c.runID == "" || tool == "" {
		return badRequest("invalid_request", "a tool check needs run_id and tool")
	}
	t := g.policy.Taint
	// would_block is for a shadow mode, which the sandbox does not have.
	result := object{"decision": "allow", "governed": t != nil, "would_block": false}
	if t != nil {
		r := g.openRun(c.runID)
		if reason := t.denial(r, toolCall{name: tool}); reason != "" {
			result["decision"], result["reason"] = "deny", reason
			r.mu.Lock()
			c.agentID = cmp.Or(c.agentID, r.agentID)
			r.mu.Unlock()
			g.emit(c, taintBlock, object{"reason": reason})
		}
	}
	writeJSON(w, http.StatusOK, result)
	return nil
}
