package dashboard

import (
	"cmp"
	"slices"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
)

// A summary is what the history keeps of a run's view. Its text is clipped and printable.
// Its fields are exported, like those of its parts and of a standing, because a checkpoint holds only those.
type summary struct {
	Sentence string
	Notes    []view.Fact // the first of each section that says why the run did not test or could not tell
	Error    string
	Counts   counts
	Duration float64 // in milliseconds
	Trimmed  bool    // some findings were not kept
	Verdict  drill.Verdict
	Detail
}

// Detail is the part of a summary that grows with its run.
type Detail struct {
	Holes    []*hole // in the report's order, and then those that it carries over
	Guards   map[string]string
	Statuses map[string]drill.Status
	Missed   map[[2]string]bool // the drills' steps that got an answer, and have a finding
	Fixed    map[string]bool    // by fingerprint
	// Whole is set if Statuses has every drill that the service still has, as in a stored report.
	Whole bool
	Size  int
}

type counts struct {
	Drills     int `json:"drill_count"`
	Findings   int `json:"finding_count"`
	Skipped    int `json:"skipped_count"`     // drills
	NotOffered int `json:"not_offered_count"` // drills
	Accepted   int `json:"accepted_count"`    // findings
	LeftOut    int `json:"left_out_count"`    // parts of the gateway
}

func (c *counts) raise(drills, leftOut int, to drill.Counts) {
	*c = counts{
		max(c.Drills, drills), max(c.Findings, to.Findings), max(c.Skipped, to.Skipped),
		max(c.NotOffered, to.NotOffered), max(c.Accepted, to.Accepted), max(0, leftOut),
	}
}

type hole struct {
	drill.Hole
	Count   int // of its findings
	Kept    []*finding
	Line    line // zero if it is carried
	Carried bool // the run did not find it, and knows it from its baseline
}

// A line is one of the view's, shared by its holes.
type line struct {
	Number  int // from 1
	Summary string
	Holes   int
}

type finding struct {
	drill.FindingRef
	Detail   string          `json:"detail"`
	Expected string          `json:"expected,omitempty"`
	Seen     string          `json:"seen,omitempty"`
	Accepted *drill.Accepted `json:"accepted,omitempty"`
	Hole     string          `json:"hole"`
	Known    bool            `json:"-"` // the run's baseline had it too
}

func summarize(v *view.Run) *summary {
	s := &summary{Sentence: v.Sentence, Duration: duration(v.DurationMS).Seconds() * 1000, Verdict: v.Verdict}
	s.Counts.raise(len(v.Results), len(v.LeftOut), v.Counts())
	if len(v.Errors) > 0 {
		s.Error = clip(v.Errors[0], maxText)
	}
	for _, title := range []string{view.Errors, view.Doubts, view.NotGuarded, view.NotTested} {
		if notes := v.Notes(title); len(notes) > 0 {
			s.Notes = append(s.Notes, view.Fact{Name: title, Value: clip(notes[0].Text, maxText)})
		}
	}
	s.Guards, s.Statuses = map[string]string{}, map[string]drill.Status{}
	s.Missed, s.Fixed = map[[2]string]bool{}, map[string]bool{}
	for _, g := range guardsOf(v) {
		s.Guards[s.keep(g.Name)] = guardMark(g)
	}
	for name := range v.Absent {
		s.Statuses[s.keep(name)] = drill.NotRun
	}
	for i := range v.Results {
		// A drill that is not offered and carries nothing over may have been retired.
		if result := &v.Results[i]; result.Status != drill.NotOffered || len(result.Standing.Open) > 0 {
			s.Statuses[s.keep(result.Scenario)] = result.Status
		}
	}
	for _, f := range v.Fixed {
		s.Fixed[s.keep(f.Fingerprint)] = true
	}
	s.addHoles(v)
	return s
}

// keep returns a name as the history has it, and counts its size.
func (s *summary) keep(name string) string {
	name = clipName(name)
	s.Size += overhead + len(name)
	return name
}

func (s *summary) addHoles(v *view.Run) {
	found, carried := findingsOf(v.Report)
	room := maxFindings
	add := func(h *drill.Hole, in line, from map[string]*drill.Finding) {
		kept := &hole{Hole: clipHole(*h), Line: in, Carried: in == line{}}
		for _, fingerprint := range h.Findings {
			f := from[fingerprint]
			if f == nil { // another hole has it
				continue
			}
			// A hole keeps its first finding, however many the wider ones have.
			if kept.Count++; room > 0 || kept.Kept == nil {
				kept.Kept, room = append(kept.Kept, s.addFinding(f, kept)), room-1
			}
			delete(from, fingerprint)
		}
		if kept.Kept == nil || len(s.Holes) >= maxFindings {
			s.Trimmed = s.Trimmed || !kept.Carried
			return
		}
		s.Holes, s.Size = append(s.Holes, kept), s.Size+kept.size()
	}
	for i, l := range v.Lines {
		shared := line{i + 1, clip(l.Summary, maxText), len(l.Holes)}
		for _, h := range l.Holes {
			if h.Baseline != drill.HoleFixed {
				add(h.Hole, shared, found)
			}
		}
	}
	for i := range v.UnseenHoles {
		add(&v.UnseenHoles[i], line{}, carried)
	}
	// Reports from before there were holes carry over only findings.
	for i := range v.Results {
		for _, ref := range v.Results[i].Standing.Open {
			add(&drill.Hole{
				ID: ref.Fingerprint, Guard: v.Results[i].GuardName(), When: map[string]string{"drill": ref.Scenario},
				Cause: ref.Cause, Severity: scenario.High, Findings: []string{ref.Fingerprint},
				Summary: "The drill " + ref.Scenario + " failed in a run whose report has expired",
			}, line{}, carried)
		}
	}
}

// findingsOf returns those that a run found and those that it carries over, by fingerprint.
func findingsOf(r *drill.Report) (found, carried map[string]*drill.Finding) {
	found, carried = map[string]*drill.Finding{}, map[string]*drill.Finding{}
	carry := func(standing drill.Standing) {
		const detail = "It was found by a run whose report has expired, and no later run could tell."
		for _, ref := range standing.Open {
			carried[ref.Fingerprint] = &drill.Finding{FindingRef: ref, Detail: detail, Baseline: drill.HoleKnown}
		}
	}
	for i := range r.Results {
		result := &r.Results[i]
		carry(result.Standing)
		for j := range result.Findings {
			found[result.Findings[j].Fingerprint] = &result.Findings[j]
		}
	}
	for _, standing := range r.Absent {
		carry(standing)
	}
	return found, carried
}

func (s *summary) addFinding(f *drill.Finding, in *hole) *finding {
	kept := &finding{
		FindingRef: drill.FindingRef{
			Scenario: clipName(f.Scenario), Step: clipName(f.Step),
			Cause: drill.Cause(clipName(string(f.Cause))), Fingerprint: clipName(f.Fingerprint),
		},
		Detail: clip(f.Detail, maxText), Expected: clip(f.Expected, maxText), Seen: clip(f.Seen, maxText),
		Accepted: clipAccepted(f.Accepted), Hole: in.ID, Known: f.Baseline == drill.HoleKnown,
	}
	if !in.Carried && f.Cause != drill.Unreachable {
		s.Missed[[2]string{kept.Scenario, kept.Step}] = true
	}
	s.Size += kept.size()
	return kept
}

func clipHole(h drill.Hole) drill.Hole {
	when := map[string]string{}
	for key, value := range h.When {
		when[clipName(key)] = clipName(value)
	}
	return drill.Hole{
		ID: clipName(h.ID), Guard: clipName(h.Guard), When: when, Cause: drill.Cause(clipName(string(h.Cause))),
		Severity: scenario.Severity(clipName(string(h.Severity))), Baseline: clipName(h.Baseline),
		Summary: clip(h.Summary, maxText), Fix: clip(h.Fix, maxText), Accepted: clipAccepted(h.Accepted),
	}
}

func clipAccepted(a *drill.Accepted) *drill.Accepted {
	if a == nil {
		return nil
	}
	return &drill.Accepted{Reason: clip(a.Reason, maxText), Until: clipName(a.Until)}
}

func (h *hole) size() int {
	return 8*overhead + 2*len(h.Summary) + len(h.Fix) + (1+len(h.When))*maxName
}

func (f *finding) size() int {
	return 5*overhead + len(f.Scenario) + len(f.Step) + len(f.Detail) + len(f.Expected) + len(f.Seen) +
		len(view.Acceptance(f.Accepted))
}

// guardMark is that of the worst drill, unless only an outage failed any: that says nothing of the guard.
func guardMark(g view.Family) string {
	mark := g.Mark()
	answered := func(f drill.Finding) bool { return f.Accepted == nil && f.Cause != drill.Unreachable }
	failed := func(r *drill.Result) bool { return slices.ContainsFunc(r.Findings, answered) }
	if mark == "FAIL" && !slices.ContainsFunc(g.Results, failed) {
		return "outage"
	}
	return mark
}

// guardsOf returns a run's drills by guard: first the guards with holes, in the order of those, and then by name.
func guardsOf(v *view.Run) (guards []view.Family) {
	position, rank := map[string]int{}, map[string]int{}
	for i, h := range slices.Backward(v.Holes) {
		rank[h.Guard] = i - len(v.Holes)
	}
	for i := range v.Results {
		name := v.Results[i].GuardName()
		if _, known := position[name]; !known {
			position[name], guards = len(guards), append(guards, view.Family{Name: name})
		}
		g := &guards[position[name]]
		g.Results = append(g.Results, &v.Results[i])
	}
	slices.SortFunc(guards, func(a, b view.Family) int {
		return cmp.Or(rank[a.Name]-rank[b.Name], cmp.Compare(a.Name, b.Name))
	})
	return guards
}
