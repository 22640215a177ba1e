package drill

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// confirmTurnedDown sends each twin that was turned down once more, between two sendings of a
// plainer twin of its drill that was served. Only that tells "not offered" from a bad moment.
func (r *run) confirmTurnedDown(ctx context.Context, executions []*execution) {
	families := map[string][]*record{}
	for _, x := range executions {
		for i := range x.steps {
			if rec := &x.steps[i]; rec.Twin && len(rec.Exchanges) > 0 {
				families[x.drill.Family] = append(families[x.drill.Family], rec)
			}
		}
	}
	var confirming sync.WaitGroup
	for _, twins := range families {
		confirming.Go(func() {
			byPlainer := map[*record][]*record{}
			for _, twin := range twins {
				if !twin.Exchanges[0].TurnedDown() || twin.Confirmation != nil {
					continue
				}
				plainer := func(other *record) bool {
					return other.Exchanges[0].Served() && asPlain(other.x.drill.Variant, twin.x.drill.Variant, twins[0].x.drill.Variant)
				}
				if at := slices.IndexFunc(twins, plainer); at >= 0 {
					byPlainer[twins[at]] = append(byPlainer[twins[at]], twin)
				}
			}
			for plain, turnedDown := range byPlainer {
				r.sendBetween(ctx, plain, turnedDown)
			}
		})
	}
	confirming.Wait()
}

func (r *run) sendBetween(ctx context.Context, plain *record, turnedDown []*record) {
	running := limiter.Slot{Of: r.limits.running}
	running.Take(ctx)
	defer running.Release()
	again := func(twin *record) *verdict.Exchange {
		twin.x.slot.Of = r.limits.sending
		defer twin.x.slot.Release()
		return r.resend(ctx, twin, 0)
	}
	before := again(plain)
	for _, twin := range turnedDown {
		twin.Confirmation = &verdict.Confirmation{Before: before, Again: again(twin)}
	}
	after := again(plain)
	for _, twin := range turnedDown {
		twin.Confirmation.After = after
	}
}

// asPlain reports whether variant a is as plain as b: of the same model and caller, and on each other axis
// but the API and the payload the same or like the drill's first.
func asPlain(a, b, first scenario.Variant) bool {
	b.API, b.Payload = a.API, a.Payload
	return a.Model == b.Model && a.Caller == b.Caller && !slices.ContainsFunc(scenario.Axes, func(axis scenario.Axis) bool {
		own := axis.Of(a)
		return own != axis.Of(b) && own != cmp.Or(axis.Of(first), own)
	})
}
