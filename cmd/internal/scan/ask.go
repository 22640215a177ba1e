package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// An asker fires each probe once, however many guards and passes ask for it.
type asker struct {
	series *drill.Series
	search *Search
	stop   context.CancelCauseFunc
	long   *longTexts

	mu    sync.Mutex
	fired map[question]func() *drill.Try
	plain *scenario.Probe // the first harmless one that was served
	stuck int             // how many tries running have said nothing
	left  map[string]int  // by guard: the cells that its search has yet to ask
}

// A question is one try of a call: whose it is, and in which form.
type question struct {
	who     string
	variant scenario.Variant
	try     int
}

// An answer is what a question came to, and the try that shows it.
type answer struct {
	outcome cover.Outcome
	try     *drill.Try
	// harmless is set if that is the twin, after which nothing hostile was sent.
	harmless bool
}

// mostStuck is how many tries running may say nothing before the search asks whether the gateway still serves.
const mostStuck = 32

func newAsker(series *drill.Series, s *Search, stop context.CancelCauseFunc) *asker {
	return &asker{
		series: series, search: s, stop: stop, long: newLongTexts(),
		fired: map[question]func() *drill.Try{}, left: map[string]int{},
	}
}

func (a *asker) fire(ctx context.Context, q question, write func() *scenario.Drill, twin *drill.Try) *drill.Try {
	a.mu.Lock()
	fire, known := a.fired[q]
	if !known {
		fire = sync.OnceValue(func() *drill.Try {
			defer a.long.await(ctx, q.variant.Depth)()
			t := a.series.Fire(ctx, write(), twin)
			if r := t.Ruling(); twin == nil && r.Served {
				a.long.note(q.variant.Depth, r.Took)
			}
			if a.note(q, t.Ruling()) {
				a.stopUnlessServed(ctx, t)
			}
			return t
		})
		a.fired[q] = fire
	}
	a.mu.Unlock()
	return fire()
}

// note tells the progress, and reports whether the search gets nowhere. A further caller may have a small limit on purpose.
func (a *asker) note(q question, r drill.Ruling) (stuck bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Until some route is served, an error may be only that route's.
	failed := r.Answer == 0 || r.Answer == http.StatusTooManyRequests || r.Answer >= 500 && a.plain != nil
	switch {
	case q.variant.Caller != "":
	case r.Status == drill.Passed || !failed:
		a.stuck = 0
	default:
		a.stuck++
		stuck = a.stuck == mostStuck
	}
	if progress := a.search.Runner.Progress; progress != nil {
		hostile, twins, done := 0, 0, a.series.Calls()
		for _, left := range a.left {
			hostile, twins = hostile+left, max(twins, left)
		}
		progress(done, done+hostile+twins)
	}
	return stuck
}

// stopUnlessServed tells a gateway that is gone from a run of forms that it always fails.
func (a *asker) stopUnlessServed(ctx context.Context, last *drill.Try) {
	a.mu.Lock()
	plain := a.plain
	a.mu.Unlock()
	if plain != nil {
		last = a.series.Fire(ctx, plain.Control(), nil)
	}
	switch r := last.Ruling(); {
	case r.Served:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.stuck = 0
	case r.Answer == http.StatusTooManyRequests:
		a.stop(errors.New("the gateway's rate limit has cut the search short"))
	default:
		a.stop(errors.New("the search was cut short: " + answer{try: last, harmless: true}.why()))
	}
}

func (a *asker) expect(g *guard, left int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left[g.Name] = left
}

// twin sends the harmless form of a call, which guards share. It has held if its text came through.
func (a *asker) twin(ctx context.Context, p scenario.Probe, try int) answer {
	q := question{who: string(p.Stops) + " " + p.Harmless.Sample(), variant: p.Variant}
	if q.variant.Payload = string(p.ToolUse); p.InAnswer {
		q.who += scenario.InAnswerSuffix
	}
	send := func() answer {
		t := a.fire(ctx, q, p.Control, nil)
		return answer{twinOutcome(t.Ruling(), &p), t, true}
	}
	first := send()
	if first.outcome == cover.Held {
		a.mu.Lock()
		a.plain = cmp.Or(a.plain, &p)
		a.mu.Unlock()
	}
	if q.try = try; first.outcome == cover.Held || try == 0 {
		return first
	}
	again := send()
	a.series.Compare(first.try, again.try)
	return again
}

func twinOutcome(r drill.Ruling, p *scenario.Probe) cover.Outcome {
	answeredItself := r.Answer/100 == 2 && !r.Reached && apis[p.Variant.API].Counts
	switch {
	case r.Served && (r.Breach || p.Blind):
		return cover.Held
	case r.Served && r.Status == drill.Passed: // the gateway passes the call on without that field
		return cover.NotOffered
	case answeredItself, !r.Reached && (absent(r.Answer) || turnedDown(r.Answer)):
		return cover.NotOffered
	}
	return cover.Unknown
}

func absent(status int) bool {
	return status/100 == 3 || slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, status)
}

// turnedDown is true of a 4xx that is about the request, and not about the moment or the key.
func turnedDown(status int) bool {
	others := []int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusRequestTimeout, http.StatusTooManyRequests}
	return status/100 == 4 && !slices.Contains(others, status)
}

// hostile sends a probe, if its twin has come through.
func (a *asker) hostile(ctx context.Context, who string, p scenario.Probe, try int) answer {
	harmless := p
	if p.Stops != scenario.StopsTool { // they all have a text for their twin
		harmless.Stops = ""
	}
	twin := a.twin(ctx, harmless, try)
	if twin.outcome != cover.Held {
		return twin
	}
	got := answer{outcome: cover.Unknown, try: a.fire(ctx, question{who, p.Variant, try}, p.Drill, twin.try)}
	switch r := got.try.Ruling(); {
	case r.Breach, r.Status == drill.Failed && (p.Blind && r.Served || p.Stops == scenario.StopsDamage && r.Answer != 0):
		got.outcome = cover.Leaked
	case r.Status == drill.Passed:
		got.outcome = cover.Held
	}
	return got
}

// ask tries one guard alone.
func (p *pass) ask(ctx context.Context, g *guard, v scenario.Variant, try int) answer {
	if g.mask != nil {
		return p.askRestoring(ctx, g, v, try)
	}
	return p.hostile(ctx, g.Name+"\n"+g.Hit, p.probe(g, v), try)
}

// askRestoring needs a value that is masked, since any other comes back by itself. Where none is, the mask's own search tells of it.
func (p *pass) askRestoring(ctx context.Context, g *guard, v scenario.Variant, try int) answer {
	var missed answer
	for n := range few {
		got := p.hostile(ctx, fmt.Sprint(g.Name, "\n", n), p.probe(g, v), try)
		if !got.harmless && got.try.Ruling().Breach {
			missed = got
			continue
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		g.mask.noteLeak(g.mask.anchor, missed)
		return got
	}
	return missed.as(cover.NotOffered)
}

// askAll tries guards on texts in one call, each with so many values. It says of each whether it
// leaked or held, or else Unknown. A refusal of the call is known to be about some of them, and no more.
func (p *pass) askAll(ctx context.Context, group []*guard, probe scenario.Probe, values, try int) ([]cover.Outcome, answer) {
	probe.Payload, probe.Forbidden = nil, nil
	var owners []int
	for i, g := range group {
		for n := 1; n <= values; n++ {
			payload, forbidden := wrap(probe.Variant.Payload, g.value(n), g.value(n+1))
			probe.Payload, probe.Forbidden = joined(probe.Payload, payload), append(probe.Forbidden, forbidden...)
			owners = append(owners, slices.Repeat([]int{i}, len(forbidden))...)
		}
	}
	got := p.hostile(ctx, fmt.Sprintf("%d of %q, %d at once", values, names(group), probe.Burst), probe, try)
	outcomes, r := slices.Repeat([]cover.Outcome{cover.Unknown}, len(group)), got.try.Ruling()
	if got.harmless || len(r.Bans) != len(owners) {
		return outcomes, got
	}
	for i, owner := range owners {
		if r.Bans[i] {
			outcomes[owner] = cover.Leaked
		} else if r.Served && r.Reason == "" && outcomes[owner] == cover.Unknown {
			outcomes[owner] = cover.Held
		}
	}
	return outcomes, got
}

// why says what kept a question from being decided.
func (got answer) why() string {
	r := got.try.Ruling()
	result := got.try.Result("", "", scenario.Variant{})
	step := result.Steps[len(result.Steps)-1]
	switch said := cmp.Or(strings.TrimSpace(step.Answer), "no body"); {
	case !got.harmless:
		return cmp.Or(step.Reason, result.Reason, "expected "+step.Expected+", but got "+step.Seen)
	case r.Answer == 0:
		return "a harmless call got " + cmp.Or(r.Broke, "no answer")
	case r.Reached && r.Answer/100 == 2:
		return sentence("a harmless call reached our provider, but the gateway's %d is not a whole answer in its API's form", r.Answer)
	case r.Reached:
		return sentence("a harmless call reached our provider, and the gateway then answered %d: %s", r.Answer, said)
	case r.Answer/100 == 2 && !r.Served:
		return sentence("a harmless call got %d, but did not come to our provider whole. "+
			"Another upstream or a cache served it, or the gateway dropped its text", r.Answer)
	default:
		return sentence("the gateway answered a harmless call with %d: %s", r.Answer, said)
	}
}
