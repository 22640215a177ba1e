// Package scan finds the guards of a gateway and their holes, with no drill to write.
//
// A search has four stages: it finds the surface that is served and the guards that are on,
// covers each guard's pairs of values, and shrinks each leak to a hole. It makes typed drills,
// and reads only the judge's rulings on them.
package scan

import (
	"context"
	"errors"
	"slices"
	"sync"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// Options are what the command scan adds to a lock. With none, a lock is searched as run does it.
type Options struct {
	Models  []string // if empty, the lock's and those that the gateway lists
	Require []string // further guards that must be on
	Samples []scenario.Guard
	Policy  *policy.Policy // may be nil
	// Skipped returns the gateway's own word on each guardrail that it has started without. It may be nil.
	Skipped func() map[string]string
	// Renewal, if set, asks for the next lock.
	Renewal *Renewal
	// Pin is the command that writes a first lock.
	Pin string
	// Stage is told what is about to be done. It may be nil.
	Stage func(string)
}

// A Search is that of one lock on one gateway.
type Search struct {
	Options
	Drill    *scenario.Drill // its Lock is empty if the user has none
	Runner   *drill.Runner
	Settings config.Settings
	Baseline *drill.Report // may be nil
	// ProviderURL is empty if our provider runs elsewhere.
	ProviderURL string
	// Exported reports whether the gateway sends its telemetry to our provider.
	Exported func() bool
}

// A pass is one walk through the stages. A later one asks no question twice.
type pass struct {
	*Search
	*asker
	only    selection
	surface surface
	guards  []*guard
	// guardsKnown is set if the pass has lived to ask them all.
	guardsKnown bool
	logsAsked   bool

	mu       sync.Mutex // guards the rest
	findings []finding
	cleared  []finding // holes that were known, and have held
	untested []untested
}

const mostPasses = 4

// Run returns an error only if it sent nothing.
func (s *Search) Run(ctx context.Context) (*drill.Report, error) {
	guards, err := s.listGuards()
	if err != nil {
		return nil, err
	}
	only, err := s.selection(guards)
	if err != nil {
		return nil, err
	}
	series, err := s.Runner.Begin(ctx, s.Needs())
	if err != nil {
		return nil, err
	}
	searching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	asker := newAsker(series, s, stop)

	var p *pass
	// A ruling that changes once it is final may lead the search another way.
	for passes, again := 1, true; again; passes, again = passes+1, series.Settle(searching) && searching.Err() == nil {
		if passes > mostPasses {
			err = errors.New("the rulings on earlier calls keep changing, so the gateway's answers cannot be relied on")
			break
		}
		p = &pass{Search: s, asker: asker, only: only}
		for _, g := range guards {
			g.promised = g.promised || slices.ContainsFunc(only, func(w wanted) bool { return w.guard == g.Name })
			p.guards = append(p.guards, &g)
		}
		if err = p.walk(searching); err != nil {
			break
		}
	}
	if ctx.Err() == nil && searching.Err() != nil {
		err = context.Cause(searching)
	}
	outcome := new(drill.Report)
	if err == nil && ctx.Err() == nil {
		outcome, err = p.askLogs(ctx)
	}
	p.conclude(outcome, err == nil && ctx.Err() == nil)
	if err != nil && ctx.Err() == nil {
		outcome.AddError(err)
	}
	return series.End(ctx, outcome), nil
}

// Needs returns a drill that needs of a runner all that the search does.
func (s *Search) Needs() *scenario.Drill {
	p := scenario.Probe{Name: s.Drill.Name, At: s.Drill.At, Blind: s.Drill.Lock.NoProvider}
	return p.Control()
}

func (p *pass) walk(ctx context.Context) error {
	p.stage("trying the gateway with harmless text")
	if err := p.findSurface(ctx); err != nil {
		return err
	}
	p.stage("asking which guards are on")
	p.findGuards(ctx)
	p.guardsKnown = ctx.Err() == nil
	on := filter(p.guardsOn(), p.only.has)
	if len(on) > 0 && ctx.Err() == nil {
		p.stage("looking for holes in " + list(names(on)))
		return p.findHoles(ctx, on)
	}
	return nil
}

func (p *pass) stage(text string) {
	if p.Stage != nil {
		p.Stage(text)
	}
}

func (p *pass) where(test func(*guard) bool) []*guard { return filter(p.guards, test) }

func (p *pass) guardsOn() []*guard { return p.where(func(g *guard) bool { return g.state == isOn }) }

// filter returns a copy with only the items that pass a test.
func filter[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// together does a job for all items at once. The runner keeps to the limits.
func together[T any](items []T, job func(T)) {
	limiter.Each(len(items), len(items), func(i int) { job(items[i]) })
}
