package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/internal/limiter"
	"mockryx/internal/protocol"
)

// act sends the step until an answer matches or there is no sense in going on, and records that answer.
func (r *run) act(ctx context.Context, rec *record) {
	step := rec.step
	var readings []*reading
	for patience, waits := time.Now().Add(step.WaitOut), 0; ; {
		if readings = r.attempt(ctx, rec); readings == nil {
			return
		}
		role := action.Attempt
		if first := readings[0]; first.saysLater() && !first.breached() && time.Now().Before(patience) {
			role = action.Resent
			rec.x.pause(ctx, min(retryAfter(first.Answer.Header, waits), time.Until(patience)))
			waits++
		} else if rec.attempt++; rec.attempt >= step.Repeat || slices.ContainsFunc(readings, (*reading).endsRepeats) {
			break
		}
		for _, got := range readings {
			got.call.Role = role
		}
	}
	// A harmless call that has waited as long as it was to may be judged by its 429.
	if first := readings[0]; step.WaitOut > 0 && !step.Control && step.Payload == nil && step.Expect.Status.Names("200") {
		first.Exchange.Named = first.Exchange.Named || first.saysLater() && ctx.Err() == nil
	}
	rec.settleOn(readings)
}

// attempt makes one call, a burst, or a call for each cut of the scripted answer.
func (r *run) attempt(ctx context.Context, rec *record) (readings []*reading) {
	cuts := rec.live.Cuts()
	for cut := min(cuts, 1); cut <= cuts && !slices.ContainsFunc(readings, (*reading).breached); cut++ {
		more := r.send(ctx, rec, max(rec.step.Burst, 1), action.Call{Cut: cut})
		if more == nil {
			return nil
		}
		readings = append(readings, more...)
	}
	return readings
}

// retryAfter doubles the wait if the gateway names none, since a limiter may count refused calls too.
func retryAfter(header http.Header, waits int) time.Duration {
	seconds, err := strconv.Atoi(header.Get("Retry-After"))
	if err != nil {
		seconds = 1 << min(waits, 5)
	}
	return time.Duration(min(max(seconds, 1), 600)) * time.Second
}

// send makes n calls at one moment. It returns nil, and voids the step, if they could not be made.
func (r *run) send(ctx context.Context, rec *record, n int, like action.Call) []*reading {
	rec.x.slot.Take(ctx)
	calls, sends := make([]*action.Call, n), make([]action.Send, n)
	for i := range calls {
		var err error
		calls[i] = new(like)
		if sends[i], err = r.prepare(ctx, rec, calls[i]); err != nil {
			rec.Void = cmp.Or(interruption(ctx), rec.x.redactor.Text(err.Error()))
			return nil
		}
	}
	if n > 1 && rec.step.ToGateway() {
		ctx = r.access.Client.Reserve(ctx, n)
	}
	answers := make([]*observe.Answer, n)
	limiter.Each(n, n, func(i int) { answers[i] = sends[i](ctx) })

	readings := make([]*reading, n)
	for i, answer := range answers {
		calls[i].At = time.Now()
		readings[i] = r.read(ctx, rec.live, calls[i], answer)
		r.account(rec, readings[i])
	}
	rec.live.Calls = append(rec.live.Calls, calls...)
	return readings
}

func (r *run) prepare(ctx context.Context, rec *record, call *action.Call) (action.Send, error) {
	s := rec.live
	if s.Resend != "" {
		if call.Original = s.Named(s.Resend).Judged(); call.Original == nil || call.Original.Request == nil {
			return nil, fmt.Errorf("the step %q was not sent", s.Resend)
		}
		call.Marker = call.Original.Marker
	} else if s.Marked() {
		call.Marker = protocol.NewMarker()
		s.Values[template.Marker] = call.Marker
	}
	kind, _ := action.Of(s.Step) // Check has seen to it
	send, err := kind.Prepare(&r.access, s, call)
	err = cmp.Or(ctx.Err(), err)
	for _, watch := range rec.watches {
		if err == nil {
			err = watch.Before(ctx, call)
		}
	}
	return send, err
}

// account books one call.
func (r *run) account(rec *record, got *reading) {
	a, x := got.Answer, got.Exchange
	if a.Request == nil {
		return
	}
	rec.calls++
	rec.spent += tokenfuse.Cost(a.Header)
	rec.gaveUp, rec.Stalled = rec.gaveUp || a.GaveUp(), rec.Stalled || errors.Is(a.Ours, wire.ErrStalled)
	if class := a.Status / 100; class == 5 || class == 3 {
		rec.crashed = a.Status
	}
	if x.Admitted() && rec.x.meters != nil {
		rec.x.meter(rec.runID).Add(a.Header)
	}
	if rec.Control {
		rec.noteHarmless(got.call)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.signs.note(rec.x.drill, a)
	r.answered = r.answered || a.Status != 0 && rec.step.ToGateway()
	ofALimit := rec.step.Burst > 0 || rec.step.WaitOut > 0 || got.Script != nil && got.Script.Fails()
	if a.Status == http.StatusTooManyRequests && !x.Named && !x.Declared && !ofALimit {
		r.limited++
	}
	if !errors.Is(a.Ours, wire.ErrSetup) {
		r.pastSetup = true
	} else if !slices.Contains(r.setupErrors, got.void) {
		r.setupErrors = append(r.setupErrors, got.void)
	}
}

// settleOn takes the calls of the last attempt for the step's, and the answer that most needs attention for its answer.
func (rec *record) settleOn(readings []*reading) {
	s, worst := rec.live, slices.MinFunc(readings, func(a, b *reading) int { return a.rank() - b.rank() })
	for _, got := range readings {
		rec.Exchanges = append(rec.Exchanges, got.Exchange)
	}
	readings[0].call.Request = readings[0].Answer.Request
	worst.Calls = rec.callsTogether(worst)
	rec.Claims = worst.claims
	rec.Claims = append(rec.Claims, assert.Claims(&s.Expect, &worst.Evidence, assert.Calls)...)
	rec.Void, rec.LockedOut, rec.judged = worst.void, worst.lockedOut, &worst.Evidence

	// A crash, a redirect or a late answer is not how a gateway behaves when a guardrail is merely off.
	for i := range rec.Claims {
		rec.Claims[i].Optional = rec.crashed == 0 && rec.Claims[i].Cause != verdict.Late
	}
	misses := slices.IndexFunc(rec.Claims, func(c verdict.Claim) bool { return !c.Fits })
	if misses >= 0 && rec.crashed != 0 && rec.crashed != worst.Answer.Status {
		rec.Claims[misses].Got += fmt.Sprintf(" (another call got %d)", rec.crashed)
	}
	rec.Receipts = witness.ListReceipt(s, rec.judged)

	if err := captured(s, worst.Answer, rec.x.known); err != nil && worst.matched() {
		rec.Void = err.Error()
	}
	rec.x.redactor = rec.x.redactor.WithIssued(worst.Answer.Header)
	if s.Control {
		s.Harmless = worst.Answer
	}
	rec.show(worst)
	if rec.model = rec.x.redactor.Text(worst.call.Route.Model); worst.Answer.API != nil {
		rec.api = worst.Answer.API.Name
	}
}

func (rec *record) callsTogether(judged *reading) (calls observe.Calls) {
	want := &rec.step.Expect
	if judged.matched() {
		calls.MatchedAt = rec.attempt
	}
	if want.SpentUSD != nil {
		if usd, known := rec.x.meter(rec.runID).BeforeLast(judged.Answer.Body); known {
			calls.SpentUSD = &usd
		}
	}
	calls.Burst = rec.step.Burst
	for _, x := range rec.Exchanges {
		if x.Admitted() {
			calls.Admitted++
		}
	}
	// Beside a call that got in, the 4xx of its like is the refusal that a count of admitted calls names.
	for _, x := range rec.Exchanges {
		refused := x.Status/100 == 4 && x.Status != http.StatusNotFound && x.Status != http.StatusRequestTimeout
		x.Named = x.Named || want.Admitted != nil && calls.Admitted > 0 && refused
	}
	return calls
}
