package dashboard

import (
	"cmp"
	"time"

	"mockryx/drill"
)

// Verdicts and statuses that only the dashboard has.
const (
	pending    drill.Verdict = "pending"     // started, and not closed
	noFindings drill.Verdict = "no_findings" // the original Mockryx does not tell a pass from a skip

	noFinding drill.Status = "no_finding" // the same, of one drill
	accepted  drill.Status = "accepted"   // it has only accepted findings
)

// A run is what the events have said about one run. Its text is clipped and printable, except for ID.
type run struct {
	ID       string
	Trigger  drill.Trigger
	Gateway  string
	Started  time.Time
	Closed   bool
	Duration float64 // in milliseconds
	Drills   int     // as announced
	Error    string
	Trimmed  bool // some drills or findings were not kept

	serial   int
	service  *service
	verdict  drill.Verdict
	findings int // as announced, or as counted if that is more
	statuses map[string]drill.Status
	found    map[string]*finding // by fingerprint
	size     int
}

// A finding is one sim_finding.
type finding struct {
	drill.FindingRef
	Detail   string          `json:"detail"`
	Expected string          `json:"expected,omitempty"`
	Seen     string          `json:"seen,omitempty"`
	Accepted *drill.Accepted `json:"accepted,omitempty"`
}

// Verdict is a gap if any finding counts, whatever the closing event says. An unknown one is inconclusive.
func (r *run) Verdict() drill.Verdict {
	switch {
	case !r.Closed:
		return pending
	case r.findings > 0:
		return drill.VerdictGap
	case r.verdict == "":
		return noFindings
	case r.verdict == drill.VerdictHeld, r.verdict == drill.VerdictGap, r.verdict == drill.VerdictSkipped:
		return r.verdict
	default:
		return drill.VerdictInconclusive
	}
}

// Label names the run among those of its service.
func (r *run) Label() string { return r.mark().Label() }

// Findings counts those that weigh on the verdict.
func (r *run) Findings() int { return r.findings }

// Skipped counts the drills that proved nothing, which a verdict of held does not show.
func (r *run) Skipped() (n int) {
	for _, status := range r.statuses {
		if status == drill.Skipped {
			n++
		}
	}
	return n
}

func (r *run) status(name string) drill.Status { return cmp.Or(r.statuses[name], drill.NotRun) }

func (r *run) setStatus(name string, status drill.Status) {
	if _, known := r.statuses[name]; !known {
		if len(r.statuses) >= maxDrills {
			r.Trimmed = true
			return
		}
		r.size += overhead + len(name)
	}
	r.statuses[name] = status
}

func (r *run) addFinding(f *finding) {
	if r.found[f.Fingerprint] != nil {
		return
	}
	if len(r.found) < maxFindings {
		r.found[f.Fingerprint] = f
		r.size += f.size()
	} else {
		r.Trimmed = true
	}
	if f.Accepted == nil {
		r.findings = max(r.findings, 1)
		r.setStatus(f.Scenario, drill.Failed)
	} else if r.status(f.Scenario) != drill.Failed {
		r.setStatus(f.Scenario, accepted)
	}
}

func (f *finding) compare(other *finding) int {
	return cmp.Or(cmp.Compare(f.Scenario, other.Scenario), cmp.Compare(f.Step, other.Step), cmp.Compare(f.Fingerprint, other.Fingerprint))
}

func (f *finding) size() int {
	n := 4*overhead + len(f.Scenario) + len(f.Step) + len(f.Cause) + len(f.Fingerprint) + len(f.Detail) + len(f.Expected) + len(f.Seen)
	if f.Accepted != nil {
		n += len(f.Accepted.Reason) + len(f.Accepted.Until)
	}
	return n
}

// A mark names a run and its place in time. It outlives the run, which the history may forget.
type mark struct {
	RunID   string    `json:"run_id"`
	Version string    `json:"version,omitempty"`
	Time    time.Time `json:"time"`
	serial  int
}

func (r *run) mark() mark { return mark{r.ID, r.Trigger.Version, r.Started, r.serial} }

func (m mark) Label() string { return cmp.Or(m.Version, m.Time.Format("Jan 2 15:04")) }

func (m mark) compare(other mark) int {
	return cmp.Or(m.Time.Compare(other.Time), cmp.Compare(m.serial, other.serial))
}

func (r *run) passed(name string) bool { return r.Closed && r.status(name) == drill.Passed }
