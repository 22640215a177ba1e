package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/envelope"
)

const triggerSource = "mockryx/trigger"

// NewDeploy gives a deploy an identity that no other has, so that no earlier report can answer it.
func NewDeploy(service, environment, version string) drill.Trigger {
	return drill.Trigger{
		Kind: deployType, Source: triggerSource, ID: rand.Text(),
		Service: strings.TrimSpace(service), Environment: strings.TrimSpace(environment), Version: strings.TrimSpace(version),
	}
}

// RunID returns the id of the run that answers a deploy.
func RunID(t drill.Trigger) string { return deploy{Trigger: t}.runID() }

// Announce publishes a deploy, and returns once the bus has stored it.
func Announce(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger) error {
	if err := checkNames(t); err != nil {
		return err
	}
	queue, err := conn.Queue(s.DeployStream, s.DeploySubject)
	if err != nil {
		return err
	}
	data, err := json.Marshal(map[string]string{"service": t.Service, "environment": t.Environment, "version": t.Version})
	if err != nil {
		return err
	}
	return queue.Add(ctx, envelope.Event{ID: t.ID, Source: t.Source, Type: deployType, Time: time.Now().UTC(), Data: data}, t.Environment, t.Service)
}

// Await returns the report of a deploy, once its closing events are published. It rides out an outage of the bus.
func Await(ctx context.Context, conn *bus.Conn, t drill.Trigger, limit time.Duration) (*drill.Report, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	a, runID := openArchive(conn), RunID(t)
	for pause := 10 * time.Millisecond; ; pause = min(pause+time.Millisecond, retryPause) {
		closed, err := a.closed(waiting, runID)
		if closed {
			var result *drill.Report
			if result, err = ReadReport(waiting, conn, runID); err == nil {
				return result, nil
			}
		}
		if bus.Denied(err) || errors.Is(err, errUnreadable) || errors.Is(err, ErrNoReport) {
			return nil, err
		}
		if !sleep(waiting, pause) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("interrupted while waiting for run %s", runID)
	}
	return nil, fmt.Errorf("no agent answered within %s: %s", limit, a.explainSilence(ctx, t))
}

func (a archive) explainSilence(ctx context.Context, t drill.Trigger) string {
	watches, err := a.watches(ctx)
	switch {
	case err != nil:
		return err.Error()
	case len(watches) == 0:
		return "\"mockryx serve\" has never run on this bus"
	case slices.ContainsFunc(watches, func(w watch) bool { return w.fits(t.Service, t.Environment) }):
		return "the agent for this deploy is stopped or busy, or has other triggers now; its report would be " + RunID(t)
	}
	var filters []string
	for _, w := range watches {
		filters = append(filters, w.String())
	}
	return fmt.Sprintf("no agent's --environment or triggers fit %s in %s; agents have watched: %s", t.Service, t.Environment, strings.Join(filters, ", "))
}
