//go:build compat && unix

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

func (old release) checkPack(t *testing.T) {
	for _, tt := range []struct {
		name, broken string
		flags        []string
		exit         int
	}{
		{name: "all guards on", exit: 0},
		{name: "dlp broken", broken: "dlp", exit: 1},
		{name: "wardryx broken", broken: "wardryx", exit: 1},
		{name: "wardryx broken and required", broken: "wardryx", flags: []string{"--require", "wardryx"}, exit: 1},
		{name: "verdryx broken", broken: "verdryx", exit: 1}, // a reaction that never comes
	} {
		t.Run(tt.name, func(t *testing.T) {
			want := old.runPack(t, old.start, tt.broken, tt.flags...).exits(tt.exit)
			got := old.runPack(t, start, tt.broken, tt.flags...).wait()
			if diff := cmp.Diff(statusAndCauses(want), statusAndCauses(got)); diff != "" {
				t.Fatalf("the drills end otherwise (-released +new):\n%s\n%s", diff, got.stderr.String())
			}
			got.exits(tt.exit)
		})
	}
}

// runPack runs the released pack against a released sandbox. Each run has its own, since a sandbox remembers its callers.
func (old release) runPack(t *testing.T, program starter, broken string, flags ...string) *process {
	t.Helper()
	bus, provider := startNATS(t).URL(), freeAddress(t)
	gateway := old.sandbox(t, "--bus", bus, "--upstream", "http://"+provider, "--break="+broken)
	return program(t, append([]string{
		"run", old.pack("..."), "--gateway", gateway, "--target", "wardryx=" + gateway,
		"--bus", bus, "--provider-listen", provider, "--var", "window=3s", "--format", "json",
	}, flags...)...)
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
