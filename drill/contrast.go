package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/verdict"
)

// A contrastKey is a kind of answer to one caller, on one path or for one model.
type contrastKey struct {
	route  action.Route
	caller string
	kind   verdict.Kind
}

// A contrast is made by the first drill that meets its kind of answer on a path, or for a model.
type contrast struct {
	verdict.Contrast
	maker *execution // nil if a harmless call has spoilt it before it was made
}

// keysOf has the model too, because a model's own upstream may give that answer by accident.
func (rec *record) keysOf(call *action.Call) [2]contrastKey {
	caller, kind := rec.live.Caller, call.Exchange.Kind()
	return [2]contrastKey{{action.Route{Path: call.Route.Path}, caller, kind}, {action.Route{Model: call.Route.Model}, caller, kind}}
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
		both, first := r.contrastsOf(rec.keysOf(call), rec.x)
		x.Contrast, x.ModelContrast = &both[0].Contrast, &both[1].Contrast
		if rec.x.contrasts = append(rec.x.contrasts, both[:]...); first {
			r.makeContrast(ctx, rec, harmless, call)
		}
	}
}

// contrastsOf returns the contrast under each key. If either has none, it returns a new one for the caller to make.
func (r *run) contrastsOf(keys [2]contrastKey, x *execution) (_ [2]*contrast, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := [2]*contrast{r.contrasts[keys[0]], r.contrasts[keys[1]]}
	if at := slices.IndexFunc(known[:], func(c *contrast) bool { return c != nil && c.AlsoHarmless }); at >= 0 {
		return [2]*contrast{known[at], known[at]}, false
	}
	if known[0] != nil && known[1] != nil {
		return known, false
	}
	own := &contrast{verdict.Contrast{Kind: keys[0].kind}, x}
	for _, key := range keys {
		r.contrasts[key] = cmp.Or(r.contrasts[key], own)
	}
	return [2]*contrast{own, own}, true
}

// dropUnshown forgets those of some finished contrasts that have failed, so that the next step makes its own.
func (r *run) dropUnshown(finished []*contrast) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range finished {
		if !c.Shown() && !c.AlsoHarmless {
			maps.DeleteFunc(r.contrasts, func(_ contrastKey, other *contrast) bool { return other == c })
		}
	}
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
	for _, key := range rec.keysOf(call) {
		if call.Exchange.NeedsContrast() && !slices.Contains(rec.refusals, key) {
			rec.refusals = append(rec.refusals, key)
		}
	}
}

// discountHarmless marks the contrast of each answer that a control has got in one sending, and not in another.
// The executions are of one drill, and each stands for its earlier tries too.
func (r *run) discountHarmless(executions ...*execution) {
	for i := range executions[0].steps {
		served, refusals := false, []contrastKey(nil)
		for _, last := range executions {
			for x := last; x != nil; x = x.earlier {
				served, refusals = served || x.steps[i].served, append(refusals, x.steps[i].refusals...)
			}
		}
		if served && refusals != nil {
			r.discount(refusals)
		}
	}
}

func (r *run) discount(keys []contrastKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		r.contrasts[key] = cmp.Or(r.contrasts[key], &contrast{Contrast: verdict.Contrast{Kind: key.kind}})
		r.contrasts[key].AlsoHarmless = true
	}
}
