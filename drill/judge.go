package drill

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/protocol"
)

// judge has the last try of each drill ruled on.
func (r *run) judge(executions []*execution) {
	r.discountHarmless(executions)
	onEveryCore(executions, func(_ int, x *execution) { r.judgeTry(x) })
}

func (r *run) judgeTry(x *execution) {
	steps := make([]*verdict.Step, len(x.steps))
	for i := range steps {
		r.exemptRealModel(&x.steps[i])
		steps[i] = x.steps[i].evidence()
	}
	x.judged, x.kept = verdict.Judge(steps), nil
	if x.earlier != nil {
		r.judgeTry(x.earlier)
		x.kept = x.judged.KeepFindings(&x.earlier.judged)
	}
}

// writeUp lets the misses of a guardrail that shows no sign of being on be skips, and fills in the report.
func (r *run) writeUp(executions []*execution, report *Report) {
	for _, x := range executions {
		if x.drill.Requires != "" {
			r.signs.noteJudged(x.drill, &x.judged)
		}
	}
	covered := newTally()
	for _, x := range executions {
		if d := x.drill; d.Requires != "" && !r.signs.showOn(d) {
			x.judged.Skip(report.Interrupted)
		} else if d.Requires != "" && x.judged.MayBeOff() {
			x.hint = cmp.Or(x.hint, r.signs.borrowed(d))
		}
		covered.add(x, x.judged.Rulings)
	}
	report.Results, report.Coverage = make([]Result, len(executions)), covered.coverage()
	onEveryCore(executions, func(i int, x *execution) { report.Results[i], executions[i] = x.result(), nil })
}

// onEveryCore calls job for each execution, and waits.
func onEveryCore(executions []*execution, job func(int, *execution)) {
	cores := runtime.GOMAXPROCS(0)
	together(cores, func(core int) {
		for i := len(executions) * core / cores; i < len(executions)*(core+1)/cores; i++ {
			job(i, executions[i])
		}
	})
}

// excuseOutage voids the misses of calls that the gateway failed while the provider may have been down: a sound gateway fails those too.
func (r *run) excuseOutage(ctx context.Context, executions []*execution, round []int) {
	if !r.provider.Started() {
		return
	}
	uptime := sync.OnceValue(func() protocol.Record { return r.provider.SinceStart(ctx) })
	for _, at := range round {
		for i := range executions[at].steps {
			rec := &executions[at].steps[i]
			if !rec.gaveUp || rec.Void != "" || uptime().Complete {
				continue
			}
			broke := slices.ContainsFunc(rec.Exchanges, func(x *verdict.Exchange) bool { return x.Broke != "" })
			if broke || slices.ContainsFunc(rec.Claims, func(c verdict.Claim) bool { return !c.Fits }) {
				why := r.redactor.Excerpt(uptime().Doubt, observe.MaxExcerpt)
				rec.Void, rec.Stalled = "the gateway failed a call, and its provider may have been down: "+why, uptime().Stalled
			}
		}
	}
}
