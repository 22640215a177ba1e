package dashboard

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/envelope"
	"mockryx/internal/limiter"
	"mockryx/internal/natsd"
)

func TestFollowsTheBusThroughARestart(t *testing.T) {
	t.Parallel()
	opts := natsd.Options{DataDir: t.TempDir()}
	server, conn := startBus(t, opts)
	must(t, conn.Publish(t.Context(), whole(deploy("api", "v1", "dlp"))...))
	b := serve(t, Options{Bus: conn})
	b.shows("/api/runs", http.StatusServiceUnavailable, "still being read")
	b.follow()
	eventually(t, "the replay", func() bool { return b.get("/api/runs").status == http.StatusOK })
	same(t, "replayed", b.current("api"), "v1 held")

	server.Close()
	eventually(t, "the outage", func() bool { return b.get("/api/findings").status == http.StatusServiceUnavailable })
	b.shows("/", http.StatusOK, "cannot read the bus", "v1")

	opts.Listen = strings.TrimPrefix(server.URL(), "nats://")
	_, other := startBus(t, opts)
	must(t, other.Publish(t.Context(), whole(deploy("api", "v2", "dlp:failed"))...))
	eventually(t, "the new deploy", func() bool { return b.get("/api/runs").status == http.StatusOK && b.current("api") == "v2 gap" })
	b.says("/", "!cannot read the bus", "Regressed in v2")
}

func TestShowsNoVerdictUntilTheHistoryIsWhole(t *testing.T) {
	b := serve(t, Options{})
	b.feed(whole(deploy("api", "v1", "dlp"))...)
	b.shows("/", http.StatusOK, "Reading the history", "!Held")
	b.state.CaughtUp()
	b.shows("/", http.StatusOK, "Held")
}

func TestEmptyStateSaysWhatToDo(t *testing.T) {
	b := fed(t)
	b.shows("/", http.StatusOK, "No runs yet", "mockryx run --bus")
	b.shows("/api/findings", http.StatusOK, `"items":[]`)
	b.shows("/run?id=absent", http.StatusNotFound, "Run not found")
}

func TestACardAndItsPageAgreeOnWhatWasNotProven(t *testing.T) {
	partial := deploy("api", "v1", "budget")
	partial.LeftOut = []string{"1 model not drilled"}
	for says, events := range map[string][]envelope.Event{
		"1 part of the gateway":  whole(partial),
		"Not guarded":            whole(deploy("api", "v1", "budget", "dlp:skipped_not_configured")),
		"not offered":            whole(deploy("api", "v1", "budget", "dlp:not_offered")),
		"1 accepted hole":        whole(deploy("api", "v1", "budget", "dlp:accepted")),
		"No later run has shown": whole(deploy("api", "v1", "dlp:failed"), deploy("api", "v2", "budget")),
		"whose events are gone":  whole(deploy("api", "v1", "a:skipped_not_configured", "budget"))[2:],
	} {
		b := fed(t, events...)
		for _, path := range []string{"/", "/run?id=" + events[len(events)-1].RunID} {
			b.says(path, "Held", says)
		}
	}
}

func TestACardSaysWhyItsRunCouldNotTell(t *testing.T) {
	r := deploy("api", "v1", "budget", "dlp:inconclusive")
	r.Results[1].Reason = "the provider did not answer"
	fed(t, whole(r)...).says("/", "Inconclusive", "the provider did not answer")
}

func TestLiveTellsOfAChange(t *testing.T) {
	b := fed(t)
	answer, err := http.Get(b.url + "/live")
	must(t, err)
	defer answer.Body.Close()
	lines := bufio.NewScanner(answer.Body)
	for range 2 {
		for beats := 0; !lines.Scan() || lines.Text() != "data: changed"; beats++ {
			if beats > 10 {
				t.Fatal("no change was announced")
			}
		}
		b.feed(opening(deploy("api", "v1"))...)
	}

	for range b.watchers.Size() {
		(&limiter.Slot{Of: b.watchers}).Try()
	}
	b.shows("/live", http.StatusServiceUnavailable, "256 pages")
}

func TestRunPage(t *testing.T) {
	r := deploy("api", "v1", "dlp:failed", "budget")
	r.Results[0].Steps = []drill.StepResult{
		{Name: "twin", Status: drill.Passed, StartedMS: 1000, AnswerMS: 20, DurationMS: 20},
		{Name: "secret", Status: drill.Failed, StartedMS: 1020, AnswerMS: 30, DurationMS: 180, Reactions: []drill.ReactionResult{
			{Source: "idryx", Type: "finding", Count: 1, AfterMS: 130}, {Source: "qryx", Type: "alert"},
		}},
	}
	r.Results[0].Findings[0].StepIndex = 1
	timeline := []string{"Request at 20ms", `x1="10.0%" x2="25.0%"`, "idryx finding after 130ms", `cx="75.0%"`, "No qryx alert was heard"}
	tests := []struct {
		name     string
		inMemory bool
		stored   *drill.Report
		err      error
		want     []string
	}{
		{"with its report", true, r, nil, timeline},
		{"known only from its report", false, r, nil, timeline},
		{"without a report", true, nil, errors.New("no such report"), []string{"no such report", "!Timeline"}},
		{"with the report of another run", true, deploy("api", "v2", "dlp"), nil, []string{"Shown from the run"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			b := serve(t, Options{Agents: &archive{reports: map[string]*drill.Report{r.RunID: tt.stored}, readErr: tt.err}})
			b.state.CaughtUp()
			if tt.inMemory {
				b.feed(whole(r)...)
			}
			page := "/run?id=" + r.RunID
			b.says(page, "api v1", "Gap", "1 hole", "The guard dlp does not hold", "budget", "!status 200")
			b.says(page+"&hole="+r.Holes[0].ID, "status 403", "status 200", "--only dlp")
			b.shows(page+"&guard="+key("dlp"), http.StatusOK, "drill="+key("dlp"), "!budget")
			b.shows(page+"&drill="+key("dlp"), http.StatusOK, append(tt.want, "status 403", "status 200")...)
		})
	}
}

func TestRunPageAdmitsWhatItLacks(t *testing.T) {
	r := deploy("api", "v1", "dlp", "budget")
	b := fed(t, whole(r)[2:]...)
	b.feed(opening(deploy("api", "v2"))...)
	b.shows("/run?id="+r.RunID, http.StatusOK, "no result for 1 of this run", "A later run has started")
}

func TestPagesNeitherRepeatNorMiss(t *testing.T) {
	b := fed(t)
	for i := range 7 {
		b.feed(whole(deploy("api", fmt.Sprint(i), fmt.Sprint("a", i, ":failed"), fmt.Sprint("b", i, ":failed")))...)
	}
	found := map[string]int{}
	for l := (listing[findingItem]{}); len(found) == 0 || l.Next != ""; {
		l = fetch[findingItem](b, "/api/findings?limit=3&after="+l.Next)
		for _, f := range l.Items {
			found[f.Scenario]++
			same(t, "times that "+f.Scenario+" was listed", found[f.Scenario], 1)
		}
	}
	same(t, "findings", len(found), 14)

	versions := ""
	for l := (listing[runItem]{}); versions == "" || l.Next != ""; {
		l = fetch[runItem](b, "/api/runs?limit=3&environment=staging&after="+l.Next)
		for _, r := range l.Items {
			versions += r.Trigger.Version
		}
		b.feed(whole(deploy("api", "newer", "dlp"))...)
	}
	same(t, "versions", versions, "6543210")
	same(t, "runs elsewhere", fetch[runItem](b, "/api/runs?environment=production").Total, 0)

	for query, cause := range map[string]string{"limit=0": "1 to 500", "limit=501": "1 to 500", "after=7": "earlier answer", "servce=api": "unknown parameter"} {
		b.shows("/api/runs?"+query, http.StatusBadRequest, cause)
	}
}
