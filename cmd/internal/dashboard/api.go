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
	"mockryx/drill/scenario"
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
	Error      string        `json:"error,omitempty"`
	counts
}

type findingItem struct {
	finding
	origin
}

type holeItem struct {
	drill.Hole
	FindingCount int `json:"finding_count"`
	origin
}

// origin says whose a finding or a hole is, and since when.
type origin struct {
	Kind        string `json:"kind"`
	Service     string `json:"service,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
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

// cursor takes a key of 16 hex digits.
func cursor(m mark, key string) string {
	return fmt.Sprintf("%020d-%020d-%s", m.Time.UnixNano(), m.Serial, key)
}

func (s *service) origin(first, last mark) origin {
	r := s.runs[len(s.runs)-1]
	return origin{r.Trigger.Kind, r.Trigger.Service, r.Trigger.Namespace, r.Trigger.Environment, r.Gateway, first, last}
}

func (d *Dashboard) serveRuns(w http.ResponseWriter, r *http.Request) {
	send(w, list(d.state, r.URL.Query(), func(s *service) (entries []entry[runItem]) {
		for _, r := range s.Newest(maxRuns + 1) {
			sum := r.Summary()
			entries = append(entries, entry[runItem]{cursor(r.mark(), digest()), runItem{
				RunID: r.ID, Verdict: r.Verdict(), Current: r == s.Current(), Trigger: r.Trigger, Gateway: r.Gateway,
				Started: r.Started, DurationMS: sum.Duration, Error: sum.Error, counts: sum.Counts,
			}})
		}
		return entries
	}))
}

func (d *Dashboard) serveFindings(w http.ResponseWriter, r *http.Request) {
	send(w, list(d.state, r.URL.Query(), func(s *service) (entries []entry[findingItem]) {
		for fingerprint, f := range s.Standing().Findings {
			item := findingItem{*f.It, s.origin(f.First, f.Last)}
			entries = append(entries, entry[findingItem]{cursor(f.First, digest(fingerprint)), item})
		}
		return entries
	}))
}

func (d *Dashboard) serveHoles(w http.ResponseWriter, r *http.Request) {
	send(w, list(d.state, r.URL.Query(), func(s *service) (entries []entry[holeItem]) {
		for id, h := range s.Standing().Holes {
			item := holeItem{h.It.Hole, h.It.Count, s.origin(h.First, h.Last)}
			for _, f := range h.It.Kept {
				item.Findings = append(item.Findings, f.Fingerprint)
			}
			gravity := len(scenario.Severities) - item.Severity.Rank() // the gravest of a run's come first
			entries = append(entries, entry[holeItem]{cursor(h.First, fmt.Sprint(gravity, digest(id)[1:])), item})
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
	s.mu.Lock()
	defer s.mu.Unlock()
	// A script must not take an old or empty list for the truth.
	if s.lost != "" {
		return failure(http.StatusServiceUnavailable, "the bus cannot be read: "+s.lost)
	} else if !s.replayed {
		return failure(http.StatusServiceUnavailable, "the history is still being read")
	}
	var entries []entry[Item]
	result := listing[Item]{Items: []Item{}}
	result.Complete = s.history.Unreadable().Count == 0 && s.history.DroppedServices == 0 && s.readErrors.Reports == ""
	for _, service := range s.history.services {
		if service.chosenBy(query) {
			entries = append(entries, entriesOf(service)...)
			result.Complete = result.Complete && service.Standing().complete()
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
