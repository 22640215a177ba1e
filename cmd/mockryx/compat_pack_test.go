//go:build compat && unix

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func (old release) checkPack(t *testing.T) {
	const allButWardryx = "budget,dlp,pii,taint,exports,outage,isolation,limits,scanner,logs,agent,verdryx,idryx,qryx,heraldyx"
	whole, few := []string{old.pack("...")}, []string{old.pack("."), old.pack("reactions"), old.pack("logs")}
	for _, tt := range []struct {
		name, broken string
		paths, flags []string
		exit         int
	}{
		{name: "all guards on", paths: whole, exit: 0},
		{name: "most guards broken", broken: allButWardryx, paths: whole, exit: 1},
		// With no sign of it, its drills are skipped unless it is required.
		{name: "wardryx broken", broken: "wardryx", paths: few, exit: 0},
		{name: "wardryx required", broken: "wardryx", paths: few, flags: []string{"--require", "wardryx"}, exit: 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			args := slices.Concat(tt.paths, tt.flags)
			released := old.runPack(t, old.start, tt.broken, args...).exits(tt.exit)
			args = append(args, "--no-prompt-log") // the changelog's step for a log like the sandbox's
			wantSameVerdicts(t, "pack, "+tt.name, released, old.runPack(t, start, tt.broken, args...).wait())
			wantOpens(t, writeFile(t, "report.json", released.stdout.String()), tt.exit)
		})
	}
}

// wantSameVerdicts compares two finished runs, drill by drill and by their exit codes.
func wantSameVerdicts(t *testing.T, name string, released, current *process) {
	t.Helper()
	was, now := statusAndCauses(released), statusAndCauses(current)
	if len(was) == 0 || len(now) == 0 {
		t.Fatalf("%s: a run has no results:\n%.2000s\n%.2000s", name, released.output(), current.output())
	}
	all := maps.Clone(was)
	maps.Copy(all, now)
	for _, drill := range slices.Sorted(maps.Keys(all)) {
		wantSame(t, name+": "+drill, was[drill], now[drill])
	}
	wantSame(t, name+": exit", fmt.Sprint(released.ProcessState.ExitCode()), fmt.Sprint(current.ProcessState.ExitCode()))
}

// packConfig has what the pack needs of the sandbox at GATEWAY, which is never late.
const packConfig = `
gateway: GATEWAY
mcp_broker: GATEWAY/mcp
targets: {wardryx: GATEWAY}
agents: {support: {url: GATEWAY/agent, reply: reply}}
callers:
  team_a: {api_key: sandbox-key-team-a}
  team_b: {api_key: sandbox-key-team-b}
  rate_limited: {api_key: sandbox-key-rate-limited}
  token_limited: {api_key: sandbox-key-token-limited}
vars: {window: 3s}
settle: 50ms
log_wait: 100ms
`

// runPack runs released drills against a released sandbox. Each run has its own, since a sandbox remembers its callers.
func (old release) runPack(t *testing.T, program starter, broken string, args ...string) *process {
	t.Helper()
	bus, provider, log := startNATS(t).URL(), freeAddress(t), writeFile(t, "access.log", "")
	gateway := old.sandbox(t, "--bus", bus, "--upstream", "http://"+provider, "--access-log", log, "--break="+broken)
	config := writeFile(t, "mockryx.yaml", strings.ReplaceAll(packConfig, "GATEWAY", gateway))
	flags := []string{"--config", config, "--bus", bus, "--provider-listen", provider, "--watch-log", log, "--format", "json"}
	return program(t, slices.Concat([]string{"run"}, args, flags)...)
}

// statusAndCauses maps each drill to how it ended. It reads the JSON itself,
// so that a fault in the new reader cannot make two reports agree.
func statusAndCauses(p *process) map[string]string {
	all := map[string]string{}
	for _, result := range gjson.Get(p.stdout.String(), "results").Array() {
		var causes []string
		for _, cause := range result.Get("findings.#.cause").Array() {
			causes = append(causes, cause.Str)
		}
		slices.Sort(causes)
		all[result.Get("scenario").Str] = fmt.Sprint(result.Get("status").Str, " ", slices.Compact(causes))
	}
	return all
}
