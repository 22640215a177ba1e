package drill

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"mockryx/drill/internal/redact"
	"mockryx/drill/scenario"
)

// A run is the state that the drills of one Runner.Run share.
type run struct {
	*Runner
	addresses
	client   *client
	redactor redact.Redactor
	slots    chan struct{}
	began    time.Time

	mu    sync.Mutex // guards the rest
	facts facts
	done  int
}

// Run fires the drills and judges them. It returns an error only if it sent
// nothing. If ctx ends, the report holds what was found until then.
func (r *Runner) Run(ctx context.Context, drills []scenario.Drill) (*Report, error) {
	to, err := r.resolve(drills)
	if err != nil {
		return nil, err
	}
	parallel := max(r.Parallel, 1)
	state := &run{
		Runner:    r,
		addresses: to,
		client:    newClient(mostCalls(drills), parallel, cmp.Or(r.Timeout, 15*time.Second)),
		slots:     make(chan struct{}, parallel),
		facts:     newFacts(drills),
	}
	defer state.client.close()
	if err := state.probeBroker(ctx); err != nil {
		return nil, err
	}

	sentinel, err := state.postSentinel(ctx, drills)
	if err != nil {
		return nil, err
	}

	report := NewReport()
	state.hideSecrets(report)
	if r.Starting != nil {
		r.Starting(report)
	}
	if r.Progress != nil {
		r.Progress(0, len(drills))
	}
	state.began = time.Now()
	gathered := state.schedule(ctx, drills)

	report.DurationMS = milliseconds(time.Since(state.began))
	report.Interrupted = slices.ContainsFunc(gathered, (*evidence).interrupted)
	state.facts.interrupted = report.Interrupted
	if r.Watcher != nil {
		state.facts.noteLiveSources(drills, r.Watcher)
	}
	state.askSentinel(ctx, sentinel, gathered)
	report.Results = judge(gathered, &state.facts)
	report.Conclude()
	return report, nil
}

func mostCalls(drills []scenario.Drill) (calls int) {
	for i := range drills {
		for j := range drills[i].Steps {
			calls += max(drills[i].Steps[j].Repeat, drills[i].Steps[j].Burst)
		}
	}
	return calls
}

// hideSecrets learns the run's secrets, and puts its addresses into the report without them.
func (r *run) hideSecrets(report *Report) {
	keys := append([]string{r.APIKey, r.ClientKey, r.MCPBrokerKey}, r.Secrets...)
	secrets := slices.Clone(keys)
	show := func(u *url.URL) string {
		if u == nil {
			return ""
		}
		shown, hidden := redact.URL(u)
		secrets = append(secrets, hidden...)
		return redact.Redactor{}.With(keys...).Text(shown)
	}
	report.Gateway, report.MCPBroker = show(r.gateway), show(r.broker)
	for target := range maps.Values(r.targets) {
		show(target)
	}
	for _, values := range r.Headers {
		for _, value := range values {
			secrets = append(secrets, redact.Parts(value)...)
		}
	}
	r.redactor = r.redactor.With(secrets...)
}

// schedule runs the drills in parallel, starting them in file order. A serial
// drill runs alone, and drills that pin the same run id run one after another.
func (r *run) schedule(ctx context.Context, drills []scenario.Drill) []*evidence {
	gathered := make([]*evidence, len(drills))
	running := newCrew()
	defer running.dismiss()
	lastWith := map[string]chan struct{}{} // by pinned run id
	for i := range drills {
		d := &drills[i]
		if d.Serial {
			running.wait()
		}
		finished := make(chan struct{})
		var ahead []chan struct{}
		for _, id := range pinnedRunIDs(d) {
			if previous := lastWith[id]; previous != nil && previous != finished {
				ahead = append(ahead, previous)
			}
			lastWith[id] = finished
		}

		// Taking the slot here keeps the order, and bounds the goroutines.
		place := &slot{slots: r.slots}
		if len(ahead) == 0 {
			place.take(ctx)
		}
		running.start(func() {
			defer close(finished)
			for _, previous := range ahead {
				<-previous
			}
			gathered[i] = r.execute(ctx, d, place)
			r.progress(len(drills))
		})
		if d.Serial {
			running.wait()
		}
	}
	return gathered
}

func pinnedRunIDs(d *scenario.Drill) (ids []string) {
	for i := range d.Steps {
		if id := d.Steps[i].Headers["run_id"]; id != nil && id.Static() {
			ids = append(ids, id.Render(nil))
		}
	}
	return ids
}

func (r *run) progress(total int) {
	if r.Progress == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.Progress(r.done, total)
}

// learn adds to the facts of the whole run.
func (r *run) learn(add func(*facts)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(&r.facts)
}

// A slot is one drill's permission to send. It is given up during waits.
type slot struct {
	slots chan struct{}
	held  bool
}

// take returns once the slot is held, or ctx has ended.
func (s *slot) take(ctx context.Context) {
	if s.held {
		return
	}
	select {
	case s.slots <- struct{}{}:
		s.held = true
	case <-ctx.Done():
	}
}

func (s *slot) release() {
	if s.held {
		<-s.slots
		s.held = false
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
