package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
)

const (
	rollBucket     = "MOCKRYX_BRIDGES"
	rollFormat     = 1
	questionPrefix = "mockryx.bridge."
	answerTimeout  = 5 * time.Second
)

var idForm = regexp.MustCompile(`^[A-Z2-7]+$`)

// A Roll lists the bridges that feed one event subject. A bridge stays on it until it is
// retired, since the logs of one that is down may hold what the bus lacks.
type Roll struct {
	conn    *bus.Conn
	table   storage.Table
	subject string
}

// OpenRoll returns the roll of an event subject.
func OpenRoll(conn *bus.Conn, eventSubject string) Roll {
	return Roll{conn, storage.NewTable(conn, rollBucket), eventSubject}
}

// A member is a bridge as the roll describes it.
type member struct {
	Format int      `json:"format"`
	ID     string   `json:"id"`
	Host   string   `json:"host"`
	Paths  []string `json:"paths"`
}

// A confirmation says that all that was in a bridge's logs when it was asked is on the bus, unless Error says why not.
type confirmation struct {
	ID    string `json:"id"`
	Error string `json:"error,omitempty"`
	// Doubt is the last thing that may have cost a line. It has an age and no time, as clocks differ.
	Doubt    string        `json:"doubt"`
	DoubtAge time.Duration `json:"doubt_age_ns"`
}

func (r Roll) key(id string) string { return r.subject + "." + id }

func (r Roll) enter(ctx context.Context, m member) error {
	entry, _ := json.Marshal(m) // strings and numbers always encode
	row, err := r.table.Last(ctx, r.key(m.ID))
	if err != nil || string(row.Value) == string(entry) {
		return err
	}
	if err := r.table.Ensure(ctx, 0); err != nil {
		return err
	}
	return r.table.Put(ctx, r.key(m.ID), entry)
}

// Retire takes a bridge off the roll. One that still runs will enter itself again.
func (r Roll) Retire(ctx context.Context, id string) error {
	if !idForm.MatchString(id) {
		return fmt.Errorf("%q is not the id of a bridge", id)
	}
	row, err := r.table.Last(ctx, r.key(id))
	if err != nil {
		return err
	}
	if len(row.Value) == 0 {
		return fmt.Errorf("no bridge %s is known for %s", id, r.subject)
	}
	return r.table.Put(ctx, r.key(id), nil)
}

// Call returns nil once every bridge has put on the bus all that its logs
// held before the call, if none may have lost a line since the given time.
func (r Roll) Call(ctx context.Context, since time.Time) error {
	rows, err := r.table.All(ctx, r.key("*"))
	if err != nil {
		return err
	}
	var asking errgroup.Group
	for _, row := range rows {
		if len(row.Value) > 0 {
			asking.Go(func() error { return r.ask(ctx, row, since) })
		}
	}
	return asking.Wait()
}

func (r Roll) ask(ctx context.Context, row storage.Row, since time.Time) error {
	var m member
	if err := json.Unmarshal(row.Value, &m); err != nil || m.Format != rollFormat {
		return fmt.Errorf("revision %d of %s is damaged or has format %d, and this Mockryx reads format %d", row.Revision, rollBucket, m.Format, rollFormat)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var c confirmation
	reply, err := r.conn.NATS().RequestWithContext(ctx, questionPrefix+m.ID, nil)
	if err == nil && (json.Unmarshal(reply.Data, &c) != nil || c.ID != m.ID) {
		err = errors.New("something else answers; does a stream cover the subject?")
	}
	switch {
	case err != nil:
		return fmt.Errorf("the bridge on %s did not confirm on %s%s that it has caught up (%w); if it is gone for good, run \"mockryx bridge --retire %[3]s\"", m.Host, questionPrefix, m.ID, err)
	case c.Error != "":
		return fmt.Errorf("the bridge on %s has not caught up: %s", m.Host, c.Error)
	case c.DoubtAge <= time.Since(since):
		return fmt.Errorf("the bridge on %s may have lost a line during this run: %s", m.Host, c.Doubt)
	}
	return nil
}
