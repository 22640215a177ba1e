package dashboard

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/internal/prose"
)

// Verdicts and statuses that only the dashboard has.
const (
	pending    drill.Verdict = "pending"      // started, and not closed
	noFindings drill.Verdict = "no_findings"  // the original Mockryx does not tell a pass from a skip
	waiting    drill.Verdict = "waiting"      // announced, and not started
	noAgent    drill.Verdict = "no_agent"     // the same, and no running agent would take it
	heldInPart drill.Verdict = "held_in_part" // only on pages: held, but not all was proven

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
	missed   map[stepName]bool   // the steps that got an answer, and have a finding
	fixed    map[string]bool     // by fingerprint, as its stored report says
	counts   counts
	size     int
}

type stepName struct{ drill, step string }

// counts are what a verdict of held does not show. Each is as announced, or as counted if that is more.
type counts struct {
	Skipped    int `json:"skipped_count"`     // drills
	NotOffered int `json:"not_offered_count"` // drills
	Accepted   int `json:"accepted_count"`    // findings
	LeftOut    int `json:"left_out_count"`    // parts of the gateway
}

// forgetDetail leaves a run with its verdict and counts alone.
func (r *run) forgetDetail() {
	r.statuses, r.found, r.missed, r.fixed = map[string]drill.Status{}, map[string]*finding{}, map[stepName]bool{}, map[string]bool{}
	r.size = runSize
}

// A finding is one sim_finding.
type finding struct {
	drill.FindingRef
	Detail    string          `json:"detail"`
	Expected  string          `json:"expected,omitempty"`
	Seen      string          `json:"seen,omitempty"`
	Accepted  *drill.Accepted `json:"accepted,omitempty"`
	known     bool            // the run's baseline had it too
	inherited bool            // the run did not find it, and carried it over
}

// Target names the part of its run's page to which a finding links.
func (f *finding) Target() string {
	if f.inherited {
		return f.Scenario
	}
	return "finding " + f.Fingerprint
}

// guardOff reports whether a cause is a skip that was not allowed. Only such a finding's detail names the guardrail.
func guardOff(c drill.Cause) bool { return c == drill.Vanished || c == drill.NotConfigured }

// Verdict is a gap if any finding counts, whatever the closing event says. An unknown one is inconclusive.
func (r *run) Verdict() drill.Verdict {
	switch {
	case !r.Closed:
		return cmp.Or(r.verdict, pending)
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

// Queued reports whether the run is a deploy that no agent has begun to drill.
func (r *run) Queued() bool { return !r.Closed && r.verdict != "" }

// Shown is the verdict as pages give it, where green means that every drill passed.
func (r *run) Shown() drill.Verdict {
	if r.Verdict() == drill.VerdictHeld && r.Unproven() != "" {
		return heldInPart
	}
	return r.Verdict()
}

// Unproven says what neither held nor counts against the run, or is empty.
func (r *run) Unproven() string {
	var parts []string
	if n := r.counts.Skipped; n > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s skipped", n, prose.Plural(max(n, r.Drills), "drill")))
	}
	if n := r.counts.Accepted; n > 0 {
		parts = append(parts, prose.Plural(n, "gap")+" accepted")
	}
	if n := r.counts.NotOffered; n > 0 {
		parts = append(parts, prose.Plural(n, "drill")+" not offered")
	}
	if r.counts.LeftOut > 0 {
		parts = append(parts, "some of the gateway left out")
	}
	return strings.Join(parts, ", ")
}

// count raises the announced counts to what the other events show.
func (r *run) count(announced counts) {
	var seen counts
	for _, status := range r.statuses {
		switch status {
		case drill.Skipped:
			seen.Skipped++
		case drill.NotOffered:
			seen.NotOffered++
		}
	}
	for _, f := range r.found {
		if f.Accepted != nil {
			seen.Accepted++
		}
	}
	r.counts = counts{max(seen.Skipped, announced.Skipped), max(seen.NotOffered, announced.NotOffered), max(seen.Accepted, announced.Accepted), announced.LeftOut}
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
	if len(r.found) < maxFindings {
		r.found[f.Fingerprint] = f
		r.size += f.size()
		if f.Cause != drill.Unreachable {
			r.missed[stepName{f.Scenario, f.Step}] = true
		}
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
	n := 5*overhead + len(f.Scenario) + len(f.Step) + len(f.Cause) + len(f.Fingerprint) + len(f.Detail) + len(f.Expected) + len(f.Seen)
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
	// OrEarlier is set on a first sighting if an earlier run had the finding too, and is no longer stored.
	OrEarlier bool `json:"or_earlier,omitempty"`
	serial    int
}

func (r *run) mark() mark {
	return mark{RunID: r.ID, Version: r.Trigger.Version, Time: r.Started, serial: r.serial}
}

func (m mark) Label() string { return cmp.Or(m.Version, m.Time.Format("Jan 2 15:04")) }

func (m mark) compare(other mark) int {
	return cmp.Or(m.Time.Compare(other.Time), cmp.Compare(m.serial, other.serial))
}

// settles reports whether r shows that an earlier run's finding no longer stands.
func (r *run) settles(f *finding) bool {
	status := r.status(f.Scenario)
	switch {
	case !r.Closed || status == drill.NotRun || r.found[f.Fingerprint] != nil:
		return false
	case status == drill.Passed || r.fixed[f.Fingerprint]:
		return true
	case r.Trimmed: // it may have been found, and not kept
		return false
	default:
		// That the gateway was down says nothing of a later run. And a step has one finding: its latest.
		return f.Cause == drill.Unreachable || r.missed[stepName{f.Scenario, f.Step}]
	}
}
