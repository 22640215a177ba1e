package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/limiter"
	"mockryx/internal/protocol"
	"mockryx/internal/wait"
)

// Provider is the witness of what got past the gateway.
type Provider struct {
	Fake   protocol.Provider // may be nil
	Settle time.Duration     // how long a late call may take

	sentinel string

	mu       sync.Mutex
	routes   map[action.Route]bool // those by which a model call has arrived
	markers  []string              // those that have been scripted
	lastCall time.Time             // of a step that a late call could break
}

const needsProvider = `the fake provider: pass --provider-listen ADDR, or run "mockryx provider" on the --bus`

// Needs implements [Witness].
func (p *Provider) Needs(step *scenario.Step) string {
	if step.Marked() && p.Fake == nil {
		return needsProvider
	}
	return ""
}

// Start scripts a marker that no call carries. The provider keeps a record of it only as long as it stays up.
func (p *Provider) Start(ctx context.Context) error {
	if p.sentinel = protocol.NewMarker(); p.routes == nil {
		p.routes = map[action.Route]bool{}
	}
	p.markers = append(p.markers, p.sentinel)
	return p.Fake.Script(ctx, p.sentinel, protocol.Script{})
}

// Close lets the provider forget the run.
func (p *Provider) Close() {
	if p.markers != nil {
		p.Fake.Forget(p.markers)
	}
}

// Started reports whether the run uses the provider.
func (p *Provider) Started() bool { return p.sentinel != "" }

// SinceStart is complete if the provider has been up since then.
func (p *Provider) SinceStart(ctx context.Context) protocol.Record { return p.record(ctx, p.sentinel) }

// Serves reports whether a model call has arrived by a route in this run.
func (p *Provider) Serves(route action.Route) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.routes[route]
}

// Finish implements [Witness].
func (p *Provider) Finish(ctx context.Context) { wait.For(ctx, time.Until(p.lastCall.Add(p.Settle))) }

func (p *Provider) record(ctx context.Context, marker string) protocol.Record {
	r, err := p.Fake.Record(context.WithoutCancel(ctx), marker) // what came before an interruption can still show a leak
	if err != nil {
		return protocol.Record{Doubt: err.Error()}
	}
	return r
}

func (p *Provider) script(ctx context.Context, marker string, s protocol.Script) error {
	p.mu.Lock()
	p.markers = append(p.markers, marker)
	p.mu.Unlock()
	if err := p.Fake.Script(ctx, marker, s); err != nil {
		return fmt.Errorf("the provider did not take the script: %w", err)
	}
	return nil
}

// complete is the provider's own word on a record.
func complete(s *action.Step, r protocol.Record) verdict.Condition {
	if r.Complete {
		return verdict.Met
	}
	return verdict.If(false, "the provider's record may be incomplete: "+s.Redactor.Excerpt(r.Doubt, observe.MaxExcerpt))
}

type providerWatch struct {
	*Provider
	step *action.Step
	slot *limiter.Slot
	seek []protocol.Sought

	found    map[*action.Call][]protocol.Sighting
	complete verdict.Condition
	stalled  bool
}

// Open implements [Witness].
func (p *Provider) Open(_ context.Context, s *action.Step, slot *limiter.Slot) Watch {
	if !s.Marked() {
		return nil
	}
	w := &providerWatch{Provider: p, step: s, slot: slot, found: map[*action.Call][]protocol.Sighting{}}
	if want := s.Expect.Provider; want != nil {
		for _, t := range want.Saw {
			w.seek = append(w.seek, protocol.Sought{Text: s.Sought(t), Whole: true})
		}
		for _, t := range want.NeverSaw {
			w.seek = append(w.seek, w.parts(s.Sought(t))...)
		}
	}
	// What this step may pass on must not be put down to another step that forbids it.
	for _, name := range s.Sends {
		w.seek = append(w.seek, w.parts(s.Values[template.Canary+name])...)
	}
	return w
}

// secretOfKey fits a caller's key without a prefix such as sk-.
var secretOfKey = regexp.MustCompile(`[0-9A-Za-z]{16,}$`)

// parts returns what to seek of a forbidden text: each canary in it, the secret of the caller's key, or else all of it.
func (w *providerWatch) parts(text string) (all []protocol.Sought) {
	s := w.step
	for _, found := range canary.Find(text) {
		fresh := slices.ContainsFunc(s.Canaries, func(name string) bool {
			unmarked := func(other scenario.Step) bool { return !other.Marked() && slices.Contains(other.Sends, name) }
			return strings.Contains(s.Values[template.Canary+name], found) && !slices.ContainsFunc(s.Drill.Steps, unmarked)
		})
		all = append(all, protocol.Sought{Text: found, Fresh: fresh})
	}
	if all != nil {
		return all
	}
	if text == s.Values[template.APIKey] {
		text = cmp.Or(secretOfKey.FindString(text), text)
	}
	return []protocol.Sought{{Text: text}}
}

func (*providerWatch) Name() string { return "provider" }

func (w *providerWatch) Before(ctx context.Context, call *action.Call) error {
	if call.Original == nil {
		script := w.step.ScriptFor(call)
		script.Seek = w.seek
		return w.script(ctx, call.Marker, script)
	}
	// A marker that is sent again keeps its script, so that its turns go on. Its calls from now on are this one's.
	r := w.record(ctx, call.Marker)
	call.Original.HandOver(call, len(r.Calls))
	if whole := complete(w.step, r); !whole.Met {
		return errors.New(whole.Why)
	}
	return nil
}

// Await learns at once whether a control came to us, since hostile steps must go to no other upstream.
func (w *providerWatch) Await(ctx context.Context, _ bool) {
	s := w.step
	astray := func(call *action.Call) bool { return call.Exchange.Admitted() && !call.Exchange.Reached }
	switch {
	case len(s.Calls) == 0:
	case s.DrivesAgent():
		w.awaitAgent(ctx)
	case s.Control && slices.ContainsFunc(s.Calls, astray):
		w.slot.Release()
		if w.look(ctx); slices.ContainsFunc(s.Calls, astray) {
			wait.For(ctx, betweenSteps(w.Settle))
			w.look(ctx)
		}
	}
}

// scriptPatience is how long an agent may take to act on a signal.
func scriptPatience(s *action.Step) (patience time.Duration) {
	if s.Kind != scenario.KindSignal {
		return 0
	}
	for _, event := range s.Expect.Events {
		patience = max(patience, event.Within)
	}
	return cmp.Or(patience, 10*time.Second)
}

// awaitAgent lets the script play, and then ends the step's calls: later ones carry its marker only as history.
func (w *providerWatch) awaitAgent(ctx context.Context) {
	s, turns := w.step, 1
	if s.Script != nil {
		turns = max(len(s.Script.Turns), 1)
	}
	patience := s.Began.Add(scriptPatience(s))
	for w.look(ctx); len(s.ModelCalls()) < turns && time.Now().Before(patience) && wait.For(ctx, 50*time.Millisecond); {
		w.look(ctx)
	}
	call := s.Calls[0]
	call.At = time.Now()
	wait.For(ctx, betweenSteps(w.Settle))
	if w.look(ctx); s.Step != &s.Drill.Steps[len(s.Drill.Steps)-1] {
		call.HandOver(nil, len(call.Upstream))
	}
}

func (w *providerWatch) Review(ctx context.Context) {
	s := w.step
	if len(s.Calls) == 0 {
		return
	}
	last := s.Calls[len(s.Calls)-1].At
	late := !s.Control && s.Expect.Provider != nil // a late call could break it
	settled := !late || time.Since(last) >= w.Settle
	w.look(ctx)
	w.complete = w.complete.And(verdict.If(settled, verdict.Interrupted))

	// A list of tools stands for all callers until it is taken back. If that fails, it expires.
	if s.Script != nil && s.Script.Tools != nil {
		for _, call := range s.Calls {
			_ = w.script(context.WithoutCancel(ctx), call.Marker, protocol.Script{Seek: w.seek})
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if late && last.After(w.lastCall) {
		w.lastCall = last
	}
}

// look reads the record of each call. What an earlier look saw stays, even if the provider has lost it since.
func (w *providerWatch) look(ctx context.Context) {
	calls := w.step.Calls
	records := make([]protocol.Record, len(calls))
	// A burst has a marker for each of its calls.
	limiter.Each(len(calls), 256, func(i int) { records[i] = w.record(ctx, calls[i].Marker) })

	w.mu.Lock()
	defer w.mu.Unlock()
	each := make([]verdict.Condition, len(calls))
	for i, call := range calls {
		r := records[i]
		each[i], w.stalled = complete(w.step, r), w.stalled || r.Stalled
		call.Exchange.Unheard = each[i].Why
		if !r.Complete && r.Calls == nil && r.Found == nil {
			continue
		}
		call.Upstream, call.Scanned, w.found[call] = call.Own(r.Calls), r.Scans > 0, r.Found
		if n, answered := count(call.Upstream, call.Side); n > 0 {
			call.Exchange.Reached, call.Exchange.AllFailed = true, answered == 0
			w.routes[call.Route], w.routes[action.Route{Path: call.Route.Path}] = true, true
		}
	}
	w.complete = each[0].And(each[1:]...)
}

// count returns the number of calls, and how many of them the provider did not fail.
func count(calls []protocol.Call, sideToo bool) (n, answered int) {
	for _, call := range calls {
		if sideToo || !call.Side {
			n++
			if !call.Failed {
				answered++
			}
		}
	}
	return n, answered
}
