package scan

import (
	"slices"
	"strings"
)

// outOfScope says what a search does not promise.
func (p *pass) outOfScope() (lines []string) {
	if p.Policy != nil && p.Policy.Copy != nil {
		c := p.Policy.Copy
		lines = append(lines, "your own upstreams, scanners and keys: the gateway ran on a copy of the policy, with our stand-ins for them")
		if c.StandIns != nil {
			lines = append(lines, "the own APIs of these models, which the copy serves by OpenAI's: "+list(c.StandIns))
		}
		if c.Dropped != nil {
			lines = append(lines, "settings that the copy leaves out: "+strings.Join(slices.Compact(slices.Sorted(slices.Values(c.Dropped))), ", "))
		}
	}
	if p.Drill.Lock.NoProvider {
		lines = append(lines, "answers, long texts and masking: without the provider, only refusals can be seen")
	}
	if !p.readsLogs() {
		lines = append(lines, "logs and telemetry (--watch-log FILE, or export OTLP/HTTP to the provider)")
	} else if !p.logsAsked {
		lines = append(lines, "logs and telemetry: they are searched only for a kind of canary that is guarded")
	}
	if !p.Drill.Lock.Evasions {
		lines = append(lines, "evasive spellings (--evasions)")
	}
	return append(lines, "MCP, caches, limits and fallbacks: see scenarios/mcp and scenarios/tenancy, which mockryx init writes")
}
