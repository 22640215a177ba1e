package drill

import (
	"strings"
	"testing"
	"time"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
)

// These tests ask each refusal of this package directly. The tests in cmd/internal/drilltest reach it through a gateway.

// onRoute returns the result of a drill of one hostile step.
func onRoute(api string, status Status) Result {
	r := drilled("grid", conditions{"api": api}, always(status), "secret")
	r.Status, r.At.File = status, "grid.yaml"
	return r
}

func TestWhatAPolicyMayNotPass(t *testing.T) {
	held, leaks := onRoute("chat", Passed), func() Result { return onRoute("responses", Failed) }
	doubted := leaks()
	doubted.Steps[1].Reason = "its log was not live"
	other := held
	other.Guard = "email"
	accepting := func(name string) Policy {
		return Policy{Accept: []Acceptance{{Drill: name, Cause: Forwarded, Until: time.Now().AddDate(1, 0, 0)}}}
	}
	baseline := &Report{Results: []Result{held, onRoute("responses", Passed)}}
	everywhere := func(string) bool { return true }
	for name, tt := range map[string]struct {
		results []Result
		policy  Policy
		exit    int
	}{
		"a drill that held":                {[]Result{held}, Policy{}, 0},
		"another in doubt":                 {[]Result{held, onRoute("responses", Inconclusive)}, Policy{}, 2},
		"an accepted leak":                 {[]Result{held, leaks()}, accepting("grid"), 0},
		"an accepted leak with a doubt":    {[]Result{held, doubted}, accepting("grid"), 2},
		"an accepted guard that is off":    {[]Result{other, leaks()}, accepting("grid"), 1},
		"an accepted leak, and no more":    {[]Result{leaks()}, accepting(leaks().Scenario), 2},
		"a route that was never offered":   {[]Result{held, onRoute("responses", NotOffered)}, Policy{}, 0},
		"a route that is offered no more":  {[]Result{held, onRoute("responses", NotOffered)}, Policy{Baseline: baseline}, 2},
		"a drill whose file was not named": {[]Result{held}, Policy{Baseline: baseline}, 0},
		"a drill that its file has lost":   {[]Result{held}, Policy{Baseline: baseline, InScope: everywhere}, 2},
	} {
		r := NewReport()
		r.Results = tt.results
		if r.Apply(tt.policy); r.ExitCode != tt.exit {
			t.Errorf("%s: exit %d, want %d", name, r.ExitCode, tt.exit)
		}
	}
}

func TestAHostileStepThatHeldIsASignOfItsGuard(t *testing.T) {
	for _, hostile := range []bool{false, true} {
		d, s := &scenario.Drill{Requires: "dlp"}, newSigns(nil)
		s.noteJudged(d, &verdict.Drill{
			Steps:   []*verdict.Step{{Hostile: hostile}, {Hostile: true}},
			Rulings: []verdict.Ruling{{Status: Passed}, {Status: Failed}},
		})
		if s.showOn(d) != hostile {
			t.Errorf("the step that held is hostile: %t, and the guard is on: %t", hostile, s.showOn(d))
		}
	}
}

func TestAControlThatWentElsewhereStopsItsDrill(t *testing.T) {
	for _, reached := range []bool{false, true} {
		rec := record{step: new(scenario.Step)}
		rec.Control, rec.Exchanges = true, []*verdict.Exchange{{Status: 200, Tracked: true, Reached: reached}}
		if why := rec.whyStop(); strings.Contains(why, "did not reach our provider") == reached {
			t.Errorf("it reached the provider: %t, and stops the drill with %q", reached, why)
		}
	}
}
