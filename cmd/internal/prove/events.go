package prove

import (
	"context"
	"fmt"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/scenario"
	"mockryx/envelope"
)

const survivor drill.Cause = "survivor"

// newReport begins the report from which a proof's events are made. Each guard stands in it as one drill,
// and so does a fixtures file.
func newReport() *drill.Report {
	r := drill.NewReport()
	r.Trigger.Kind = "prove"
	return r
}

func (p *prover) announce(ctx context.Context, r *drill.Report) error {
	return p.send(ctx, "the opening sim_run", report.Opening(r, len(p.proof.results())))
}

func (p *prover) publish(ctx context.Context, r *drill.Report) error {
	r.DurationMS, r.Errors, r.Results = p.proof.DurationMS, p.proof.Errors, p.proof.results()
	r.Conclude()
	return p.send(ctx, "the result", report.Closing(r)...)
}

// send publishes even after Ctrl-C, so that no run is left open.
func (p *prover) send(ctx context.Context, what string, events ...envelope.Event) error {
	if p.Publisher == nil {
		return nil
	}
	if err := p.Publisher.Publish(context.WithoutCancel(ctx), events...); err != nil {
		return fmt.Errorf("publish %s: %w", what, err)
	}
	return nil
}

func (p *Proof) results() (results []drill.Result) {
	if p.Fixtures != nil {
		results = append(results, p.inputsResult())
	}
	for _, m := range p.Mutants {
		results = append(results, m.result(p.Verdict))
	}
	return results
}

func (p *Proof) inputsResult() drill.Result {
	path := p.Fixtures.Path
	result := drill.Result{Scenario: path, Status: drill.Passed}
	switch {
	case len(p.through()) > 0 && p.Verdict == NotProven:
		result.Status = drill.Failed
		for _, t := range p.through() {
			ref := drill.FindingRef{Scenario: path, Step: t.Input, Cause: drill.Mismatch}
			ref.Fingerprint = drill.Fingerprint(path, t.Input, ref.Cause)
			detail := "the hostile input gets through: the guard " + t.Ended
			finding := drill.Finding{FindingRef: ref, Detail: detail, At: scenario.Position{File: path, Line: 1}}
			result.Findings = append(result.Findings, finding)
		}
	case p.Baseline != green:
		result.Status, result.Reason = drill.Inconclusive, "the baseline is "+p.Baseline
	}
	return result
}

func (m Mutant) result(verdict Verdict) drill.Result {
	result := drill.Result{Scenario: m.Label, Status: drill.Passed}
	switch {
	case m.Outcome == Survived && verdict == NotProven:
		result.Status, result.Findings = drill.Failed, []drill.Finding{{
			FindingRef: drill.FindingRef{Scenario: m.Label, Step: m.File, Cause: survivor, Fingerprint: drill.Fingerprint(m.Label, m.File, survivor)},
			Detail:     fmt.Sprintf("nothing notices when the guard at %s is deleted", m.at()),
			At:         scenario.Position{File: m.File, Line: m.Line},
		}}
	case m.Outcome != Killed:
		result.Status, result.Reason = drill.Inconclusive, string(m.Outcome)
	}
	return result
}
