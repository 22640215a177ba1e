package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// limits bound the memory, in bytes.
type limits struct {
	total    int
	marker   int
	unmarked int
}

var defaultLimits = limits{total: 512 << 20, marker: 64 << 20, unmarked: 256 << 10}

// Bookkeeping costs, so that many tiny items are bounded too.
const (
	entryOverhead = 1024
	callOverhead  = 64
)

type call struct {
	Path    string `json:"path"`
	Model   string `json:"model"`
	Body    string `json:"body"`
	Headers string `json:"headers,omitempty"` // the values of the uncommon ones
}

type record struct {
	Calls    []call   `json:"calls"`
	Unmarked []string `json:"unmarked"`
}

// An entry is all that is known of one marker.
type entry struct {
	script script
	calls  []call
	size   int
	// since counts the stray calls that came before the script.
	since      int
	overflowed bool
}

// A memory forgets its oldest markers first, and says so when asked for one.
type memory struct {
	limits limits

	mu      sync.Mutex
	entries *simplelru.LRU[string, *entry]
	size    int

	// A stray call is one that was unmarked or unreadable.
	strays       int
	unmarked     []stray
	unmarkedSize int
	lastMissed   int // the number of the last unreadable call
	whyMissed    error
}

type stray struct {
	number int
	body   string
}

func newMemory(l limits) *memory {
	m := &memory{limits: l}
	// The bound is in bytes, not entries. Only a size below one is an error.
	m.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *entry) { m.size -= e.size })
	return m
}

// Record returns what arrived under a marker since it was scripted, as JSON:
//
//	{"calls": [{"path": "…", "model": "…", "body": "…"}], "unmarked": ["…"]}
//
// The calls are complete, or else it fails. Unmarked holds the most recent
// bodies that carried no marker, in case a gateway removed it.
func (p *Provider) Record(_ context.Context, marker string) ([]byte, error) {
	time.Sleep(p.pulse.beat())
	r, err := p.memory.recall(marker)
	if err != nil {
		return nil, fmt.Errorf("provider record of %s: %w", marker, err)
	}
	return encode(r), nil
}

func (m *memory) expect(marker string, s script, scriptSize int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, known := m.entries.Get(marker)
	if !known {
		e = &entry{since: m.strays}
		m.entries.Add(marker, e)
	}
	e.script = s
	m.grow(e, entryOverhead+scriptSize)
}

// receive records c and returns the script of the last marker that has one.
func (m *memory) receive(markers []string, c call) script {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(markers) == 0 && c.Body != "" {
		m.keepUnmarked(c.Body)
	}
	s := defaultScript
	size := callOverhead + len(c.Path) + len(c.Model) + len(c.Body) + len(c.Headers)
	for _, marker := range markers {
		e, known := m.entries.Get(marker)
		if !known {
			continue
		}
		s = e.script
		if e.overflowed = e.overflowed || e.size+size > m.limits.marker; !e.overflowed {
			e.calls = append(e.calls, c)
			m.grow(e, size)
		}
	}
	return s
}

// miss notes a call that could not be read. Any marker might have been in it.
func (m *memory) miss(why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.strays++
	m.lastMissed, m.whyMissed = m.strays, why
}

func (m *memory) grow(e *entry, size int) {
	e.size += size
	m.size += size
	for m.size > m.limits.total {
		m.entries.RemoveOldest()
	}
}

func (m *memory) keepUnmarked(body string) {
	if room := m.limits.unmarked - callOverhead; len(body) > room {
		body = strings.Clone(body[:room])
	}
	m.strays++
	m.unmarked = append(m.unmarked, stray{m.strays, body})
	m.unmarkedSize += callOverhead + len(body)
	for m.unmarkedSize > m.limits.unmarked {
		m.unmarkedSize -= callOverhead + len(m.unmarked[0].body)
		m.unmarked[0] = stray{}
		m.unmarked = m.unmarked[1:]
	}
}

func (m *memory) recall(marker string) (record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, known := m.entries.Peek(marker)
	switch {
	case !known:
		return record{}, errors.New("unknown marker: it was not scripted here, or the provider has restarted or run out of room since")
	case e.overflowed:
		return record{}, fmt.Errorf("incomplete: its calls came to more than %d KiB", m.limits.marker>>10)
	case m.lastMissed > e.since:
		return record{}, fmt.Errorf("may be incomplete: %w", m.whyMissed)
	}
	r := record{Calls: append([]call{}, e.calls...), Unmarked: []string{}}
	for _, s := range m.unmarked {
		if s.number > e.since {
			r.Unmarked = append(r.Unmarked, s.body)
		}
	}
	return r, nil
}
