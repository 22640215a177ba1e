package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/wait"
)

const startGrace = 5 * time.Second

var errUnanswered = errors.New("has no verdict yet")

// Await returns the report of a deploy, once its closing events are published. It rides
// out an outage of the bus and waits for an agent that is stopped, but not for one that never was.
func Await(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger, limit time.Duration) (*drill.Report, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// An agent that is just starting, or mending its buckets, gets a second look.
	var nextLook time.Time
	var doubted bool
	result, err := openArchive(conn).await(waiting, RunID(t), func() error {
		if time.Now().Before(nextLook) {
			return nil
		}
		reason := whyNobodyOwes(waiting, conn, s, t)
		if reason != "" && doubted {
			return errors.New("no agent takes this deploy: " + reason)
		}
		doubted, nextLook = reason != "", time.Now().Add(limit)
		if doubted {
			nextLook = time.Now().Add(startGrace)
		}
		return nil
	})
	if errors.Is(err, errUnanswered) {
		busy := "the connection to the bus is down"
		if conn.NATS().IsConnected() {
			progress := howFar(ctx, openLeases(conn), RunID(t))
			busy = cmp.Or(progress, "the agent for this deploy is stopped or busy, or has other triggers now") + "; its report would be " + RunID(t)
		}
		err = gaveUp(ctx, RunID(t), limit, cmp.Or(whyNobodyOwes(ctx, conn, s, t), busy))
	}
	return result, err
}

func gaveUp(ctx context.Context, runID string, limit time.Duration, reason string) error {
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted while waiting for run %s", runID)
	}
	return fmt.Errorf("no agent answered within %s: %s", limit, reason)
}

// await returns errUnanswered once ctx ends. Between looks it calls check, which may be nil.
func (a archive) await(ctx context.Context, runID string, check func() error) (*drill.Report, error) {
	for pause := 10 * time.Millisecond; ; pause = min(pause+time.Millisecond, retryPause) {
		result, err := a.answer(ctx, runID)
		if result != nil || bus.Denied(err) || errors.Is(err, errUnreadable) || errors.Is(err, ErrNoReport) {
			return result, err
		}
		if check != nil {
			if err := check(); err != nil {
				return nil, err
			}
		}
		if !wait.For(ctx, pause) {
			return nil, fmt.Errorf("run %s %w", runID, errUnanswered)
		}
	}
}

// answer returns nil until the run is closed.
func (a archive) answer(ctx context.Context, runID string) (*drill.Report, error) {
	if done, err := a.has(ctx, closed, runID); !done {
		return nil, err
	}
	return a.read(ctx, runID)
}

// Unattended says why a deploy that was just announced is not about to be drilled. It says nothing if it cannot tell.
func Unattended(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger) string {
	if reason := whyNobodyOwes(ctx, conn, s, t); reason != "" {
		return reason
	}
	running, err := readPresences(ctx, openLeases(conn), s.DeploySubject)
	if err != nil || slices.ContainsFunc(running, func(p presence) bool { return p.takes(t) != nil }) {
		return ""
	}
	return "an agent has taken such deploys before, but none that is running says that it does; the deploy waits for one"
}

// whyNobodyOwes says why no agent will ever answer a deploy. It says nothing if one may, or if it cannot tell.
func whyNobodyOwes(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger) string {
	watches, err := openArchive(conn).watches(ctx)
	switch {
	case err != nil:
		return ""
	case len(watches) == 0:
		return "\"mockryx serve\" has never run on this bus"
	case !slices.ContainsFunc(watches, func(w Watch) bool { return w.Fits(t) }):
		var filters []string
		for _, w := range watches {
			filters = append(filters, w.String())
		}
		return fmt.Sprintf("no agent's --environment or triggers fit %s in %s; agents have watched: %s", t.FullName(), t.Environment, strings.Join(filters, ", "))
	}
	if d, found := findStored(ctx, conn, s, t); found && !slices.ContainsFunc(watches, func(w Watch) bool { return w.Owes(d.Trigger, d.at) }) {
		return "it was announced before the agent's first start, so it is ignored; announce it again"
	}
	return ""
}

// findStored returns a deploy with its time, if it is still the last on its subject and may be read.
func findStored(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger) (d deploy, found bool) {
	queue, err := storage.NewQueue(conn, s.DeployStream, s.DeploySubject)
	if err != nil {
		return d, false
	}
	msg, err := queue.Last(ctx, subjectNames(t)...)
	if err == nil && msg != nil {
		d, err = readDeploy(msg)
	}
	return d, err == nil && d.ID == t.ID
}
