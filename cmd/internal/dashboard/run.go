package dashboard

import (
	"cmp"
	"time"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

// Verdicts that only the dashboard has.
const (
	pending    drill.Verdict = "pending"     // started, and not closed
	noFindings drill.Verdict = "no_findings" // the original Mockryx does not tell a pass from a skip
	waiting    drill.Verdict = "waiting"     // announced, and not started
	noAgent    drill.Verdict = "no_agent"    // the same, and no running agent would take it
)

// A run is known by its events, until its stored report has been read. Its text is clipped and printable, except for ID.
type run struct {
	ID      string
	Trigger drill.Trigger
	Gateway string
	Started time.Time
	Closed  bool

	serial  int
	service *service
	queued  drill.Verdict     // waiting or noAgent, if it has not started
	events  *report.Collector // nil once the stored report has been read
	summary *summary          // nil while the events have not been summed up
}

// Summary sums up the events if they have changed.
func (r *run) Summary() *summary {
	if r.summary == nil {
		drills, leftOut, counts := r.events.Announced()
		r.summary = summarize(r.heard())
		r.summary.Counts.raise(drills, leftOut, counts)
		r.summary.Trimmed = r.summary.Trimmed || r.events.Trimmed
	}
	return r.summary
}

// heard returns the view of what the events tell, less what it would conclude from those that have not come.
func (r *run) heard() *view.Run {
	if r.events == nil {
		return &view.Run{Report: &drill.Report{}}
	}
	v := view.Of(r.events.Report())
	drills, _, counts := r.events.Announced()
	if !r.Closed || v.Verdict == "" || len(v.Results) == 0 && drills > 0 && len(v.Errors) == 0 {
		v.Sections = nil
	}
	if v.Verdict == drill.VerdictGap && len(v.Holes) == 0 {
		v.Sentence = prose.Plural(counts.Findings, "finding") + "."
	}
	return v
}

// Verdict is the same on every page, and in the API.
func (r *run) Verdict() drill.Verdict {
	if !r.Closed {
		return cmp.Or(r.queued, pending)
	}
	return cmp.Or(r.Summary().Verdict, noFindings)
}

// Label names the run among those of its service.
func (r *run) Label() string { return r.mark().Label() }

// Queued reports whether the run is a deploy that no agent has begun to drill.
func (r *run) Queued() bool { return r.queued != "" }

// name takes what names the run from a report of it, whole or not, which ended at that time.
func (r *run) name(from *drill.Report, ended time.Time) {
	r.Trigger, r.Gateway = clipTrigger(from.Trigger), clipName(from.Gateway)
	r.Started = ended.Add(-duration(from.DurationMS))
}

func duration(ms float64) time.Duration {
	const day = float64(24 * time.Hour)
	return time.Duration(min(max(0, ms*float64(time.Millisecond)), day))
}

func clipTrigger(t drill.Trigger) drill.Trigger {
	return drill.Trigger{
		Kind: clipName(cmp.Or(t.Kind, "run")), Service: clipName(t.Service), Namespace: clipName(t.Namespace),
		Environment: clipName(t.Environment), Version: clipName(t.Version), Source: clipName(t.Source), ID: clipName(t.ID),
	}
}

// size is that of the detail, which trim lets go.
func (r *run) size() (n int) {
	if r.events != nil {
		return 2 * r.events.Size // with its summary
	}
	return r.summary.Size
}

func (r *run) trim() {
	if r.events != nil {
		r.events.Trim()
		r.summary = nil
	} else {
		r.summary.Detail = Detail{}
	}
}

// A mark names a run and its place in time. It outlives the run, which the history may forget.
type mark struct {
	RunID   string    `json:"run_id"`
	Version string    `json:"version,omitempty"`
	Time    time.Time `json:"time"`
	// OrEarlier is set on a first sighting if an earlier run had it too, and is no longer stored.
	OrEarlier bool `json:"or_earlier,omitempty"`
	Serial    int  `json:"-"`
}

func (r *run) mark() mark {
	return mark{RunID: r.ID, Version: r.Trigger.Version, Time: r.Started, Serial: r.serial}
}

func (m mark) Label() string { return cmp.Or(m.Version, m.Time.Format("Jan 2 15:04")) }

func (m mark) orEarlier(known bool) mark {
	m.OrEarlier = known
	return m
}

func (m mark) compare(other mark) int {
	return cmp.Or(m.Time.Compare(other.Time), cmp.Compare(m.Serial, other.Serial))
}
