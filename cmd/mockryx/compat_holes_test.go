//go:build compat && unix

package main

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

// checkHoles opens a released data folder in which a deploy held, the next met an outage, and two more leaked.
// It also has the events of a run by hand.
func (old release) checkHoles(t *testing.T) {
	node, gateway, provider := &agentNode{address: freeAddress(t)}, freeAddress(t), freeAddress(t)
	drills := old.pack("portable/secret-stays-inside.yaml")
	args := []string{
		drills, "--only", "secret-stays-inside*", "--gateway", "http://" + gateway, "--gateway-wait", "1ms",
		"--provider-listen", provider, "--environment", "staging", "--data-dir", t.TempDir(), "--bus-listen", node.address,
	}
	released := agentProcess{process: old.start(t, append([]string{"serve"}, args...)...)}
	released.logs(`ready for deploys" triggers`)
	sandbox := func(flags ...string) *process {
		p := old.start(t, append([]string{"sandbox", "--listen", gateway, "--upstream", "http://" + provider}, flags...)...)
		awaitListener(t, gateway)
		return p
	}
	deploy := func(version string) *process {
		return old.start(t, "trigger", "--bus", node.address, "--service", "gateway", "--environment", "staging", "--version", version, "--wait")
	}
	sound := sandbox()
	deploy("v1").exits(0)
	sound.kill()
	deploy("v2").exits(1)
	sandbox("--break", "dlp")
	deploy("v3").exits(1)
	deploy("v4").exits(1)
	byHand := writeFile(t, "gaps.yaml", agentGaps)
	old.start(t, "run", byHand, "--gateway", "http://"+gateway, "--bus", node.address).exits(1)
	stopForUpgrade(released.process)

	current := startAgent(t, args...)
	current.shows("/api/holes", http.StatusOK, `"complete":true`)
	_, holes := current.get("/api/holes?service=gateway")
	const fields = "[total,items.0.severity,items.0.when,items.0.first_seen.version,items.0.last_seen.version]"
	if got, want := gjson.Get(holes, fields).Raw, `[1,"critical",{},"v3","v4"]`; got != want {
		t.Errorf("the holes are %s, want %s:\n%s", got, want, holes)
	}
	hole := gjson.Get(holes, "items.0")
	current.shows("/run?id="+hole.Get("last_seen.run_id").Str+"&hole="+hole.Get("id").Str, http.StatusOK, "curl -q")
	current.shows("/api/holes?service=", http.StatusOK, `"finding_count":2,"kind":"run"`)
	current.shows("/api/runs?service=gateway", http.StatusOK, `"total":4`)
	current.shows("/metrics", http.StatusOK, `mockryx_open_holes{environment="staging",service="gateway"} 1`)

	page := startDashboardBrowser(t)
	page.open(current.url)
	page.shows(".card", "Gap", "v4", "Regressed in v3. The last good deploy was v1", hole.Get("summary").Str)
	page.shows(".card:last-child", "one-shot runs", "gaps.yaml")
}
