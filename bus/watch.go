package bus

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/gowebpki/jcs"

	"mockryx/envelope"
)

type watch struct {
	query   envelope.Query
	heard   func(envelope.Event)
	blind   func(error)
	started time.Time

	mu     sync.Mutex
	ids    map[string]bool
	seen   map[sighting]bool
	copies map[content]*copies
}

type sighting struct {
	inlet *Inlet
	id    string
}

// content identifies an event by what it says, as its ids may differ between feeds.
type content [sha256.Size]byte

// copies counts the events that have the same content.
type copies struct {
	byInlet   map[*Inlet]int
	delivered int
}

// key is the id that the watch joins by.
func (w *watch) key() string { return cmp.Or(w.query.RunID, w.query.AgentID) }

// isNew reports whether e has yet to be counted. Events with the same content
// count as often as the one feed that has shown the most of them.
func (w *watch) isNew(from *Inlet, e envelope.Event) bool {
	said := contentOf(e)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids == nil {
		w.ids, w.seen, w.copies = map[string]bool{}, map[sighting]bool{}, map[content]*copies{}
	}
	if w.seen[sighting{from, e.ID}] {
		return false
	}
	w.seen[sighting{from, e.ID}] = true
	if w.copies[said] == nil {
		w.copies[said] = &copies{byInlet: map[*Inlet]int{}}
	}
	same := w.copies[said]
	same.byInlet[from]++
	if w.ids[e.ID] || same.byInlet[from] <= same.delivered {
		return false
	}
	w.ids[e.ID] = true
	same.delivered++
	return true
}

func contentOf(e envelope.Event) content {
	data, err := jcs.Transform(e.Data)
	if err != nil {
		data = e.Data
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %q %q %s", e.Time.UnixNano(), e.RunID, e.AgentID, data))
}
