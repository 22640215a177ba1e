package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/drill"
	"mockryx/drill/report"
)

const (
	lookPause = 500 * time.Millisecond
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
}

// blindness says why a source cannot be read. Each is empty while it can.
type blindness struct{ Reports, Deploys string }

// A lookout adds to the history what the events do not tell: the runs that
// have left the event stream, and the deploys whose runs have not started.
type lookout struct {
	agents Agents
	read   func(ctx context.Context, runID string) (*drill.Report, error)
	state  *state

	unread    []agent.Sighting // stored reports
	tries     int              // of the first of them
	announced []agent.Sighting // deploys that are not in the history yet

	reportsDenied, deploysDenied time.Time
}

// catchUp comes before the replay, since a finding's first sighting is right only if runs come in order.
func (l *lookout) catchUp(ctx context.Context) {
	for range maxTries {
		if l.look(ctx) || !pause(ctx) {
			return
		}
	}
}

func (l *lookout) follow(ctx context.Context) {
	for pause(ctx) {
		l.look(ctx)
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(lookPause):
		return true
	}
}

// look reports whether nothing went wrong that may pass.
func (l *lookout) look(ctx context.Context) bool {
	reports := l.try(ctx, l.readReports, &l.reportsDenied, &l.state.blind.Reports)
	deploys := l.try(ctx, l.readDeploys, &l.deploysDenied, &l.state.blind.Deploys)
	return reports && deploys
}

func (l *lookout) try(ctx context.Context, read func(context.Context) error, denied *time.Time, blind *string) bool {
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
	if why != *blind && ctx.Err() == nil { // only this goroutine writes it
		l.state.update(func() { *blind = why })
	}
	return err == nil || bus.Denied(err)
}

func (l *lookout) readReports(ctx context.Context) error {
	more, err := l.agents.Stored(ctx)
	l.unread = append(l.unread, more...)
	if err != nil {
		return err
	}
	for ; len(l.unread) > 0; l.unread, l.tries = l.unread[1:], 0 {
		run := l.unread[0]
		if run.Err != nil {
			l.state.Unreadable(run.Err)
			continue
		}
		stored, err := l.read(ctx, run.RunID)
		l.tries++
		switch {
		case stored != nil:
			l.addReport(stored, run.At)
		case err == nil || errors.Is(err, agent.ErrNoReport):
			l.state.update(func() { l.state.history.expired.add(run.RunID) })
		case l.tries < maxTries || bus.Denied(err) || ctx.Err() != nil:
			return err
		default:
			l.state.Unreadable(fmt.Errorf("the report of %s: %w", run.RunID, err))
		}
	}
	return nil
}

func (l *lookout) addReport(stored *drill.Report, at time.Time) {
	events := report.Closing(stored)
	var err error
	l.state.update(func() { err, l.state.unread = l.state.history.addReport(stored, events, at), len(l.unread)-1 })
	if err != nil {
		l.state.Unreadable(err)
	}
}

func (l *lookout) readDeploys(ctx context.Context) error {
	more, err := l.agents.Announced(ctx)
	l.announced = append(l.announced, more...)
	if err != nil {
		return err
	}
	l.state.mu.RLock()
	needed, before := l.state.history.needsWatches(), l.state.history.watches
	l.state.mu.RUnlock()
	if !needed && len(l.announced) == 0 {
		return nil
	}
	watches, err := l.agents.Watches(ctx)
	if err != nil || len(l.announced) == 0 && slices.Equal(watches, before) {
		return err
	}
	l.state.update(func() { l.state.history.announce(l.announced, watches) })
	l.announced = nil
	return nil
}
