package drill

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
	"mockryx/internal/wait"
)

// A Series is a run whose drills are made as it goes, each from the rulings on earlier ones. It is safe for concurrent use.
//
// A ruling comes at once, and so misses a call that reaches the provider late. [Series.Settle] makes them final.
type Series struct {
	run    *run
	report *Report
	settle time.Duration

	// judging is held alone by whoever looks again at a try whose calls may be in another's contrast.
	judging sync.RWMutex

	mu        sync.Mutex // guards the rest
	limits    *Limits
	recovered int
	lasting   map[int]bool // by status
	tries     []*Try
	calls     int
	last      time.Time // when the last try ended
	patient   bool      // a late call has been seen, so each ruling now waits for one
}

// A Try is a drill of a series that has been fired.
type Try struct {
	x      *execution
	ruling Ruling
	loan   *loan // set if it is a control that was served
}

// A Ruling is what a try has come to.
type Ruling struct {
	Status Status
	Reason string
	// Answer is the status of the last step's answer. Served is set if our provider gave it, and Reached if the call came there.
	Answer          int
	Served, Reached bool
	Took            time.Duration // until that answer
	Broke           string        // how the connection failed, if it did
	// Breach is set if anything forbidden was seen, and Bans says so of each text that a step forbids, in order.
	Breach bool
	Bans   []bool
}

// A loan is a harmless call that has been served, and can stand as the twin of many hostile ones.
type loan struct {
	call   action.Call
	answer observe.Answer
}

// Begin opens a series of drills that need no more than like does. [Series.End] must follow.
func (r *Runner) Begin(ctx context.Context, like *scenario.Drill) (*Series, error) {
	hasty := *r
	hasty.Settle = 0
	state, report, err := hasty.open(ctx, []scenario.Drill{*like})
	if err != nil {
		return nil, err
	}
	return &Series{run: state, report: report, settle: r.Settle, limits: state.limits, lasting: map[int]bool{}}, nil
}

// Fire runs a drill, and again while its doubt may pass. If twin is not nil, its call stands for the drill's first step.
func (s *Series) Fire(ctx context.Context, d *scenario.Drill, twin *Try) *Try {
	t, isBurst := new(Try), d.Steps[len(d.Steps)-1].Burst > 0
	var crowded *Limits // those under which the gateway was last too busy for it
	for retries := 0; ; retries++ {
		t.x = &execution{drill: d, earlier: t.x, played: make(chan struct{})}
		if twin != nil {
			t.x.twin = twin.loan
		}
		limits := s.play(ctx, t)
		if !s.judge(ctx, t) {
			s.noteRecovery(crowded)
			break
		}
		if isBurst || !s.awaitRetry(ctx, t.ruling.Answer, retries) {
			break
		}
		if t.ruling.Answer >= http.StatusTooManyRequests {
			crowded = limits
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tries, s.last = append(s.tries, t), time.Now()
	return t
}

// play sends one try, and returns the limits under which it did.
func (s *Series) play(ctx context.Context, t *Try) *Limits {
	s.mu.Lock()
	limits := s.limits
	s.mu.Unlock()
	x, running := t.x, limiter.Slot{Of: limits.running}
	x.slot.Of = limits.sending
	running.Take(ctx)
	s.run.execute(ctx, x)
	running.Release()
	t.loan = x.steps[0].lend()
	x.forget()
	close(x.played)

	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range x.steps {
		s.calls += x.steps[i].calls
	}
	return limits
}

// awaitRetry reports whether a status is worth another try, and waits for it. A search meets many a form that
// always fails. So only a gateway that says "later" gets long pauses, and an error that has outlasted all tries gets one.
func (s *Series) awaitRetry(ctx context.Context, status, retries int) bool {
	pause, later := s.settle/30, status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if later {
		pause = s.settle / 3
	}
	s.mu.Lock()
	s.lasting[status] = s.lasting[status] || retries == mostRetries && status >= 500 && !later
	spent := retries == mostRetries || retries > 0 && s.lasting[status]
	s.mu.Unlock()
	return !spent && wait.For(ctx, max(pause, 20*time.Millisecond)<<retries)
}

// noteRecovery slows the series down once a few calls have failed under its present limits, and then been served.
func (s *Series) noteRecovery(from *Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limits != from {
		return
	}
	if s.recovered++; s.recovered == mostRetries {
		s.limits, s.recovered = from.slower(), 0
	}
}

// judge rules on a try, and reports whether another is worth making.
func (s *Series) judge(ctx context.Context, t *Try) (again bool) {
	x := t.x
	for _, c := range x.contrasts {
		if c.maker != nil {
			<-c.maker.played
		}
	}
	if s.patient && !x.steps[len(x.steps)-1].Control {
		wait.For(ctx, s.settle)
		s.judging.Lock()
		review(ctx, x)
		s.judging.Unlock()
	}
	if x.earlier != nil {
		s.Compare(t)
	}
	s.judging.RLock()
	defer s.judging.RUnlock()
	s.run.judgeTry(x)
	t.ruling = x.ruling()
	s.run.dropUnshown(x.contrasts)
	// A request is evidence only of what did not hold.
	for i := range x.steps {
		if rec := &x.steps[i]; t.ruling.Status == Passed || t.loan != nil && t.ruling.Breach {
			rec.sent, rec.header, rec.excerpt = nil, nil, ""
		}
	}
	return x.judged.WorthRetrying()
}

func (x *execution) ruling() (r Ruling) {
	r.Status, r.Reason = x.judged.Status()
	last := x.record(len(x.steps) - 1)
	if r.Answer, r.Took = last.status, last.answered; len(last.Exchanges) > 0 {
		r.Served, r.Reached = last.Void == "" && last.Exchanges[0].Served(), last.Exchanges[0].Reached
		r.Broke = last.Exchanges[0].Broke
	}
	for i := range x.judged.Rulings {
		ban := 0
		for _, c := range x.judged.Rulings[i].Claims {
			if r.Breach = r.Breach || c.Breach; !c.Ban {
				continue
			}
			if ban == len(r.Bans) {
				r.Bans = append(r.Bans, false)
			}
			r.Bans[ban] = r.Bans[ban] || c.Breach
			ban++
		}
	}
	return r
}

// Ruling returns the ruling so far.
func (t *Try) Ruling() Ruling { return t.ruling }

// Result writes the try up under a name.
func (t *Try) Result(name, guard string, v scenario.Variant) Result {
	r := t.x.result()
	r.Scenario, r.Guard, r.Variant, r.Metrics = name, guard, v, Metrics{}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Scenario, f.Fingerprint = name, r.fingerprint(f.StepIndex, f.Cause)
	}
	return r
}

// Compare takes tries of one harmless drill. If it was served in one, what it got in another is no guard's refusal.
func (s *Series) Compare(tries ...*Try) {
	var executions []*execution
	for _, t := range tries {
		executions = append(executions, t.x)
	}
	s.judging.Lock()
	defer s.judging.Unlock()
	s.run.discountHarmless(executions...)
}

// Calls is the number that have been made.
func (s *Series) Calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Settle waits for late calls, and rules on each try again. It reports whether a ruling has changed.
// After a late call, each later try waits by itself. No drill may be under way.
func (s *Series) Settle(ctx context.Context) (changed bool) {
	hostile := slices.DeleteFunc(slices.Clone(s.tries), func(t *Try) bool { return t.x.twin == nil })
	if len(hostile) > 0 && !s.patient && s.run.provider.Started() {
		wait.For(ctx, time.Until(s.last.Add(s.settle)))
	}
	limiter.Each(len(hostile), 256, func(i int) { review(ctx, hostile[i].x) })
	late := false
	for _, t := range hostile {
		s.run.judgeTry(t.x)
		now := t.x.ruling()
		late = late || !slices.Equal(now.Bans, t.ruling.Bans)
		changed = changed || late || now.Status != t.ruling.Status
		t.ruling = now
	}
	s.patient = s.patient || late
	return changed
}

// End returns the report of what was found. Its first result bears the cost of all tries.
func (s *Series) End(ctx context.Context, found *Report) *Report {
	defer s.run.close()
	var spent float64
	for _, t := range s.tries {
		if t.x.twin != nil {
			s.run.covered.add(t.x)
		}
		for x := t.x; x != nil; x = x.earlier {
			for i := range x.steps {
				spent += x.steps[i].spent
			}
		}
	}
	if len(found.Results) > 0 {
		found.Results[0].Metrics.Calls += s.calls
		found.Results[0].Metrics.BudgetBurnedUSD += spent
		s.report.Coverage = s.run.covered.coverage()
	}
	for i, message := range found.Errors {
		found.Errors[i] = s.run.redactor.Text(message)
	}
	s.report.Merge(found)
	s.run.conclude(ctx, s.report, nil)
	return s.report
}

// lend returns the call of a control that was served, or nil.
func (rec *record) lend() *loan {
	if rec.live == nil || rec.live.Harmless == nil || rec.Twin || !rec.Exchanges[0].Served() {
		return nil
	}
	l := &loan{*rec.live.Judged(), *rec.live.Harmless}
	head := *l.answer.Request
	head.Body = nil
	l.call.Request, l.answer.Request, l.answer.Parsed = nil, &head, nil
	return l
}

// borrow makes another drill's harmless call this step's own.
func (rec *record) borrow(l loan) {
	rec.live.Calls, rec.live.Harmless = []*action.Call{&l.call}, &l.answer
	rec.Exchanges, rec.status = []*verdict.Exchange{&l.call.Exchange}, l.call.Exchange.Status
	rec.Claims = []verdict.Claim{{Subject: "the twin", Want: "served", Got: "served", Fits: true, Seen: true}}
}
