package drill

import (
	"net/http"
	"slices"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
)

// A record is what happened in one step. Its claims are about its answers; the other witnesses report when asked.
type record struct {
	verdict.Step
	x       *execution
	step    *scenario.Step
	live    *action.Step      // nil if the step was not run, or once nothing needs it
	judged  *observe.Evidence // of its answer, until the drill ends
	watches []witness.Watch

	runID      string
	api, model string

	started, answered, took time.Duration
	calls, attempt          int
	spent                   float64
	crashed                 int  // the last 5xx or redirect, in any call
	gaveUp                  bool // the gateway failed a call, perhaps for want of its provider
	status                  int  // of the judged answer

	// Of a control: whether any of its calls was served, and what the others got.
	served   bool
	refusals []contrastKey

	// The rest of the judged answer is kept only if the step may not pass.
	sent    *wire.Call
	header  http.Header
	excerpt string
}

func (rec *record) unanswered() bool {
	return slices.ContainsFunc(rec.Exchanges, func(x *verdict.Exchange) bool { return x.Status == 0 && !x.Closed })
}

// seenToFit reports whether each claim about the answer holds by what is there.
func (rec *record) seenToFit() bool {
	return !slices.ContainsFunc(rec.Claims, func(c verdict.Claim) bool { return !c.Seen || !c.Fits })
}

// observed returns what the witnesses have seen so far.
func (rec *record) observed() *observe.Evidence {
	e := &observe.Evidence{Sent: &rec.live.Sent}
	for _, watch := range rec.watches {
		watch.Report(e)
	}
	return e
}

// evidence returns the step with the claims and receipts of every witness.
func (rec *record) evidence() *verdict.Step {
	if len(rec.watches) == 0 || len(rec.live.Calls) == 0 {
		return &rec.Step
	}
	step, e := rec.Step, rec.observed()
	step.Claims = append(slices.Clip(step.Claims), assert.Claims(&rec.step.Expect, e, assert.Reaction|assert.Record)...)
	step.Receipts, step.Stalled = append(witness.Receipts(rec.live), step.Receipts...), step.Stalled || e.Stalled
	return &step
}

// show keeps an answer for the report.
func (rec *record) show(got *reading) {
	a := got.Answer
	if rec.status = a.Code(); a.Request == nil {
		return
	}
	certain := rec.Void == "" && a.Err == nil && !rec.Twin && len(rec.watches) == 0 && rec.step.Payload == nil && !got.Exchange.Declared
	if !certain || !rec.seenToFit() {
		rec.sent, rec.header, rec.excerpt = a.Request, a.Header, a.Excerpt()
	}
}
