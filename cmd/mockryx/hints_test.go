package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Each test follows the advice that a finding gives, and sees it work.

func TestAReactionUnderAnotherRunIDSuggestsCorrelate(t *testing.T) {
	t.Parallel()
	const agentID = "agent://example.com/${{ token }}"
	server := startNATS(t)
	nc := plainClient(t, server.URL())
	file := writeFile(t, "drift.yaml", strings.Replace(awaitsDrift, "    request:", "    headers: {agent_id: \""+agentID+"\"}\n    request:", 1))
	run := func(reactsFor, window string, flags ...string) *process {
		gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
			reactsFor := strings.Replace(reactsFor, agentID, r.Header.Get("X-Fuse-Agent-Id"), 1)
			line := fmt.Appendf(nil, `{"schema":"s","ts":%q,"source":"verdryx","type":"quality_drift","agent_id":%q,"run_id":"its-own"}`, time.Now().Format(time.RFC3339), reactsFor)
			if _, err := nc.Request("agent.events.verdryx.quality_drift", line, patience); err != nil {
				t.Error(err)
			}
			fmt.Fprint(w, `{"content": []}`)
		})
		return mockryx(t, append([]string{"run", file, "--gateway", gateway, "--bus", server.URL(), "--var", "window=" + window}, flags...)...)
	}
	run(agentID, "100ms").exits(1, "under another run id", "--correlate verdryx=agent_id")
	run(agentID, "1m", "--correlate", "verdryx=agent_id").exits(0)
	if output := run("agent://example.com/b", "100ms").exits(1, "no_reaction").output(); strings.Contains(output, "--correlate") {
		t.Errorf("another agent's event brought the advice:\n%s", output)
	}
}

func TestAGapByAnotherDrillsSignSuggestsEvidence(t *testing.T) {
	t.Parallel()
	const pii = `name: pii
requires: dlp
steps:
  - name: address
    headers: {agent_id: "agent://example.com/pii"}
    request: {model: m, max_tokens: 5, messages: [{role: user, content: someone@example.com}]}
    expect: {status: 403, header: {x-fuse-dlp: {contains: pii}}}
`
	const advice = `evidence: {x-fuse-dlp: {contains: "pii"}}`
	// It blocks secrets, and its PII blocking is off.
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("X-Fuse-Agent-Id"), "/pii") {
			w.Header().Set("x-fuse-dlp", "1 secret")
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"content": []}`)
	})
	run := func(drills string) *process {
		return mockryx(t, "run", writeFile(t, "drills.yaml", drills), "--gateway", gateway)
	}
	run(pii).exits(0, "1 skipped")
	run(agentDrill+"---\n"+pii).exits(1, "because secret showed that dlp is on", advice)
	run(agentDrill+"---\n"+pii+advice).exits(0, "1 skipped")
}
