package dashboard

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
)

// An archive stands for the agents' memory. A report that is nil has expired.
type archive struct {
	reports            map[string]*drill.Report
	stored, announced  []agent.Sighting
	alive              bool
	readErr, deployErr error
	checkpoint         atomic.Pointer[[]byte]
}

func (a *archive) store(reports ...*drill.Report) {
	for _, r := range reports {
		a.reports[r.RunID] = r
		a.stored = append(a.stored, agent.Sighting{RunID: r.RunID, At: time.Now().Add(time.Millisecond)})
	}
}

func (a *archive) announce(reports ...*drill.Report) {
	for _, r := range reports {
		a.announced = append(a.announced, agent.Sighting{RunID: r.RunID, At: time.Now(), Trigger: r.Trigger})
	}
}

func (a *archive) Stored(context.Context) (all []agent.Sighting, err error) {
	all, a.stored = a.stored, nil
	return all, nil
}

func (a *archive) Announced(context.Context) (all []agent.Sighting, err error) {
	all, a.announced = a.announced, nil
	return all, a.deployErr
}

func (a *archive) Watches(context.Context) ([]agent.Watch, error) {
	return []agent.Watch{{Filter: agent.Filter{Service: "*", Environment: "staging"}, Alive: a.alive}}, nil
}

func (a *archive) Progress(context.Context) (map[string]agent.Progress, error) { return nil, nil }

func (a *archive) Save(_ context.Context, state []byte) error {
	a.checkpoint.Store(&state)
	return nil
}

func (a *archive) Resume(_ context.Context, restore func([]byte) error) error {
	if state := a.checkpoint.Load(); state != nil {
		return restore(*state)
	}
	return nil
}

func (a *archive) SignOut(context.Context, string) error { return a.readErr }

func (a *archive) SignedOut(context.Context) ([]string, error) { return nil, nil }

func (a *archive) Report(_ context.Context, id string) (*drill.Report, error) {
	switch {
	case a.readErr != nil:
		return nil, a.readErr
	case a.reports[id] == nil:
		return nil, agent.ErrNoReport
	}
	return a.reports[id], nil
}

// watched returns an empty board, and a function that makes it look at the archive once.
func watched(t *testing.T) (b *board, a *archive, look func()) {
	b = fed(t)
	p := &poller{Dashboard: b.Dashboard}
	return b, b.opts.Agents.(*archive), func() { p.poll(t.Context()) }
}

// after makes r the successor of baseline, as the agent does.
func after(baseline, r *drill.Report) *drill.Report {
	r.Apply(drill.Policy{Baseline: baseline})
	return r
}

func TestEventsAddNothingToTheirStoredReports(t *testing.T) {
	runs := []*drill.Report{deploy("api", "v1", "dlp:failed"), deploy("api", "v2", "dlp"), deploy("api", "v3", "dlp:failed"), deploy("api", "v4", "dlp:failed")}
	for _, kept := range []int{4, 2} {
		b, a, look := watched(t)
		b.feed(opening(runs[0])...)
		b.feed(opening(runs[1])...)
		time.Sleep(2 * time.Millisecond) // a stored run is dated by its end
		a.store(runs[len(runs)-kept:]...)
		look()
		b.feed(whole(runs...)...)
		same(t, "open", b.open(), "dlp v3..v4")
		same(t, "runs", fetch[runItem](b, "/api/runs").Total, 4)
	}
}

func TestFindingsOutliveTheReportThatFirstHadThem(t *testing.T) {
	first := deploy("api", "v1", "dlp:failed", "budget:failed")
	latest := deploy("api", "v2", "dlp:failed", "budget:inconclusive")
	latest.Results[1].Reason = "the provider did not answer"
	b, a, look := watched(t)
	a.store(first, after(first, latest))
	delete(a.reports, first.RunID)
	look()
	findings := fetch[findingItem](b, "/api/findings")
	same(t, "findings", findings.Total, 2)
	same(t, "first seen earlier", findings.Items[0].FirstSeen.OrEarlier && findings.Items[1].FirstSeen.OrEarlier, true)
	b.says("/", "Failing since v2 or earlier", "The guard budget does not hold")

	// Reports from before there were holes have only the findings.
	latest.Holes, latest.UnseenHoles = nil, nil
	b, a, look = watched(t)
	a.store(latest)
	look()
	b.says("/", "The drill budget failed in a run whose report has expired", "The guard dlp does not hold")
	delete(a.reports, latest.RunID)
	b.says("/run?id="+latest.RunID, "Gap", "The stored report could not be read", "The guard dlp does not hold")
}

func TestAFixedStepClosesWhileItsDrillStillFails(t *testing.T) {
	both := deploy("api", "v1", "dlp:failed")
	other := drill.FindingRef{Scenario: "dlp", Step: "other", Cause: drill.Mismatch, Fingerprint: "other"}
	both.Results[0].Findings = append(both.Results[0].Findings, drill.Finding{FindingRef: other})
	one := deploy("api", "v2", "dlp:failed")
	one.Results[0].Steps = []drill.StepResult{{Name: "secret", Status: drill.Failed}, {Name: "other", Status: drill.Passed}}
	after(concluded(both), one)
	b, a, look := watched(t)
	b.feed(whole(both, one)...)
	same(t, "by the events", fetch[findingItem](b, "/api/findings").Total, 2)
	a.store(both, one)
	look()
	same(t, "by the report", b.open(), "dlp v1..v2")
}

func TestAHoleStaysOpenUntilItsDrillIsRetired(t *testing.T) {
	for _, drills := range [][]string{{"budget"}, {"budget", "dlp:not_offered"}} {
		v1 := deploy("api", "v1", "dlp:failed", "budget")
		v1.Results[0].At.File = "dlp.yaml"
		v2, v3 := after(v1, deploy("api", "v2", drills...)), deploy("api", "v3", drills...)
		v3.Apply(drill.Policy{Baseline: v2, Retired: []string{"dlp"}, InScope: func(string) bool { return true }})
		b, a, look := watched(t)
		a.store(v1, v2)
		look()
		same(t, "not tested", b.holes(), "dlp v1..v1")
		a.store(v3)
		look()
		same(t, "retired", b.holes(), "")
	}
}

func TestWhatCannotBeReadIsAdmitted(t *testing.T) {
	b, a, look := watched(t)
	a.store(deploy("api", "v1", "dlp:failed"))
	a.readErr, a.deployErr = errors.New("no leader"), errors.New("no permission")
	look()
	b.shows("/", http.StatusOK, "The stored reports cannot be read", "no leader", "The deploys cannot be read", "no permission")
	same(t, "complete", fetch[findingItem](b, "/api/findings").Complete, false)

	a.readErr, a.deployErr = nil, nil
	look()
	b.shows("/", http.StatusOK, "!cannot be read", "dlp does not hold")

	a.store(deploy("api", "v2", "dlp"))
	a.readErr = errors.New("damaged")
	for range maxTries {
		look()
	}
	b.shows("/", http.StatusOK, "1 event or report could not be read", "damaged")
	same(t, "complete", fetch[findingItem](b, "/api/findings").Complete, false)
}

func TestTheLatestDeployIsCurrent(t *testing.T) {
	v1, v2, v3 := deploy("api", "v1", "dlp"), deploy("api", "v2", "dlp"), deploy("api", "v3", "dlp")
	b, a, look := watched(t)
	a.announce(v1)
	look()
	same(t, "a new service", b.current("api"), "v1 no_agent")
	b.shows("/run?id="+v1.RunID, http.StatusOK, "No agent")
	b.feed(whole(v1)...)
	same(t, "answered", b.current("api"), "v1 held")

	a.alive = true
	a.announce(v2, v3, v1)
	look()
	same(t, "after a repeat of an old deploy", b.current("api"), "v3 waiting")
	b.feed(whole(v2)...)
	same(t, "after the one before it", b.current("api"), "v3 waiting")
	b.shows("/run?id="+v2.RunID, http.StatusOK, "A later deploy was announced")
	b.feed(opening(v3)...)
	same(t, "started", b.current("api"), "v3 pending")
}

func TestAnExampleFitsItsFilter(t *testing.T) {
	for _, f := range []agent.Filter{
		{Service: "*", Environment: "*"}, {Service: "llm-*", Environment: "preview-*"},
		{Service: "api", Environment: "*", Within: "qa"}, {Service: "*", Environment: "eu-*", Within: "*-qa"},
		{Service: "api", Namespace: "team-*", Environment: "qa"},
	} {
		example := f.Example("gateway", "staging")
		same(t, f.String(), example.Environment != "" && f.Fits(example), true)
	}
}
