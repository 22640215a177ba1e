package agent

import (
	"context"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
)

// An Observer follows what the agents keep on the bus, and changes nothing of theirs. It is for one goroutine.
type Observer struct {
	archive          archive
	leases           storage.Table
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

// Observe returns an observer of the deploys that the settings name.
func Observe(conn *bus.Conn, s config.Settings) (*Observer, error) {
	queue, err := storage.NewQueue(conn, s.DeployStream, s.DeploySubject)
	if err != nil {
		return nil, err
	}
	a := openArchive(conn)
	return &Observer{
		archive: a, leases: openLeases(conn),
		subject: s.DeploySubject, checkpoint: "checkpoint." + digest(s.DeploySubject, s.EventSubject),
		entries: a.index.Cursor("report.*.*"), deploys: queue.Cursor(), signOuts: a.index.Cursor("signout.*"),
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
	return o.archive.read(ctx, runID)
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
	return readProgress(ctx, o.leases, "*")
}

// Watches returns them all, the oldest first.
func (o *Observer) Watches(ctx context.Context) ([]Watch, error) {
	watches, err := o.archive.watches(ctx)
	if err != nil {
		return nil, err
	}
	running, err := readPresences(ctx, o.leases, o.subject)
	if err != nil {
		return nil, err
	}
	alive := map[Filter]bool{}
	for _, p := range running {
		for _, r := range p.Routes {
			alive[r.Filter] = true
		}
	}
	for i, w := range watches {
		watches[i].Alive = alive[w.Filter]
	}
	return watches, nil
}
