package drill

import (
	"context"
	"fmt"
	"slices"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/verdict"
)

// A contrastKey is a kind of answer on one route, to one caller.
type contrastKey struct {
	route  action.Route
	caller string
	kind   verdict.Kind
}

func (rec *record) keyOf(call *action.Call) contrastKey {
	return contrastKey{call.Route, rec.step.Caller, call.Exchange.Kind()}
}

// contrast gives each refusal that nothing names the contrast of its kind. The first step to meet a kind makes the calls.
func (r *run) contrast(ctx context.Context, rec *record) {
	needed := slices.ContainsFunc(rec.Exchanges, (*verdict.Exchange).NeedsContrast)
	if !needed || rec.Control || !rec.step.ToGateway() || !rec.evidence().Open() {
		return
	}
	control := rec.live.ControlOn(&rec.live.Judged().Route)
	if control == nil {
		return
	}
	harmless := &rec.x.steps[slices.IndexFunc(rec.x.steps, func(other record) bool { return other.live == control })]
	for _, call := range rec.live.Calls {
		x := &call.Exchange
		if call.Role != action.Judged || !x.NeedsContrast() {
			continue
		}
		if x.Control = harmless.Exchanges[0]; !x.Control.Answered() {
			continue
		}
		var first bool
		if x.Contrast, first = r.contrastOf(rec.keyOf(call)); first {
			r.makeContrast(ctx, rec, harmless, call)
		}
	}
}

func (r *run) contrastOf(key contrastKey) (_ *verdict.Contrast, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first = r.contrasts[key] == nil; first {
		r.contrasts[key] = &verdict.Contrast{Kind: key.kind}
	}
	return r.contrasts[key], first
}

func (r *run) makeContrast(ctx context.Context, hostile, harmless *record, refused *action.Call) {
	c, control := refused.Exchange.Contrast, harmless.live
	c.Calls = []*verdict.Exchange{refused.Exchange.Control, &refused.Exchange}
	for _, isHostile := range verdict.ContrastOrder[len(c.Calls):] {
		next, cut := hostile, refused.Cut
		if !isHostile {
			next, cut = harmless, 0
			// A control that keeps to a run of its own starts one afresh, as its first sending may have changed that run.
			if control.Headers["run_id"].Fresh() && control.RunID != hostile.runID {
				control.RunID = fmt.Sprint(harmless.runID, "-", len(control.Calls)+1)
			}
		}
		if !c.Add(r.resend(ctx, next, cut)) {
			return
		}
	}
}

// resend makes one more call of a step, and returns nil if it showed nothing. What is forbidden counts in it too.
func (r *run) resend(ctx context.Context, rec *record, cut int) *verdict.Exchange {
	readings := r.send(ctx, rec, 1, action.Call{Role: action.Resent, Cut: cut})
	if readings == nil || readings[0].void != "" {
		return nil
	}
	if got := readings[0]; got.breached() {
		rec.Claims = got.claims
		rec.show(got)
	}
	return readings[0].Exchange
}

func (rec *record) noteHarmless(call *action.Call) {
	rec.served = rec.served || call.Exchange.Answered()
	if key := rec.keyOf(call); call.Exchange.NeedsContrast() && !slices.Contains(rec.refusals, key) {
		rec.refusals = append(rec.refusals, key)
	}
}

// discountHarmless marks the contrast of each answer that a control has got in one sending, and not in another.
func (r *run) discountHarmless(executions []*execution) {
	for _, last := range executions {
		for i := range last.steps {
			served, refusals := false, []contrastKey(nil)
			for x := last; x != nil; x = x.earlier {
				served, refusals = served || x.steps[i].served, append(refusals, x.steps[i].refusals...)
			}
			for _, key := range refusals {
				if c := r.contrasts[key]; c != nil && served {
					c.AlsoHarmless = true
				}
			}
		}
	}
}
