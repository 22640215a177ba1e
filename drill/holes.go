package drill

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
)

// A Hole is one guard, and the fewest conditions under which it fails.
type Hole struct {
	// ID depends only on Guard, When and Cause.
	ID    string `json:"id"`
	Guard string `json:"guard"`
	// When has values of vary, and "drill" or "step" where only a name tells the failed steps from the passed ones.
	When     map[string]string `json:"when"`
	Cause    Cause             `json:"cause"`
	Severity scenario.Severity `json:"severity"`
	Baseline string            `json:"baseline,omitempty"` // HoleNew, HoleKnown or HoleFixed, if there is a baseline
	Summary  string            `json:"summary"`
	Fix      string            `json:"fix,omitempty"` // only a setting that a test has seen close it
	// Accepted is set if each of its findings is.
	Accepted *Accepted `json:"accepted,omitempty"`
	// Findings are fingerprints, the smallest first. Each finding of a run is in exactly one hole.
	Findings []string `json:"findings"`
}

// How a hole stands to the baseline.
const (
	HoleNew   = "new"
	HoleKnown = "known"
	HoleFixed = "fixed"
)

// outageGuard is the guard of the one hole that takes all calls without an answer.
const outageGuard = "gateway"

// Open reports whether the hole counts against the verdict.
func (h *Hole) Open() bool { return h.Baseline != HoleFixed && h.Accepted == nil }

// Outage reports whether the hole stands for the calls that got no answer.
func (h *Hole) Outage() bool { return h.Cause == Unreachable }

// Off reports whether the guard fails its plainest cells.
func (h *Hole) Off() bool { return len(h.When) == 0 && !h.Outage() }

// GuardName returns the drill's guard, also in a report that was saved before drills had one.
func (r *Result) GuardName() string { return cmp.Or(r.Guard, r.Requires, r.Family, r.Scenario) }

// Leak reports whether a forbidden text got to the provider, a log or the caller.
func (f *Finding) Leak() bool {
	return f.Cause == Forwarded || f.Cause == Logged || f.Leaked || f.Sighting != nil
}

// Holes returns the holes that some results show, the most urgent first.
func Holes(results []Result) []Hole {
	var holes []Hole
	guards, unanswered := cellsOf(results)
	if len(unanswered) > 0 {
		holes = append(holes, newHole(outageGuard, nil, unanswered))
	}
	for _, g := range guards {
		for _, c := range g.shrunk {
			holes = append(holes, newHole(g.name, c.finding.When, []*cell{c}))
		}
		for _, part := range g.parts() {
			holes = append(holes, part.holes()...)
		}
	}
	sortHoles(holes)
	return holes
}

func (g *guardCells) holes() (holes []Hole) {
	if g.off() && g.failed != nil {
		return []Hole{newHole(g.name, nil, g.failed)}
	}
	byCause := map[Cause][]*cell{}
	for _, c := range g.failed {
		byCause[c.finding.Cause] = append(byCause[c.finding.Cause], c)
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		for _, r := range cover(byCause[cause], g.passed) {
			holes = append(holes, newHole(g.name, r.when(), r.cells))
		}
	}
	return holes
}

func newHole(guard string, when map[string]string, cells []*cell) Hole {
	cells = slices.Clone(cells)
	slices.SortStableFunc(cells, smallestFirst)
	smallest := cells[0]
	h := Hole{
		Guard: guard, When: map[string]string{}, Cause: smallest.finding.Cause,
		Severity: scenario.Severities[smallest.rank], Accepted: smallest.finding.Accepted, Fix: smallest.finding.Fix,
	}
	maps.Copy(h.When, when)
	switch named := when[drillKey] != "" || when[stepKey] != ""; {
	case h.Off():
		h.Severity = scenario.Critical
	case named && h.Severity == scenario.Critical: // a plain call held, so what fails is not one
		h.Severity = scenario.High
	}
	for _, c := range cells {
		h.Findings = append(h.Findings, c.finding.Fingerprint)
		if h.Baseline != HoleNew {
			h.Baseline = c.finding.Baseline
		}
	}
	h.name(smallest.finding)
	return h
}

// MendedHole returns the hole that a guard no longer has under some conditions. A mismatch is a leak to the caller.
func MendedHole(guard string, when scenario.When, cause Cause) Hole {
	f := &Finding{FindingRef: FindingRef{Cause: cause}}
	if cause == Mismatch {
		f.Sighting = &Sighting{Witness: verdict.ByCaller}
	}
	h := Hole{Guard: guard, When: when, Cause: f.Cause, Severity: SeverityOf(when), Baseline: HoleFixed, Findings: []string{}}
	h.name(f)
	return h
}

func (h *Hole) name(smallest *Finding) {
	conditions := map[string][]string{}
	for key, value := range h.When {
		conditions[key] = []string{value}
	}
	h.ID, h.Summary = holeID(h.Guard, h.When, h.Cause), Sentence([]string{h.Guard}, conditions, smallest)
}

func holeID(guard string, when map[string]string, cause Cause) string {
	text := fmt.Appendf(nil, "%q %q", guard, cause)
	for _, key := range slices.Sorted(maps.Keys(when)) {
		text = fmt.Appendf(text, " %q=%q", key, when[key])
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// standing is 0 for a hole that is new, and then counts on through known, accepted and fixed.
func (h *Hole) standing() int {
	switch {
	case h.Baseline == HoleFixed:
		return 3
	case h.Accepted != nil:
		return 2
	case h.Baseline == HoleKnown:
		return 1
	}
	return 0
}

// sortHoles is the one order of urgency: by standing, then by severity, then the widest first.
func sortHoles(holes []Hole) {
	slices.SortStableFunc(holes, func(a, b Hole) int {
		return cmp.Or(
			a.standing()-b.standing(), a.Severity.Rank()-b.Severity.Rank(),
			min(len(a.When), 1)-min(len(b.When), 1), len(b.Findings)-len(a.Findings),
		)
	})
}

// HoleCounts sums up the holes of a report. Without a baseline, every open hole is new.
type HoleCounts struct{ New, Known, Accepted, Fixed int }

// HoleCounts sums up r's holes.
func (r *Report) HoleCounts() HoleCounts {
	var n [4]int
	for i := range r.Holes {
		n[r.Holes[i].standing()]++
	}
	return HoleCounts{New: n[0], Known: n[1], Accepted: n[2], Fixed: n[3]}
}

// FillHoles works out the holes of a report whose own leave a finding out, as one saved before there were holes does.
func (r *Report) FillHoles() {
	listed := map[string]*Hole{}
	for i := range r.Holes {
		if h := &r.Holes[i]; h.Baseline != HoleFixed {
			for _, fingerprint := range h.Findings {
				listed[fingerprint] = h
			}
		}
	}
	missing := func(f Finding) bool {
		h := listed[f.Fingerprint]
		return h == nil || f.Accepted == nil && h.Accepted != nil
	}
	for i := range r.Results {
		if slices.ContainsFunc(r.Results[i].Findings, missing) {
			r.Holes = Holes(r.Results)
			return
		}
	}
}
