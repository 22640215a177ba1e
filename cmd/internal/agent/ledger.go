package agent

import (
	"context"
	"sync"

	"mockryx/cmd/internal/storage"
)

// A ledger keeps the deploys of a stretch of the stream by name, so that
// a backlog is read once, and not once for each deploy in it.
type ledger struct {
	mu     sync.Mutex
	first  storage.Place   // where the stretch begins
	cursor *storage.Cursor // where it ends; nil while there is none
	names  map[string][]arrival
}

// An arrival is a deploy in its place.
type arrival struct {
	deploy
	run      string
	sequence uint64
}

// after returns the deploys of a name that the stream has stored since msg, oldest first.
func (l *ledger) after(ctx context.Context, queue storage.Queue, msg *storage.Delivery, name string) ([]arrival, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cursor == nil || msg.Sequence < l.first.Sequence || msg.Time.Before(l.first.Time) {
		l.first, l.cursor, l.names = msg.Place, queue.After(msg), map[string][]arrival{}
	}
	err := l.cursor.Read(ctx, func(next *storage.Delivery) {
		if next.Sequence <= l.cursor.Sequence { // the stream was recreated
			l.first, l.names = next.Place, map[string][]arrival{}
		}
		if d, err := readDeploy(next); err == nil {
			l.names[d.bareLane()] = append(l.names[d.bareLane()], arrival{d, d.runID(), next.Sequence})
		}
	})
	later := l.names[name]
	for len(later) > 0 && later[0].sequence <= msg.Sequence && !later[0].at.After(msg.Time) {
		later = later[1:]
	}
	return later, err
}

// forget frees the memory, unless the ledger is in use.
func (l *ledger) forget() {
	if l.mu.TryLock() {
		l.cursor, l.names = nil, nil
		l.mu.Unlock()
	}
}
