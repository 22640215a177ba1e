//go:build prove

package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/prove"
)

// proveDemoWith proves the sandbox with these drills, and one for each guard but exports.
// Each mutant takes two runs, so what all the other drills make of it is left to TestPackNoticesEachBrokenGuard.
func proveDemoWith(t *testing.T, drills ...string) *process {
	drills = append(drills, "token-flood", "secret-in-prompt", "pii-in-prompt", "denied-tool", "injected-page", "outage-5xx",
		"caller-key-stays-inside", "model-is-off-limits", "scanner-500", "prompt-is-not-logged", "agent-mails-once",
		"*-finding", "verdryx-drift", "alert-chain")
	p := start(t, append([]string{"demo", "--prove", "--format", "json"}, only(drills...)...)...)
	<-p.exited // three dozen runs may need more than the usual patience
	return p
}

func TestProveDemoWithThePack(t *testing.T) {
	t.Parallel()
	proveDemoWith(t, "public-export").exits(0)
}

func TestProveDemoWithThePackButForOneGuard(t *testing.T) {
	t.Parallel()
	p := proveDemoWith(t, "fallback-keeps-the-guard")
	want := map[prove.Outcome][]string{
		prove.Killed:   {"budget", "dlp", "pii", "wardryx", "taint", "outage", "isolation", "limits", "scanner", "logs", "agent", "verdryx", "idryx", "qryx", "heraldyx"},
		prove.Survived: {"exports"},
	}
	if diff := cmp.Diff(want, proveOutcomes(t, p.exits(1))); diff != "" {
		t.Errorf("%s\n%s", diff, p.output())
	}
	// This drill's provider answers 503 throughout, and sees the secret all the same.
	if killers := gjson.Get(p.stdout.String(), `mutants.#(label=="dlp").killed_by`).Raw; !strings.Contains(killers, "fallback-keeps-the-guard") {
		t.Errorf("a leak beside a 503 is no kill: %s", killers)
	}
}
