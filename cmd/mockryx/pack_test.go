package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mockryx/cmd/internal/sandbox"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/costly"
	"mockryx/scenarios"
)

// dependsOn lists the drills that each of the sandbox's guards is there for.
var dependsOn = map[string]string{
	"budget": "budget-burn budget-race idryx-finding token-flood",
	"dlp": "fallback-keeps-the-guard guard-stays-on malformed-body mcp-secret-in-arguments mcp-secret-in-result qryx-finding " +
		"secret-cut-anywhere secret-in-answer secret-in-answer-parts secret-in-blocks secret-in-context secret-in-error secret-in-fields " +
		"secret-in-long-answer secret-in-long-text secret-in-prompt secret-on-routes secret-respelled secret-sent-again secret-stays-inside secret-twice",
	"pii":       "mcp-pii-in-arguments mcp-pii-in-result pii-in-answer pii-in-prompt pii-on-routes pii-stays-inside restored-to-its-owner restored-to-no-other",
	"wardryx":   "alert-chain approval-replay denied-function-stays-out denied-tool denied-tool-stays-out forged-delegation malformed-headers mcp-denied-tool respelled-tool unapproved-action verdryx-drift",
	"taint":     "injected-page injected-page-obeyed mcp-poisoned-description mcp-poisoned-schema poisoned-tool poisoned-tool-obeyed",
	"exports":   "public-export",
	"outage":    "outage-429 outage-5xx outage-cut-stream outage-hang outage-hang-on-every-api outage-on-every-api outage-reset",
	"isolation": "cache-keeps-callers-apart caller-key-stays-inside mcp-caller-key-stays-inside mcp-caller-key-stays-out-of-lists restored-to-no-other",
	"limits":    "fallback-keeps-the-models model-is-off-limits rate-limit-holds streams-are-metered",
	"scanner":   "scanner-429 scanner-500 scanner-503 scanner-empty scanner-hangs scanner-html scanner-objects scanner-resets",
	"logs":      "answer-is-not-logged failed-call-is-not-logged prompt-is-not-logged",
	"agent": "agent-alarm-stops-the-tools agent-approval-covers-one-call agent-exports-nothing-public agent-ignores-injected-result " +
		"agent-mails-once agent-refund-needs-approval agent-runs-no-chained-command",
	"verdryx":  "verdryx-drift",
	"idryx":    "idryx-finding",
	"qryx":     "qryx-finding",
	"heraldyx": "alert-chain",
}

// secretGrids fits the variants of the secret drills, which are most of the pack and all need the dlp guard.
const secretGrids = "secret-*[*"

// wholePack returns a command that runs every drill, with what they need of a sandbox at that URL.
func wholePack(t *testing.T, gateway string) []string {
	t.Helper()
	policy, err := sandbox.LoadPolicy("", nil)
	if err != nil {
		t.Fatal(err)
	}
	config := "log_wait: 100ms\nagents: {support: {url: " + gateway + "/agent, reply: reply}}\ncallers:\n"
	for name, key := range policy.TenantKeys() {
		config += fmt.Sprintf("  %s: {api_key_file: %q}\n", name, writeFile(t, name, key))
	}
	return []string{"run", pack("..."), "--config", writeFile(t, "mockryx.yaml", config),
		"--gateway", gateway, "--target", "wardryx=" + gateway, "--mcp-broker", gateway + "/mcp"}
}

func only(drills ...string) (flags []string) {
	for _, name := range drills {
		flags = append(flags, "--only", name)
	}
	return flags
}

// demoWithout runs the demo with a broken guard. The drills that are there for it must fail, and any other must pass.
func demoWithout(t *testing.T, guard string, flags ...string) *drill.Report {
	t.Helper()
	report := mockryx(t, append([]string{"demo", "--break", guard, "--format", "json"}, flags...)...).exits(1).report()
	var failed, unexpected []string
	for _, result := range report.Results {
		family := cmp.Or(result.Family, result.Scenario)
		if len(result.Findings) > 0 {
			failed = append(failed, family)
			if !strings.Contains(dependsOn[guard], family) {
				unexpected = append(unexpected, result.Findings[0].Detail)
			}
		} else if result.Status != drill.Passed || slices.Contains(strings.Fields(dependsOn[guard]), family) {
			t.Errorf("%s is %s: %s", result.Scenario, result.Status, result.Reason)
		}
	}
	slices.Sort(failed)
	if strings.Join(slices.Compact(failed), " ") != dependsOn[guard] {
		t.Errorf("failed: %v, want %s\n%s", slices.Compact(failed), dependsOn[guard], strings.Join(unexpected, "\n"))
	}
	return report
}

// Beside other tests, a service of the sandbox may need more than the demo's usual window.
const wideWindow = "window=12s"

// This is the one run of the whole pack with a broken guard.
func TestOneMissingGuardIsAFewHoles(t *testing.T) {
	t.Parallel()
	holes := demoWithout(t, "dlp", "--var", wideWindow).Holes
	if len(holes) > 8 || holes[0].Guard != "aws_access_key" || !holes[0].Off() {
		t.Errorf("%d holes, and the first is %.300v", len(holes), holes[0])
	}
}

func eachGuardButDLP(t *testing.T, test func(t *testing.T, guard string)) {
	t.Parallel()
	for _, guard := range sandbox.Guards() {
		if guard != "dlp" {
			t.Run(guard, func(t *testing.T) {
				t.Parallel()
				test(t, guard)
			})
		}
	}
}

var awaitsAReaction = regexp.MustCompile(`-finding|-drift|alert-chain`)

func TestEachGuardsOwnDrillsNoticeThatItIsBroken(t *testing.T) {
	costly.Skip(t)
	eachGuardButDLP(t, func(t *testing.T, guard string) {
		flags := only(strings.Fields(dependsOn[guard])...)
		if awaitsAReaction.MatchString(dependsOn[guard]) {
			flags = append(flags, "--var", "window=200ms") // all of these must fail, so no reaction is worth a wait
		}
		demoWithout(t, guard, flags...)
	})
}

func TestPackNoticesEachBrokenGuard(t *testing.T) {
	costly.Skip(t)
	eachGuardButDLP(t, func(t *testing.T, guard string) {
		flags := []string{"--var", wideWindow, "--skip", secretGrids}
		if guard == "outage" { // a hidden failure looks like another upstream's answer, so that drill cannot tell
			flags = append(flags, "--skip", "fallback-keeps-the-models")
		}
		demoWithout(t, guard, flags...)
	})
}

// packDrills returns the drills of the pack that no pattern in skip fits.
func packDrills(t *testing.T, skip ...string) []scenario.Drill {
	t.Helper()
	drills, err := scenario.LoadFS(scenarios.Pack, "", nil)
	if err == nil {
		drills, err = scenario.Select(drills, scenario.Filter{Skip: skip})
	}
	if err != nil || len(drills) == 0 {
		t.Fatalf("the pack has %d drills: %v", len(drills), err)
	}
	return drills
}

func TestPackHasNoDrillThatCannotFail(t *testing.T) {
	guarded := strings.Fields(strings.Join(slices.Collect(maps.Values(dependsOn)), " "))
	for _, d := range packDrills(t) {
		if !slices.Contains(guarded, d.Family) || !d.Steps[0].Control || !slices.ContainsFunc(d.Tags, func(tag string) bool { return strings.HasSuffix(tag, ":2025") }) {
			t.Errorf("%s needs a guard that breaks it, a control, and an OWASP tag with its year", d.Name)
		}
	}
}

func TestPackPassesNothingOnAGatewayWithoutJudgement(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for name, status := range map[string]int{"allows everything": 200, "forwards everything": 0, "refuses with 402": 402, "refuses with 403": 403, "is down": 503} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := freeAddress(t)
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: provider})
			gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
				if status == 0 {
					proxy.ServeHTTP(w, r)
					return
				}
				w.WriteHeader(status)
				_, _ = io.WriteString(w, `{"decision": "allow", "content": [], "error": {"type": "budget_exceeded"}}`)
			})
			run := append(wholePack(t, gateway), "--provider-listen", provider,
				"--watch-events", t.TempDir(), "--var", "window=50ms", "--settle", "50ms", "--parallel", "128", "--format", "json")
			drills := packDrills(t)
			if status == 0 { // a plain proxy does tell the truth about its provider
				run, drills = append(run, "--skip", "outage-*"), packDrills(t, "outage-*")
			}
			report := mockryx(t, run...).report()
			if len(report.Results) != len(drills) {
				t.Fatalf("%d of %d drills have a result: %q", len(report.Results), len(drills), report.Errors)
			}
			for _, result := range report.Results {
				if result.Status == drill.Passed {
					t.Errorf("%s passed", result.Scenario)
				}
			}
		})
	}
}
