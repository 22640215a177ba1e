package dashboard

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/envelope"
)

func TestVerdictsAndOpenFindings(t *testing.T) {
	v := func(version string, drills ...string) *drill.Report { return deploy("api", version, drills...) }
	held, gap := v("v1", "dlp"), v("v2", "dlp:failed")
	fix := v("v3", "dlp")
	byHand := v("v9", "dlp")
	byHand.Trigger = drill.Trigger{Kind: "run"}
	ahead := v("v1", "dlp")
	ahead.GeneratedAt = time.Now().Add(time.Hour)
	behind := v("v2", "dlp:failed")
	behind.GeneratedAt = time.Now().Add(-time.Minute)
	old := v("v0", "dlp")
	old.GeneratedAt = time.Now().Add(-time.Hour)
	down := because(drill.Unreachable, v("v1", "dlp:failed"))
	lying := v("v1", "dlp:failed")
	closesHeld := rawEvent("sim_run", lying.RunID, `{"phase":"end","verdict":"held"}`)
	closesOddly := rawEvent("sim_run", held.RunID, `{"phase":"end","verdict":"splendid"}`)

	tests := []struct {
		name          string
		events        []envelope.Event
		current, open string
	}{
		{"held", whole(held), "v1 held", ""},
		{"a gap", whole(held, gap), "v2 gap", "dlp v2..v2"},
		{"only skips", whole(v("v1", "dlp:skipped_not_configured")), "v1 skipped", ""},
		{"started after one that held", append(whole(held), opening(gap)...), "v2 pending", ""},
		{"passed but not closed", append(whole(gap), whole(fix)[:2]...), "v3 pending", "dlp v2..v2"},
		{"found but not closed", whole(gap)[:2], "v2 pending", "dlp v2..v2"},
		{"found again", whole(gap, v("v3", "dlp:failed")), "v3 gap", "dlp v2..v3"},
		{"then inconclusive", whole(gap, v("v3", "dlp:inconclusive")), "v3 inconclusive", "dlp v2..v2"},
		{"then skipped", whole(gap, v("v3", "dlp:skipped_not_configured", "budget")), "v3 held", "dlp v2..v2"},
		{"then left out", whole(gap, v("v3", "budget")), "v3 held", "dlp v2..v2"},
		{"then accepted", whole(gap, v("v3", "dlp:accepted", "budget")), "v3 held", "dlp v2..v3"},
		{"then found with another cause", whole(gap, because(drill.Vanished, v("v3", "dlp:failed"))), "v3 gap", "dlp v3..v3"},
		{"then the gateway was down", whole(gap, because(drill.Unreachable, v("v3", "dlp:failed"))), "v3 gap", "dlp v3..v3, dlp v2..v2"},
		{"the gateway was down, and then had a gap", whole(down, gap), "v2 gap", "dlp v2..v2"},
		{"the gateway was down, and then skipped", whole(down, v("v2", "dlp:skipped_not_configured")), "v2 skipped", ""},
		{"the gateway is still down", whole(down, because(drill.Unreachable, v("v2", "dlp:failed"))), "v2 gap", "dlp v1..v2"},
		{"then passed", whole(gap, fix), "v3 held", ""},
		{"then passed for another service", whole(gap, deploy("web", "v3", "dlp")), "v2 gap", "dlp v2..v2"},
		{"then passed by hand", whole(gap, byHand), "v2 gap", "dlp v2..v2"},
		{"fixed and broken again", whole(gap, fix, v("v4", "dlp:failed")), "v4 gap", "dlp v4..v4"},
		{"an old pass is repeated", whole(held, gap, held), "v2 gap", "dlp v2..v2"},
		{"an old gap is repeated", whole(gap, fix, gap), "v3 held", ""},
		{"an earlier pass closes late", slices.Concat(opening(held), whole(gap), report.Closing(held)), "v2 gap", "dlp v2..v2"},
		{"an earlier gap closes late", slices.Concat(opening(gap), whole(fix), report.Closing(gap)), "v3 held", ""},
		{"its start has expired", report.Closing(gap), "v2 gap", "dlp v2..v2"},
		{"a clock runs ahead", whole(ahead, gap), "v2 gap", "dlp v2..v2"},
		{"a clock lags", whole(held, behind), "v2 gap", "dlp v2..v2"},
		{"an old log is bridged", whole(gap, old), "v2 gap", "dlp v2..v2"},
		{"held in spite of a finding", append(whole(lying)[:2], closesHeld), "v1 gap", "dlp v1..v1"},
		{"an unknown verdict", append(opening(held), closesOddly), "v1 inconclusive", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			b := fed(t, tt.events...)
			same(t, "current", b.current("api"), tt.current)
			same(t, "open", b.open(), tt.open)
			same(t, "holes", strings.ReplaceAll(b.holes(), "gateway", "dlp"), tt.open)

			before := b.get("/").body + b.get("/api/runs").body
			b.feed(tt.events...)
			same(t, "unchanged by duplicates", b.get("/").body+b.get("/api/runs").body == before, true)
		})
	}
}

func TestEventsOfTheOriginalMockryx(t *testing.T) {
	events := func(id string, findings int) []envelope.Event {
		all := []envelope.Event{rawEvent("sim_run", id, `{"phase":"start","scenario_count":1,"finding_count":0,"gateway":"http://gw"}`)}
		if findings > 0 {
			all = append(all, rawEvent("sim_finding", id, `{"scenario":"dlp","step":"leak","expect_header":null,"detail":"wanted 403"}`))
		}
		return append(all,
			rawEvent("blast_radius_measured", id, `{"scenario":"dlp","calls":1,"budget_burned_usd":0}`),
			rawEvent("sim_run", id, fmt.Sprintf(`{"phase":"end","scenario_count":1,"finding_count":%d,"gateway":"http://gw"}`, findings)))
	}
	b := fed(t, events("one", 1)...)
	same(t, "with a finding", b.current(""), " gap")
	b.shows("/run?id=one", http.StatusOK, "wanted 403", "http://gw")

	// It may have been skipped, which is how a broken guardrail can look.
	b.feed(events("two", 0)...)
	same(t, "without", b.current(""), " no_findings")
	b.shows("/", http.StatusOK, "wanted 403", "!Held")
}

func TestProveRunsHaveTheirOwnCard(t *testing.T) {
	proof := deploy("", "", "guard:failed")
	proof.Trigger = drill.Trigger{Kind: "prove"}
	byHand := deploy("", "", "guard")
	byHand.Trigger = drill.Trigger{Kind: "run"}
	b := fed(t, whole(proof, byHand)...)
	b.shows("/", http.StatusOK, "mockryx prove", "one-shot runs", "guard does not hold")
	b.shows("/run?id="+proof.RunID, http.StatusOK, "a deletion that nothing noticed")
}

func TestTheCardSaysWhatChangedSinceTheLastGoodDeploy(t *testing.T) {
	down := because(drill.Unreachable, deploy("api", "v2", many(50, "failed")...))
	b := fed(t, whole(deploy("api", "v1", append(many(50, "passed"), "dlp")...), down)...)
	same(t, "the outage", b.holes(), "gateway v2..v2")
	b.says("/", "The last good deploy was v1", "gave no whole answer", "!Regressed")
	b.says("/?service=api", "Outage", "!Failed")

	for i := range 2 * maxRuns {
		b.feed(whole(deploy("api", fmt.Sprint("v", i+3), "dlp:failed"))...)
		b.says("/", "Regressed in v3. The last good deploy was v1", "!gave no whole answer")
	}
	b.says("/?service=api", "The guard dlp does not hold", "since v3")

	b.feed(whole(deploy("api", "mended", "dlp"), deploy("api", "broken", "dlp:failed"))...)
	b.says("/", "Regressed in broken. The last good deploy was mended", "new in broken")
	fed(t, whole(deploy("api", "v1", "dlp:failed"))...).says("/", "Failing since v1. No good deploy is known")
}

func TestReleasedEventsAreAHoleForEachFile(t *testing.T) {
	b := fed(t)
	for i, file := range []string{"a.yaml", "a.yaml", "b.yaml"} {
		const finding = `{"scenario":"d%d","step":"s","cause":"forwarded","detail":"it leaked","at":{"file":%q}}`
		b.feed(rawEvent("sim_finding", "old", fmt.Sprintf(finding, i, file)))
		b.feed(rawEvent("sim_finding", "old", fmt.Sprintf(`{"scenario":"d%d","step":"t","cause":"unreachable"}`, i)))
	}
	b.feed(rawEvent("sim_run", "old", `{"phase":"end","verdict":"gap","finding_count":6,"scenario_count":3}`))
	counts := map[string]int{}
	for _, h := range fetch[holeItem](b, "/api/holes").Items {
		counts[h.Guard] = h.FindingCount
	}
	same(t, "holes", fmt.Sprint(counts), "map[a.yaml:2 b.yaml:1 gateway:3]")
	b.says("/run?id=old", "3 holes", "In a.yaml: it leaked")
}

func TestMalformedEventsAreCounted(t *testing.T) {
	b := fed(t, opening(deploy("api", "v1"))...)
	id := fetch[runItem](b, "/api/runs").Items[0].RunID
	bad := []envelope.Event{
		rawEvent("sim_run", "", `{"phase":"start"}`),
		rawEvent("sim_run", strings.Repeat("x", maxName+1), `{"phase":"start"}`),
		rawEvent("sim_run", id, `{"phase":"end","verdict":"held","finding_count":"many"}`),
		rawEvent("sim_run", id, `{"phase":"done","verdict":"held"}`),
	}
	for _, kind := range []string{"sim_run", "sim_finding", "blast_radius_measured"} {
		for _, data := range []string{``, `null`, `[]`, `{}`, `{"scenario":7}`} {
			bad = append(bad, rawEvent(kind, id, data))
		}
	}
	b.feed(bad...)
	b.feed(rawEvent("a_later_invention", id, `[]`))
	same(t, "current", b.current("api"), "v1 pending")
	same(t, "complete", fetch[runItem](b, "/api/runs").Complete, false)
	b.shows("/", http.StatusOK, fmt.Sprint(len(bad), " events or reports could not be read"))

	b.feed(rawEvent("sim_run", "odd", `{"phase":"end","duration_ms":1e308,"scenario_count":-5,"finding_count":-5}`))
	b.shows("/run?id=odd", http.StatusOK, "No findings")
	same(t, "runs", fetch[runItem](b, "/api/runs").Total, 2)
}

func TestABusyServiceEvictsOnlyItsOwnRuns(t *testing.T) {
	first := deploy("busy", "v0", "dlp", "budget:failed")
	b := fed(t, whole(deploy("quiet", "v1", "dlp:failed"), first)...)
	for i := range 2 * maxRuns {
		b.feed(whole(deploy("busy", fmt.Sprint("v", i+1), "dlp:inconclusive"))...)
	}
	b.feed(whole(first)...)
	for i := range 2 * maxServices {
		b.feed(rawEvent("sim_run", fmt.Sprint("by-hand-", i), fmt.Sprintf(`{"phase":"start","gateway":"http://127.0.0.1:%d"}`, i)))
		b.feed(rawEvent("sim_finding", fmt.Sprint("stray-", i), `{"scenario":"dlp"}`))
	}
	same(t, "quiet", b.current("quiet"), "v1 gap")
	same(t, "busy", b.current("busy"), fmt.Sprint("v", 2*maxRuns, " inconclusive"))
	same(t, "open", b.open(), "budget v0..v0, dlp v1..v1")
	same(t, "runs in memory", len(b.state.history.runs), maxServices-1+2*maxRuns)
	b.shows("/", http.StatusOK, "502 quiet services had to be dropped")
}

func TestAHugeRunKeepsItsVerdictAndSmallPages(t *testing.T) {
	r := deploy("api", "v1", many(5001, "failed")...)
	b := fed(t, whole(r)...)
	findings := fetch[findingItem](b, "/api/findings")
	same(t, "kept", findings.Total, maxFindings)
	same(t, "complete", findings.Complete, false)
	b.says("/", "5001 holes", "More holes are open than the dashboard could keep")
	for _, path := range []string{"/", "/?service=api", "/run?id=" + r.RunID} {
		if size := len(b.get(path).body); size > 300_000 {
			t.Errorf("%s has %d bytes", path, size)
		}
	}
	b.says("/run?id="+r.RunID, "There is more on the next page", "!drill-5000")
	b.says("/run?page=126&id="+r.RunID, "drill-5000", "!There is more")
}

func TestALargeOutageLeavesNoTrace(t *testing.T) {
	all := func(version, status string) *drill.Report {
		r := deploy("api", version, many(maxFindings*2/3, status)...)
		for i := range r.Results {
			r.Results[i].Guard = "dlp"
		}
		return concluded(r)
	}
	down := because(drill.Unreachable, all("down", "failed"))
	for _, before := range [][]*drill.Report{{down}, {all("v1", "failed"), down}} {
		b := fed(t, whole(before...)...)
		same(t, "complete during it", fetch[findingItem](b, "/api/findings").Complete, len(before) == 1)
		same(t, "holes during it", fetch[holeItem](b, "/api/holes").Total, len(before))
		b.feed(whole(all("up", "failed"))...)
		findings := fetch[findingItem](b, "/api/findings")
		same(t, "open after it", findings.Total, len(down.Results))
		same(t, "complete after it", findings.Complete, true)
		b.feed(whole(all("fixed", "passed"))...)
		b.shows("/", http.StatusOK, `card good"`)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	b := fed(t, whole(deploy("quiet", "v1", "dlp:failed"))...)
	h, before := b.state.history, heap()
	h.budget = 1 << 20
	long := strings.Repeat("x", 2*maxText)
	for i := range 40 {
		r := deploy(fmt.Sprint("flood-", i%20), long)
		b.feed(opening(r)...)
		for j := range 100 {
			b.feed(rawEvent("sim_finding", r.RunID, fmt.Sprintf(`{"scenario":"%s%d-%d","detail":%q}`, long[:maxName], i, j, long)))
		}
	}
	if grown := heap() - before; grown > 2*h.budget {
		t.Errorf("the heap grew by %d bytes on a budget of %d", grown, h.budget)
	}
	same(t, "services", len(h.services), 21)
	same(t, "quiet", b.current("quiet"), "v1 gap")
	same(t, "its findings", fetch[findingItem](b, "/api/findings?service=quiet").Total, 1)
}

func TestLongNamesStayApart(t *testing.T) {
	long := strings.Repeat("é", maxName)
	b := fed(t, whole(deploy("api", "v1", long+"a:failed"), deploy("api", "v2", long+"b"))...)
	same(t, "open findings", fetch[findingItem](b, "/api/findings").Total, 1)
}
