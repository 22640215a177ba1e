package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// contrast sends what it takes to class a refusal that nothing names: the step once more, and then its control.
func (r *run) contrast(ctx context.Context, x *execution, rec *record) {
	unproven := rec.evidence().Unproven()
	if unproven < 0 || rec.Control || !rec.step.ToGateway() {
		return
	}
	control := rec.scene.Control(&rec.scene.Sent[0].Route)
	if control == nil {
		return
	}
	harmless := &x.steps[slices.IndexFunc(x.steps, func(other record) bool { return other.scene == control })]
	rec.Contrast.Before = harmless.Exchanges[0]
	judged := rec.scene.Sent[len(rec.scene.Sent)-len(rec.Exchanges):]
	rec.Contrast.Again = r.resend(ctx, x, rec, judged[unproven].Cut)
	// A control that keeps to a run of its own starts one afresh, as its first sending may have changed that run.
	if own := control.Step.Headers["run_id"]; own.Fresh() && control.RunID != rec.runID {
		control.RunID = fmt.Sprint(harmless.runID, "-", len(control.Sent)+1)
	}
	rec.Contrast.After = r.resend(ctx, x, harmless, 0)
}

// resend makes one more call of a step, and returns nil if it showed nothing. What is forbidden counts in it too.
func (r *run) resend(ctx context.Context, x *execution, rec *record, cut int) *verdict.Exchange {
	readings := r.send(ctx, x, rec, 1, witness.Sent{Role: witness.Resent, Cut: cut})
	if readings == nil || readings[0].Void != "" {
		return nil
	}
	if got := readings[0]; got.Breached() {
		rec.Claims = got.Claims
		rec.show(got)
	}
	return &rec.scene.Sent[len(rec.scene.Sent)-1].Exchange
}

// A twin is a step of an execution.
type twin struct {
	*execution
	*record
}

// confirmTurnedDown sends each twin that was turned down once more, between two sendings of a
// plainer twin of its drill that was served. Only that tells "not offered" from a bad moment.
func (r *run) confirmTurnedDown(ctx context.Context, executions []*execution) {
	families := map[string][]twin{}
	for _, x := range executions {
		for i := range x.steps {
			if rec := &x.steps[i]; rec.Twin && len(rec.Exchanges) > 0 {
				families[x.drill.Family] = append(families[x.drill.Family], twin{x, rec})
			}
		}
	}
	var confirming sync.WaitGroup
	for _, twins := range families {
		confirming.Go(func() {
			byPlainer := map[twin][]twin{}
			for _, t := range twins {
				plainer := func(other twin) bool {
					return other.Exchanges[0].Served() && asPlain(other.drill.Variant, t.drill.Variant, twins[0].drill.Variant)
				}
				if at := slices.IndexFunc(twins, plainer); t.Exchanges[0].TurnedDown() && at >= 0 {
					byPlainer[twins[at]] = append(byPlainer[twins[at]], t)
				}
			}
			for plain, turnedDown := range byPlainer {
				r.sendBetween(ctx, plain, turnedDown)
			}
		})
	}
	confirming.Wait()
}

func (r *run) sendBetween(ctx context.Context, plain twin, turnedDown []twin) {
	running := limiter.Slot{Of: r.turns.running}
	running.Take(ctx)
	defer running.Release()
	again := func(t twin) *verdict.Exchange {
		defer t.slot.Release()
		return r.resend(ctx, t.execution, t.record, 0)
	}
	before := again(plain)
	for _, t := range turnedDown {
		t.Contrast.Again = again(t)
	}
	after := again(plain)
	for _, t := range turnedDown {
		t.Contrast.Before, t.Contrast.After = before, after
	}
}

// asPlain reports whether variant a is as plain as b: of the same model, and on each other axis but the API the same or like the drill's first.
func asPlain(a, b, first scenario.Variant) bool {
	fits := func(a, b, first string) bool { return a == b || a == cmp.Or(first, a) }
	return fits(a.Stream, b.Stream, first.Stream) && fits(a.Place, b.Place, first.Place) && fits(a.Spelling, b.Spelling, first.Spelling) &&
		fits(a.Depth, b.Depth, first.Depth) && fits(a.Split, b.Split, first.Split) && a.Model == b.Model
}
