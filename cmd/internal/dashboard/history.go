package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/envelope"
)

// What is kept in memory. Sizes are in bytes.
const (
	maxServices  = 500
	maxRuns      = 30   // of a service
	maxFindings  = 1000 // of a run, and open in a service
	maxForgotten = 20_000
	maxName      = 200
	maxText      = 1000
	maxSize      = 64 << 20

	overhead = 64 // about what an entry in a map costs
	runSize  = 8*maxName + maxText + 8*overhead

	// clockSkew is how far a publisher's clock may lag before its event is taken for an old one.
	clockSkew = 5 * time.Minute
)

// history holds the runs of every service, within bounds.
type history struct {
	DroppedServices int

	badEvents  failures // malformed, so reading them again would not help
	badReports failures // the next start may be able to read them

	services map[string]*service
	unplaced *service // the runs whose sim_run has not come
	runs     map[string]*run
	// forgotten keeps a repeat of an old run from passing for a new one.
	forgotten *lru.Cache[string, bool]
	expired   *lru.Cache[string, bool] // the runs whose stored report is gone
	watches   []agent.Watch
	progress  map[string]agent.Progress // by run
	heard     time.Time                 // when the bus stored the last event
	serial    int                       // of the newest run; it orders runs that started at the same time
	budget    int                       // in bytes
	unweighed int                       // bytes added since the size was last checked
}

// failures counts what could not be read, and describes the last.
type failures struct {
	Count int
	Last  string
	At    time.Time // when the bus stored it
}

// Unreadable adds up the events and the reports that could not be read.
func (h *history) Unreadable() failures {
	all := h.badEvents
	if all.Count == 0 || h.badReports.At.After(all.At) {
		all = h.badReports
	}
	all.Count = h.badEvents.Count + h.badReports.Count
	return all
}

func newHistory() *history {
	h := &history{services: map[string]*service{}, unplaced: &service{}, runs: map[string]*run{}, budget: maxSize}
	h.forgotten, _ = lru.New[string, bool](maxForgotten) // it refuses only a size below 1
	h.expired, _ = lru.New[string, bool](maxForgotten)
	return h
}

// addEvent takes an event that the bus stored at that time. Adding it again changes nothing.
func (h *history) addEvent(e envelope.Event, stored time.Time) error {
	h.heard = stored
	switch {
	case !report.Collects(e) || h.forgotten.Contains(e.RunID):
		return nil
	case e.RunID == "" || len(e.RunID) > maxName:
		return fmt.Errorf("%s: it needs a run id of 1 to %d bytes", e.Type, maxName)
	}
	r := h.run(e.RunID, stored)
	if r.events == nil {
		return nil // its report says all that an event could
	}
	if err := r.events.Add(e); err != nil {
		return fmt.Errorf("%s of run %s: %w", e.Type, e.RunID, err)
	}
	r.Closed, r.summary = r.events.Closed, nil
	if r.service == h.unplaced && r.events.Opened {
		r.name(r.events.Report(), happened(e.Time, stored))
		h.place(r)
	}
	r.service.now = nil
	h.grew(len(e.Data))
	return nil
}

// happened dates an event by when the bus stored it, so that a publisher's wrong clock cannot
// make an older run look current. Only an event that is plainly old keeps its own time.
func happened(claimed, stored time.Time) time.Time {
	if claimed.Unix() > 0 && stored.Sub(claimed) > clockSkew {
		return claimed.UTC()
	}
	return stored.UTC()
}

// addReport takes a report that the bus stored at that time, in place of its events.
func (h *history) addReport(stored *drill.Report, sum *summary, at time.Time) {
	if h.forgotten.Contains(stored.RunID) {
		return
	}
	r := h.run(stored.RunID, at)
	r.Closed, r.events, r.summary, sum.Whole = true, nil, sum, len(stored.Results) > 0
	if r.service == h.unplaced {
		r.name(stored, at.UTC())
		h.place(r)
	}
	r.service.now = nil
	h.grew(sum.Size)
}

// run returns the run with that id, which starts out unplaced.
func (h *history) run(id string, at time.Time) *run {
	r := h.runs[id]
	if r == nil {
		if len(h.unplaced.runs) >= maxRuns {
			h.forgetOldest(h.unplaced)
		}
		h.serial++
		r = &run{ID: id, Started: at, serial: h.serial, events: &report.Collector{}}
		h.runs[id] = r
		h.unplaced.insert(r)
	}
	return r
}

// place moves r to its service.
func (h *history) place(r *run) {
	h.unplaced.runs = slices.DeleteFunc(h.unplaced.runs, func(other *run) bool { return other == r })
	s := h.serviceFor(r)
	if s.next != nil && s.next.ID == r.ID {
		s.next = nil
	}
	s.insert(r)
	if len(s.runs) > maxRuns {
		h.forgetOldest(s)
	}
}

// serviceFor returns r's service, which is added if it is new.
func (h *history) serviceFor(r *run) *service {
	s := serviceOf(r)
	if known := h.services[s.ID]; known != nil {
		return known
	}
	if len(h.services) >= maxServices {
		h.dropService()
	}
	h.services[s.ID] = s
	return s
}

func (h *history) forgetOldest(s *service) {
	r := s.runs[0]
	if s != h.unplaced {
		s.before.add(r)
	}
	s.runs, s.now = slices.Delete(s.runs, 0, 1), nil
	delete(h.runs, r.ID)
	if r.Closed {
		h.forgotten.Add(r.ID, true)
	}
}

// dropService drops the one that has been quiet longest. One-shot runs go
// before any deploy, since each may come with a new address.
func (h *history) dropService() {
	s := slices.MinFunc(slices.Collect(maps.Values(h.services)), func(a, b *service) int {
		return cmp.Or(falseFirst(a.Deployed, b.Deployed), a.Current().mark().compare(b.Current().mark()))
	})
	for len(s.runs) > 0 {
		h.forgetOldest(s)
	}
	delete(h.services, s.ID)
	h.DroppedServices++
}

// grew adds up the history's size now and then, and shrinks the largest service until all fits.
// The loop ends, since the budget holds the bare verdicts of all services many times over.
func (h *history) grew(by int) {
	h.unweighed += by + runSize
	if h.unweighed < h.budget/64 {
		return
	}
	h.unweighed = 0
	all := append(slices.Collect(maps.Values(h.services)), h.unplaced)
	sizes, total := map[*service]int{}, 0
	for _, s := range all {
		sizes[s] = s.size()
		total += sizes[s]
	}
	for total > h.budget {
		s := slices.MaxFunc(all, func(a, b *service) int { return cmp.Compare(sizes[a], sizes[b]) })
		h.shed(s)
		now := s.size()
		total, sizes[s] = total-sizes[s]+now, now
	}
}

// shed gives up the least valuable part of s, and never its current verdict.
func (h *history) shed(s *service) {
	switch r := s.runs[0]; {
	case len(s.runs) > 1:
		h.forgetOldest(s)
	case r.size() > 0:
		if s != h.unplaced {
			s.before.add(r)
		}
		r.trim()
	default:
		s.before.Findings, s.before.Holes, s.before.Lost = nil, nil, true
		s.before = s.before.clone()
	}
	s.now = nil
}

// falseFirst compares two booleans for sorting.
func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
