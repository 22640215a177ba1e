package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mockryx/drill"
)

const (
	defaultLimit = 50
	maxLimit     = 500
)

var cursorForm = regexp.MustCompile(`^(\d{20}-\d{20}-[0-9a-f]{16})?$`)

type runItem struct {
	RunID      string        `json:"run_id"`
	Verdict    drill.Verdict `json:"verdict"`
	Current    bool          `json:"current"`
	Trigger    drill.Trigger `json:"trigger"`
	Gateway    string        `json:"gateway"`
	Started    time.Time     `json:"started"`
	DurationMS float64       `json:"duration_ms"`
	Drills     int           `json:"drill_count"`
	Findings   int           `json:"finding_count"`
	Error      string        `json:"error,omitempty"`
	counts
}

type findingItem struct {
	finding
	Kind        string `json:"kind"`
	Service     string `json:"service,omitempty"`
	Environment string `json:"environment,omitempty"`
	Gateway     string `json:"gateway"`
	FirstSeen   mark   `json:"first_seen"`
	LastSeen    mark   `json:"last_seen"`
}

// An entry is an item with its place in the list. Paging by place, not by
// offset, neither repeats nor misses an item when new ones come in between.
type entry[Item any] struct {
	cursor string
	item   Item
}

type listing[Item any] struct {
	Items []Item `json:"items"`
	Total int    `json:"total"`
	Next  string `json:"next,omitempty"`
	// Complete is false if an event or the stored reports were unreadable, or an open finding or a service was not kept.
	Complete bool `json:"complete"`
}

func cursor(m mark, key string) string {
	return fmt.Sprintf("%020d-%020d-%s", m.Time.UnixNano(), m.serial, digest(key))
}

func (d *Dashboard) serveRuns(w http.ResponseWriter, r *http.Request) {
	send(w, list(d.state, r.URL.Query(), func(s *service) (entries []entry[runItem]) {
		for _, r := range s.Newest(maxRuns + 1) {
			entries = append(entries, entry[runItem]{cursor(r.mark(), ""), runItem{
				RunID: r.ID, Verdict: r.Verdict(), Current: r == s.Current(), Trigger: r.Trigger, Gateway: r.Gateway,
				Started: r.Started, DurationMS: r.Duration, Drills: r.Drills, Findings: r.findings, Error: r.Error, counts: r.counts,
			}})
		}
		return entries
	}))
}

func (d *Dashboard) serveFindings(w http.ResponseWriter, r *http.Request) {
	send(w, list(d.state, r.URL.Query(), func(s *service) (entries []entry[findingItem]) {
		t := s.Current().Trigger
		for _, f := range s.open {
			entries = append(entries, entry[findingItem]{cursor(f.First, f.Fingerprint), findingItem{
				*f.finding, t.Kind, t.Service, t.Environment, s.runs[len(s.runs)-1].Gateway, f.First, f.Last,
			}})
		}
		return entries
	}))
}

// list answers with one page of the services' entries, newest first.
func list[Item any](s *state, query url.Values, entriesOf func(*service) []entry[Item]) answer {
	limit, err := parseQuery(query)
	if err != nil {
		return failure(http.StatusBadRequest, err.Error())
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	// A script must not take an old or empty list for the truth.
	if s.lost != "" {
		return failure(http.StatusServiceUnavailable, "the bus cannot be read: "+s.lost)
	} else if !s.replayed {
		return failure(http.StatusServiceUnavailable, "the history is still being read")
	}
	var entries []entry[Item]
	result := listing[Item]{Items: []Item{}, Complete: s.history.Unreadable == 0 && s.history.DroppedServices == 0 && s.blind.Reports == ""}
	for _, service := range s.history.services {
		t := service.Current().Trigger
		if fits(query, "service", t.Service) && fits(query, "environment", t.Environment) {
			entries = append(entries, entriesOf(service)...)
			result.Complete = result.Complete && !service.Overflowed()
		}
	}
	result.Total = len(entries)
	if after := query.Get("after"); after != "" {
		entries = slices.DeleteFunc(entries, func(e entry[Item]) bool { return e.cursor >= after })
	}
	slices.SortFunc(entries, func(a, b entry[Item]) int { return strings.Compare(b.cursor, a.cursor) })
	if len(entries) > limit {
		entries, result.Next = entries[:limit], entries[limit-1].cursor
	}
	for _, e := range entries {
		result.Items = append(result.Items, e.item)
	}
	return jsonAnswer(http.StatusOK, result)
}

func fits(query url.Values, key, value string) bool {
	return !query.Has(key) || clipName(query.Get(key)) == value
}

func parseQuery(query url.Values) (limit int, err error) {
	for key := range query {
		if !slices.Contains([]string{"limit", "after", "service", "environment"}, key) {
			return 0, fmt.Errorf("unknown parameter %q; there are limit, after, service and environment", clipName(key))
		}
	}
	if !cursorForm.MatchString(query.Get("after")) {
		return 0, fmt.Errorf("after must be the %q of an earlier answer", "next")
	}
	if !query.Has("limit") {
		return defaultLimit, nil
	}
	limit, err = strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, fmt.Errorf("limit must be a number from 1 to %d", maxLimit)
	}
	return limit, nil
}
