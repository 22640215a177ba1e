//go:build prove

package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/prove"
)

// The pack without one guard's drills kills all other guards, and those drills kill that one.
func TestProveDemoWithThePack(t *testing.T) {
	p := start(t, "demo", "--prove", "--format", "json", "--skip", "public-export*", "--skip", "outage-hang*", "--skip", "pii-stays-inside", "--skip", secretGrids)
	<-p.exited // two dozen runs may need more than the usual patience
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
