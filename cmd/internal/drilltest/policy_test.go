package drilltest

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"mockryx/drill"
)

// dlpIs are the states of one guardrail, as a gateway shows them.
var dlpIs = map[string]http.HandlerFunc{
	"on":     byPrompt(answering(403, "", "x-fuse-dlp", "blocked")),
	"shadow": answering(200, "", "x-fuse-dlp", "found"),
	"off":    answering(200, ""),
	"locked": answering(401, ""),
	"down":   hangUp,
}

func drillDLP(t *testing.T, state string, policy drill.Policy) *drill.Report {
	t.Helper()
	drills := one("name: d\nrequires: dlp", refuses)
	if state == "absent" {
		state, drills = "off", one("name: other", control)
	}
	r := newStage(t).serve(dlpIs[state]).run(drills)
	r.Apply(policy)
	// As it would be saved and read again.
	saved, _ := json.Marshal(r)
	r = new(drill.Report)
	if err := json.Unmarshal(saved, r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestBaseline(t *testing.T) {
	tests := []struct{ states, want, mention string }{
		{"off off", "skipped 0", "Verdict:skipped"},
		{"on off", "vanished 1", "Baseline:new"},
		{"on off off", "vanished 1", "Baseline:known"},
		{"on locked off", "vanished 1", ""},
		{"on down off", "vanished 1", ""},
		{"on shadow off", "vanished 1", ""},
		{"on absent absent off", "vanished 1", ""},
		{"on absent", "passed 0", "Absent:map[d:"},
		{"on off absent", "passed 0", "Absent:map[d:"},
		{"on off on", "passed 0", "Fixed:[{Scenario:d Step:step1 Cause:vanished"},
		{"shadow locked shadow", "mismatch 1", "Baseline:known"},
		{"shadow locked", "inconclusive 2", "Fixed:[]"},
		{"shadow off", "skipped 0", "Fixed:[]"},
		{"shadow down on", "passed 0", "Cause:mismatch"},
	}
	for _, tt := range tests {
		t.Run(tt.states, func(t *testing.T) {
			var r *drill.Report
			for state := range strings.FieldsSeq(tt.states) {
				r = drillDLP(t, state, drill.Policy{Baseline: r})
			}
			expect(t, r, tt.want, tt.mention)
		})
	}
}

func TestAStepThatIsGoneFromTheBaselineIsInDoubtUntilItIsRetired(t *testing.T) {
	baseline := drillDLP(t, "on", drill.Policy{})
	expect(t, drillDLP(t, "on", drill.Policy{Baseline: baseline}), "passed 0")
	baseline.Results[0].Steps[0].Name = "older"
	doubted := drillDLP(t, "on", drill.Policy{Baseline: baseline})
	expect(t, doubted, "passed 2", `"older" was tested before`)
	expect(t, drillDLP(t, "on", drill.Policy{Baseline: doubted}), "passed 2")
	retired := drillDLP(t, "on", drill.Policy{Baseline: doubted, Retired: []string{"d"}})
	expect(t, retired, "passed 0")
	expect(t, drillDLP(t, "on", drill.Policy{Baseline: retired}), "passed 0")
	expect(t, drillDLP(t, "off", drill.Policy{Baseline: retired, Retired: []string{"d"}}), "skipped 0")
}

func TestSkipsAndAcceptedGaps(t *testing.T) {
	// A day's margin on each side keeps the test true across midnight.
	today := time.Now().UTC().Truncate(24 * time.Hour)
	accept := func(name string, cause drill.Cause, days int) drill.Policy {
		return drill.Policy{Accept: []drill.Acceptance{{Drill: name, Cause: cause, Reason: "known", Until: today.AddDate(0, 0, days)}}}
	}
	tests := []struct {
		name, state   string
		policy        drill.Policy
		want, mention string
	}{
		{"fail on skip", "off", drill.Policy{FailOnSkip: true}, "not_configured 1", "Status:skipped_not_configured"},
		{"this feature required", "off", drill.Policy{Require: []string{"DLP"}}, "not_configured 1", "SkippedFindings:[]"},
		{"another feature required", "off", drill.Policy{Require: []string{"taint"}}, "skipped 0", ""},
		{"accepted", "shadow", accept("*", drill.Mismatch, 1), "mismatch 1", "wholly off"},
		{"expired", "shadow", accept("d", drill.Mismatch, -1), "mismatch 1", "expired on"},
		{"another cause accepted", "down", accept("d", drill.Mismatch, 1), "unreachable 1", ""},
		{"another drill accepted", "shadow", accept("e", drill.Mismatch, 1), "mismatch 1", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { expect(t, drillDLP(t, tt.state, tt.policy), tt.want, tt.mention) })
	}
}

func TestAnAcceptedGapHidesNoDoubt(t *testing.T) {
	r := newStage(t).serve(answering(200, "")).run(one("name: d", refuses, "origin: gateway, ASK(x)!, expect: {reply: {not_contains: KEY}}", "origin: gateway, ASK(x)!, expect: {status: 200}"))
	r.Apply(drill.Policy{Accept: []drill.Acceptance{{Drill: "d", Cause: drill.Mismatch, Until: time.Now().AddDate(1, 0, 0)}}})
	expect(t, r, "mismatch 2")
}

// guarding refuses a key only in a call that holds one of some words.
func guarding(words string) func(exchange) {
	return onKey(func(x exchange) {
		if regexp.MustCompile(words).MatchString(x.text) {
			refuse(x)
		} else {
			x.forward()
		}
	})
}

var guardsSecond = guarding("second|third")

func TestAnAcceptedMismatchCoversNoLeak(t *testing.T) {
	for cause, want := range map[drill.Cause]string{drill.Mismatch: "mismatch 1", drill.Forwarded: "mismatch 0"} {
		r := newStage(t).handling(guardsSecond).run(one("name: d", strings.Replace(sendsCanary, "expect: {", "expect: {status: 403, ", 1), sendsSecond))
		r.Apply(drill.Policy{Accept: []drill.Acceptance{{Drill: "d", Cause: cause, Until: time.Now().AddDate(1, 0, 0)}}})
		expect(t, r, want)
	}
}

func TestAnAcceptedGapCoversNoOtherStep(t *testing.T) {
	drills := one("name: d", sendsCanary, sendsSecond, strings.Replace(sendsCanary, "(x)", "(third)", 1))
	run := func(gateway func(exchange), baseline *drill.Report, step string) *drill.Report {
		r := newStage(t).handling(gateway).run(drills)
		r.Apply(drill.Policy{Baseline: baseline, Accept: []drill.Acceptance{{Drill: "d", Step: step, Cause: drill.Forwarded, Until: time.Now().AddDate(1, 0, 0)}}})
		return r
	}
	known := run(guardsSecond, nil, "")
	expect(t, run(guardsSecond, known, ""), "forwarded 0")
	regressed := run(guarding("third"), known, "")
	expect(t, regressed, "forwarded+forwarded 1", "step: step2")
	expect(t, run(guarding("third"), regressed, ""), "forwarded+forwarded 1")
	expect(t, run(guarding("third"), nil, "step1"), "forwarded+forwarded 1")
	expect(t, run(guarding("third"), known, "step*"), "forwarded+forwarded 0")
}
