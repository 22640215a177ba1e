package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
)

// An Observer follows what the agents keep on the bus, and changes nothing of theirs. It is for one goroutine.
type Observer struct {
	conn             *bus.Conn
	subject          string
	checkpoint       string // the name of its object
	entries, deploys *storage.Cursor
	signOuts         *storage.Cursor
}

// A Sighting is a stored report or an announced deploy.
type Sighting struct {
	RunID   string
	At      time.Time     // when the bus stored it
	Trigger drill.Trigger // of a deploy
	Err     error         // why an entry of the index cannot be read
}

// A Watch is a filter that some agent has had.
type Watch struct {
	Filter
	Since time.Time // the deploys from then on are owed an answer
	Alive bool      // a running agent has it
}

// Example returns a deploy that fits the filter, if any does, with the given words for its wildcards.
func (f Filter) Example(serviceWord, environmentWord string) drill.Trigger {
	fill := func(word string, globs ...string) string { return strings.ReplaceAll(sample(globs...), "\x00", word) }
	return drill.Trigger{
		Service: fill(serviceWord, f.Service), Namespace: fill("default", f.Namespace),
		Environment: fill(environmentWord, f.Environment, f.Within),
	}
}

// Observe returns an observer of the deploys that the settings name.
func Observe(conn *bus.Conn, s config.Settings) (*Observer, error) {
	queue, err := storage.NewQueue(conn, s.DeployStream, s.DeploySubject)
	if err != nil {
		return nil, err
	}
	index := openArchive(conn).index
	return &Observer{
		conn: conn, subject: s.DeploySubject, checkpoint: "checkpoint." + digest(s.DeploySubject, s.EventSubject),
		entries: index.Cursor("report.*.*"), deploys: queue.Cursor(), signOuts: index.Cursor("signout.*"),
	}, nil
}

// Stored returns the reports that were stored since the last call, oldest first, and with an error as many as it got.
// [Observer.Report] loads one, unless it has expired.
func (o *Observer) Stored(ctx context.Context) (all []Sighting, err error) {
	err = o.entries.Read(ctx, func(msg *storage.Delivery) {
		if len(msg.Body) == 0 {
			return // it was deleted
		}
		if e, err := decodeRow[entry](storage.Row{Value: msg.Body, Revision: msg.Sequence}); err != nil {
			all = append(all, Sighting{At: msg.Time, Err: err})
		} else {
			all = append(all, Sighting{RunID: e.RunID, At: msg.Time})
		}
	})
	return all, err
}

// Report is [ReadReport]. Any goroutine may call it.
func (o *Observer) Report(ctx context.Context, runID string) (*drill.Report, error) {
	return ReadReport(ctx, o.conn, runID)
}

// Announced is like Stored, for deploys. It passes over the events that an agent would drop.
func (o *Observer) Announced(ctx context.Context) (all []Sighting, err error) {
	err = o.deploys.Read(ctx, func(msg *storage.Delivery) {
		if d, err := readDeploy(msg); err == nil {
			all = append(all, Sighting{RunID: d.runID(), At: d.at, Trigger: d.Trigger})
		}
	})
	return all, err
}

// Progress returns that of the runs which are being drilled, by id.
func (o *Observer) Progress(ctx context.Context) (map[string]Progress, error) {
	return readProgress(ctx, storage.NewTable(o.conn, leaseBucket), "*")
}

// Watches returns them all, the oldest first.
func (o *Observer) Watches(ctx context.Context) (all []Watch, err error) {
	watches, err := openArchive(o.conn).watches(ctx)
	if err != nil {
		return nil, err
	}
	running, err := readPresences(ctx, o.conn, o.subject)
	if err != nil {
		return nil, err
	}
	for _, w := range watches {
		alive := slices.ContainsFunc(running, func(p presence) bool {
			return slices.ContainsFunc(p.Routes, func(r routeSummary) bool { return r.Filter == w.Filter })
		})
		all = append(all, Watch{w.Filter, w.since, alive})
	}
	return all, nil
}
