package provider

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

// limits bound the memory, in bytes.
type limits struct{ total, marker int }

var defaultLimits = limits{total: 512 << 20, marker: 64 << 20}

// Bookkeeping costs, so that many tiny items are bounded too.
const (
	entryOverhead  = 1024
	soughtOverhead = 1024
	callOverhead   = 64
)

// An entry is all that is known of one marker.
type entry struct {
	script     protocol.Script
	calls      []protocol.Call
	found      map[protocol.Sought]protocol.Sighting // where each was first seen
	size       int
	since      moment
	overflowed bool
	played     int    // how many calls have taken a turn
	prompt     string // kept only for a script that echoes
	unechoed   bool   // an answer lacked the prompt that it was to echo
	scans      int
	runs       []protocol.ToolRun // at the MCP server
	listed     bool               // the tools of its agent step have been asked for
	unmarked   []string           // the tools of the model calls that came during its agent step, and bore no marker
	openUntil  time.Time          // while its agent step is in progress
}

// A moment orders the scripts, the calls and what was missed.
type moment int

// A textSearch is shared by the entries that seek one text.
type textSearch struct {
	entries int
	// The text was last seen there and then in a call of none of them.
	stray   protocol.Sighting
	strayAt moment
}

// A memory keeps what was found in calls, and not the calls, so other people's traffic costs it nothing.
// It forgets its oldest markers first, and says so when asked for one.
type memory struct {
	limits limits

	mu       sync.RWMutex
	now      moment
	entries  *simplelru.LRU[string, *entry]
	size     int
	index    search.Index[protocol.Sought]
	searches map[protocol.Sought]*textSearch
	arriving map[moment]bool // the calls that are still being read or searched

	offer offer

	missedAt, pausedAt moment
	whyMissed          error

	exportedAt      map[string]moment // by signal
	exportMissedAt  moment
	whyExportMissed error
	traces          *traceTable
	agentSteps      []string // their markers, the newest last
}

func newMemory(l limits) *memory {
	m := &memory{limits: l, searches: map[protocol.Sought]*textSearch{}, arriving: map[moment]bool{}, exportedAt: map[string]moment{}, traces: newTraceTable()}
	// The bound is in bytes, not entries. Only a size below one is an error.
	m.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *entry) {
		m.size -= e.size
		m.unseek(e.script.Seek)
	})
	return m
}

func (m *memory) tick() moment {
	m.now++
	return m.now
}

func (m *memory) expect(marker string, s protocol.Script, scriptSize int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, known := m.entries.Get(marker)
	if !known {
		e = &entry{since: m.tick(), found: map[protocol.Sought]protocol.Sighting{}}
		m.entries.Add(marker, e)
	}
	for _, text := range s.Seek {
		if m.searches[text] == nil {
			m.searches[text] = new(textSearch)
			m.index.Add(text, text.Needle())
		}
		m.searches[text].entries++
	}
	m.unseek(e.script.Seek)
	e.script = s
	m.offer.update(marker, s.Tools)
	m.noteAgentStep(marker, e)
	m.grow(e, entryOverhead+scriptSize+len(s.Seek)*soughtOverhead)
}

func (m *memory) unseek(texts []protocol.Sought) {
	for _, text := range texts {
		m.searches[text].entries--
		if m.searches[text].entries == 0 {
			delete(m.searches, text)
			m.index.Remove(text)
		}
	}
}

// begin notes that a call has started to arrive. No record is complete until done is called.
func (m *memory) begin() (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	began := m.tick()
	m.arriving[began] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.arriving, began)
	}
}

// find returns the sought texts that a call holds, and where.
func (m *memory) find(r request) map[protocol.Sought]protocol.Sighting {
	haystack := r.haystack()
	m.mu.RLock()
	texts := m.index.Find(haystack)
	m.mu.RUnlock()
	found := map[protocol.Sought]protocol.Sighting{}
	for _, text := range texts {
		if text.Signal == "" {
			found[text] = r.locate(text.Needle())
		}
	}
	return found
}

// attribute credits a text to the markers of its call that seek it. Failing
// that it is a stray, unless it is one that another marker's step may well have sent too.
func (m *memory) attribute(text protocol.Sought, seen protocol.Sighting, owners []*entry, marked bool) {
	stray := text.Fresh || !marked
	for _, e := range owners {
		if slices.Contains(e.script.Seek, text) {
			stray = false
			if e.found[text].Place == "" {
				e.found[text] = seen
			}
		}
	}
	if s := m.searches[text]; stray && s != nil {
		s.stray, s.strayAt = seen, m.tick()
	}
}

func (m *memory) keep(e *entry, c protocol.Call, r request) {
	if e.script.ForAgent && !c.Side {
		c.Tools = offeredTools(r.body)
	}
	if m.makeRoom(e, callOverhead*(1+len(c.Tools))+len(c.Path)+len(c.Model)) {
		e.calls = append(e.calls, c)
	}
}

// makeRoom reports whether an entry may take so many more bytes. One that has overflowed takes no more.
func (m *memory) makeRoom(e *entry, size int) bool {
	if e.overflowed = e.overflowed || e.size+size > m.limits.marker; !e.overflowed {
		m.grow(e, size)
	}
	return !e.overflowed
}

// miss notes a call that could not be read. Any marker might have been in it.
func (m *memory) miss(why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.missedAt, m.whyMissed = m.tick(), why
}

// notePause is kept apart from miss: a call that is too large may cause a pause, and is the better reason.
func (m *memory) notePause() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pausedAt = m.tick()
}

func (m *memory) grow(e *entry, size int) {
	e.size += size
	m.size += size
	for m.size > m.limits.total {
		m.entries.RemoveOldest()
	}
}

// pending returns a test of whether a call that has begun by now is still arriving.
func (m *memory) pending() func() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	asked := m.now
	return func() bool {
		m.mu.RLock()
		defer m.mu.RUnlock()
		for began := range m.arriving {
			if began <= asked {
				return true
			}
		}
		return false
	}
}
