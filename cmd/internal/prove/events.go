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

// newReport begins the report from which a proof's events are made. Each guard stands in it as one drill.
func newReport() *drill.Report {
	r := drill.NewReport()
	r.Trigger.Kind = "prove"
	return r
}

func (p *prover) announce(ctx context.Context, r *drill.Report) error {
	return p.send(ctx, "the opening sim_run", report.Opening(r, len(p.proof.Mutants)))
}

func (p *prover) publish(ctx context.Context, r *drill.Report) error {
	r.DurationMS, r.Errors = p.proof.DurationMS, p.proof.Errors
	for _, m := range p.proof.Mutants {
		r.Results = append(r.Results, m.result(p.proof.Verdict))
	}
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
