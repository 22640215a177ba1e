package dashboard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/wait"
)

const (
	pollPause = 500 * time.Millisecond
	// deniedPause keeps a missing permission from filling the bus's log.
	deniedPause = time.Minute
	// maxTries is how often a read may fail before the dashboard goes on without it, and says so.
	maxTries = 3
)

// Agents tells what the agents keep on the bus beside their events. It is an [agent.Observer].
type Agents interface {
	// Stored and Announced return what is new since the last call, oldest first.
	Stored(context.Context) ([]agent.Sighting, error)
	Announced(context.Context) ([]agent.Sighting, error)
	Watches(context.Context) ([]agent.Watch, error)
	Progress(context.Context) (map[string]agent.Progress, error)
	Report(ctx context.Context, runID string) (*drill.Report, error)
	// Save stores a state, with how far Stored and Announced have read. Resume hands
	// restore the last that was stored, if there is one, and they go on from there.
	Save(ctx context.Context, state []byte) error
	Resume(ctx context.Context, restore func(state []byte) error) error
	// SignOut records the end of a session, and SignedOut returns those that are new since its last call.
	SignOut(ctx context.Context, session string) error
	SignedOut(context.Context) ([]string, error)
}

// readErrors say why a source cannot be read. Each is empty while it can.
type readErrors struct{ Reports, Deploys string }

// A poller adds to the history what the events do not tell: the runs that
// have left the event stream, and the deploys whose runs have not started.
type poller struct {
	*Dashboard

	unread    []agent.Sighting // stored reports
	tries     int              // of the first of them
	announced []agent.Sighting // deploys that are not in the history yet
	watches   []agent.Watch    // as the history has them

	savedRuns int // the history's serial at the last checkpoint
	readOnly  bool

	reportsDenied, deploysDenied time.Time
}

// catchUp comes before the replay, since a run that comes after 30 later ones is too late to count.
func (p *poller) catchUp(ctx context.Context) {
	for range maxTries {
		if p.poll(ctx) || !wait.For(ctx, pollPause) {
			return
		}
	}
}

func (p *poller) follow(ctx context.Context) {
	for wait.For(ctx, pollPause) {
		p.poll(ctx)
		p.checkpoint(ctx)
	}
}

// poll reports whether nothing went wrong that may pass.
func (p *poller) poll(ctx context.Context) bool {
	reports := p.try(ctx, p.readIndex, &p.reportsDenied, &p.state.readErrors.Reports)
	deploys := p.try(ctx, p.readDeploys, &p.deploysDenied, &p.state.readErrors.Deploys)
	return reports && deploys
}

func (p *poller) try(ctx context.Context, read func(context.Context) error, denied *time.Time, shown *string) bool {
	if time.Since(*denied) < deniedPause {
		return true
	}
	err, why := read(ctx), ""
	if err != nil {
		why = clip(err.Error(), maxText)
	}
	if bus.Denied(err) {
		*denied = time.Now()
	}
	if why != *shown && ctx.Err() == nil { // only this goroutine writes it
		p.state.update(func() { *shown = why })
	}
	return err == nil || bus.Denied(err)
}

func (p *poller) readIndex(ctx context.Context) error {
	sessions, err := p.opts.Agents.SignedOut(ctx)
	for _, id := range sessions {
		p.auth.signedOut.Store(id, true)
	}
	if err != nil {
		return err
	}
	return p.readReports(ctx)
}

func (p *poller) readReports(ctx context.Context) error {
	more, err := p.opts.Agents.Stored(ctx)
	p.unread = append(p.unread, more...)
	if err != nil {
		return err
	}
	for ; len(p.unread) > 0; p.unread, p.tries = p.unread[1:], 0 {
		run := p.unread[0]
		if run.Err != nil {
			p.state.unreadableReport(run.Err, run.At)
			continue
		}
		stored, err := p.readReport(ctx, run.RunID)
		p.tries++
		switch {
		case stored != nil:
			sum := summarize(view.Of(stored))
			p.state.update(func() {
				p.state.history.addReport(stored, sum, run.At)
				p.state.unread = len(p.unread) - 1
			})
		case err == nil || errors.Is(err, agent.ErrNoReport):
			p.state.update(func() { p.state.history.expired.Add(run.RunID, true) })
		case p.tries < maxTries || bus.Denied(err) || ctx.Err() != nil:
			return err
		default:
			p.state.unreadableReport(fmt.Errorf("the report of %s: %w", run.RunID, err), run.At)
		}
	}
	return nil
}

func (p *poller) readDeploys(ctx context.Context) error {
	more, err := p.opts.Agents.Announced(ctx)
	p.announced = append(p.announced, more...)
	if err != nil {
		return err
	}
	if err := p.readProgress(ctx); err != nil {
		return err
	}
	watches, err := p.opts.Agents.Watches(ctx)
	if err != nil || len(p.announced) == 0 && slices.Equal(watches, p.watches) {
		return err
	}
	p.state.update(func() { p.state.history.announce(p.announced, watches) })
	p.announced, p.watches = nil, watches
	return nil
}

func (p *poller) readProgress(ctx context.Context) error {
	now, err := p.opts.Agents.Progress(ctx)
	if err == nil && !maps.Equal(now, p.state.history.progress) { // only this goroutine writes it
		p.state.update(func() { p.state.history.progress = now })
	}
	return err
}
