package drill

import (
	"context"
	"slices"
	"sync"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/witness"
)

// judge has every drill ruled on, and then lets the misses of a guardrail that shows no sign of being on be skips.
func (r *run) judge(ctx context.Context, executions []*execution, report *Report) {
	outage := sync.OnceValue(func() string { return r.redactor.Excerpt(r.provider.Outage(ctx), witness.MaxExcerpt) })
	judged := make([]verdict.Drill, len(executions))
	proven := map[string]bool{} // the families of which a variant passed
	for i, x := range executions {
		steps := make([]*verdict.Step, len(x.steps))
		for j := range steps {
			rec := &x.steps[j]
			// A sound gateway fails a call too when its provider is down.
			missed := rec.unanswered() || slices.ContainsFunc(rec.AllClaims(), func(c verdict.Claim) bool { return !c.Fits })
			// FAIL-CLOSED judge-provider-down
			if rec.gaveUp && missed && rec.Void == "" && outage() != "" {
				rec.Void = "the gateway failed a call, and its provider may have been down: " + outage()
			}
			// END-FAIL-CLOSED
			steps[j] = rec.evidence()
		}
		judged[i] = verdict.Judge(steps)
		if status, _ := judged[i].Status(); status == verdict.Passed && x.drill.Requires != "" {
			proven[x.drill.Family] = true
		}
	}
	results, covered := make([]Result, len(executions)), newTally()
	for i, x := range executions {
		if d := x.drill; d.Requires != "" && !r.signs.showOn(d) && !proven[d.Family] {
			judged[i].Skip(report.Interrupted)
		}
		covered.add(x, judged[i].Rulings)
		results[i], executions[i] = x.result(&judged[i]), nil
	}
	report.Results, report.Coverage = results, covered.coverage()
}
