package drill

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/limiter"
	"mockryx/internal/protocol"
)

// judge has the last try of each drill ruled on.
func (r *run) judge(executions []*execution) {
	for _, x := range executions {
		r.discountHarmless(x)
	}
	limiter.Each(len(executions), runtime.GOMAXPROCS(0), func(i int) {
		if x := executions[i]; !x.closed() {
			r.judgeTry(x)
		}
	})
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

// closeEarly writes up a drill that has passed on its answers alone, which nothing later in the run can change.
// It lets go of the evidence, so that a long run stays small.
func (r *run) closeEarly(x *execution) {
	for i := range x.steps {
		rec := &x.steps[i]
		neededLater := rec.watches != nil || rec.Twin || rec.refusals != nil || rec.step.DrivesAgent()
		if neededLater || x.earlier != nil || !rec.seenToFit() {
			return
		}
	}
	r.judgeTry(x)
	if status, _ := x.judged.Status(); status != Passed {
		return
	}
	*x.into = x.result()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signs.noteJudged(x.drill, &x.judged)
	r.covered.add(x)
	x.steps, x.judged = nil, verdict.Drill{}
}

func (x *execution) closed() bool { return x.steps == nil }

// writeUp lets the misses of a guardrail that shows no sign of being on be skips, and fills in the report.
func (r *run) writeUp(executions []*execution, report *Report) {
	open := slices.DeleteFunc(executions, (*execution).closed)
	for _, x := range open {
		r.signs.noteJudged(x.drill, &x.judged)
	}
	for _, x := range open {
		if d := x.drill; d.Requires != "" && !r.signs.showOn(d) {
			x.judged.Skip(report.Interrupted)
		} else if d.Requires != "" && x.judged.MayBeOff() {
			x.hint = cmp.Or(x.hint, r.signs.borrowed(d))
		}
		r.covered.add(x)
	}
	limiter.Each(len(open), runtime.GOMAXPROCS(0), func(i int) { *open[i].into, open[i] = open[i].result(), nil })
	report.Results, report.Coverage = r.results, r.covered.coverage()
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
