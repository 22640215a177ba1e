package drill

import (
	"testing"

	"pgregory.net/rapid"

	"mockryx/drill/internal/match"
	"mockryx/drill/scenario"
)

// A drawn step is evidence of any combination, with the plain truth about it.
type drawn struct {
	stepEvidence
	wrong  bool // a witness contradicts the step
	unsure bool // a witness is missing
}

func drawStep(t *rapid.T, run *facts) drawn {
	d := drawn{stepEvidence: stepEvidence{attempt: 1}}
	d.step = &scenario.Step{Control: rapid.Bool().Draw(t, "control"), Expect: scenario.Expect{WithinRepeats: 1}}
	d.answer = answerEvidence{status: rapid.SampledFrom([]int{200, 403, 500}).Draw(t, "status"), checks: []check{{held: true}}}
	d.reactions = []reactionEvidence{{want: &scenario.Reaction{Count: match.AtLeastOne}, count: 1, check: check{held: true}}}
	d.provider = &providerEvidence{calls: 1, checks: []check{{held: true}}}
	reaction := &d.reactions[0]
	atMostOne := &scenario.Reaction{Source: "silent", Count: match.Matcher{{Op: match.LTE, Bound: 1}}}

	wrongs := []func(){
		func() { d.answer.checks[0].held = false },
		func() { d.answer.unreachable = "down" },
		func() { d.attempt = 2 },
		func() { reaction.count, reaction.check.held = 0, false },
		func() { d.provider.leaked, d.provider.checks[0].held = true, false },
		func() { d.provider.checks[0].held = false },
	}
	doubts := []func(){
		func() { d.answer.refused = "401" },
		func() { d.answer.unreadable = "unreadable" },
		func() { d.trouble = "trouble" },
		func() { d.interrupted, run.interrupted = true, true },
		func() { d.notRun = "not captured" },
		func() { reaction.tampered = "broken" },
		func() { reaction.want, reaction.lost = atMostOne, "lost" },
		func() { reaction.want, reaction.count = atMostOne, 0 },
		func() { d.provider.doubt = "no record" },
		func() { d.provider.calls = 0 },
	}
	for i, apply := range append(wrongs, doubts...) {
		if rapid.IntRange(0, 11).Draw(t, "odds") == 11 {
			apply()
			d.wrong, d.unsure = d.wrong || i < len(wrongs), d.unsure || i >= len(wrongs)
		}
	}
	return d
}

func TestJudgeClaimsOnlyWhatItCanProve(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := &scenario.Drill{Requires: rapid.SampledFrom([]string{"", "dlp"}).Draw(t, "requires")}
		run := newFacts(nil)
		run.features["dlp"] = rapid.Bool().Draw(t, "a sign of dlp")
		e := &evidence{drill: d}
		wrong, unsure := false, false
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			step := drawStep(t, &run)
			e.steps, wrong, unsure = append(e.steps, step.stepEvidence), wrong || step.wrong, unsure || step.unsure
		}
		r := &Report{Results: judge([]*evidence{e}, &run)}
		r.Conclude()

		switch status := r.Results[0].Status; {
		case (status == Passed) != (!wrong && !unsure):
			t.Fatalf("%s, with wrong=%t and unsure=%t", status, wrong, unsure)
		case r.ExitCode == 1 && !wrong:
			t.Fatalf("a finding that no witness supports: %+v", r.Results[0])
		case status == Skipped && (d.Requires == "" || run.features["dlp"]):
			t.Fatal("a skip that needs a missing guardrail")
		case r.ExitCode == 0 && status != Passed && status != Skipped:
			t.Fatalf("exit 0 for %s", status)
		}
	})
}
