package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"mockryx/drill"
)

// A standing is what a service's runs add up to, taken in order: what is open, and since when.
type standing struct {
	// Good is the last run that held and left no hole open. Regressed is the first after it to find a hole
	// that is not an outage. Either may be zero.
	Good, Regressed mark
	// Lost is set if there are more open holes than were kept.
	Lost bool

	Findings map[string]sighted[*finding] // by fingerprint
	Holes    map[string]sighted[*hole]    // by id; each has one of those findings at least
	At       mark                         // the last run that was added
}

// A sighted is a finding or a hole that no run has settled since it was last seen.
type sighted[T any] struct {
	It          T
	First, Last mark
	Rank        int // among the holes of the last run that had it
}

func (s standing) clone() standing {
	findings, holes := map[string]sighted[*finding]{}, map[string]sighted[*hole]{}
	maps.Copy(findings, s.Findings)
	maps.Copy(holes, s.Holes)
	s.Findings, s.Holes = findings, holes
	return s
}

// add takes the next run. One that comes too late to take its place changes nothing.
func (s *standing) add(r *run) {
	at, sum := r.mark(), r.Summary()
	if at.compare(s.At) < 0 {
		return
	}
	s.At, s.Lost = at, sum.Trimmed || s.Lost && !sum.Whole
	if r.Closed {
		s.settle(sum)
	}
	for rank, h := range sum.Holes {
		s.open(h, at, rank)
	}
	inUse := map[string]bool{}
	for _, f := range s.Findings {
		inUse[f.It.Hole] = true
	}
	maps.DeleteFunc(s.Holes, func(id string, _ sighted[*hole]) bool { return !inUse[id] })

	broke := slices.IndexFunc(sum.Holes, func(h *hole) bool { return h.Open() && !h.Outage() && !h.Carried })
	switch {
	case r.Verdict() == drill.VerdictHeld && s.OpenCount() == 0:
		s.Good, s.Regressed = at, mark{}
	case broke >= 0 && s.Regressed.RunID == "":
		known := func(h *hole) bool { return h.Open() && h.Baseline == drill.HoleKnown }
		s.Regressed = at.orEarlier(s.Good.RunID == "" && slices.ContainsFunc(sum.Holes, known))
	}
}

// settle closes the findings that a run shows to be gone.
func (s *standing) settle(sum *summary) {
	again := map[string]bool{}
	for _, h := range sum.Holes {
		for _, f := range h.Kept {
			again[f.Fingerprint] = again[f.Fingerprint] || !h.Carried
		}
	}
	maps.DeleteFunc(s.Findings, func(fingerprint string, open sighted[*finding]) bool {
		f := open.It
		status, listed := sum.Statuses[f.Scenario]
		switch {
		case again[fingerprint] || sum.Counts.Drills == 0:
			return false
		case f.Cause == drill.Unreachable: // that the gateway was down says nothing of a later run
			return len(sum.Statuses) > 0
		case !listed:
			return sum.Whole
		default: // a step has one finding: its latest
			return status == drill.Passed || sum.Fixed[fingerprint] || sum.Missed[[2]string{f.Scenario, f.Step}]
		}
	})
}

// open notes a hole and its findings, within the limit. One that is only carried over adds what is not known yet.
func (s *standing) open(h *hole, at mark, rank int) {
	if h.Carried && h.Outage() {
		return
	}
	before, known := s.Holes[h.ID]
	if !known && len(s.Holes) >= maxFindings {
		s.Lost = true
		return
	}
	for i, f := range h.Kept {
		earlier, open := s.Findings[f.Fingerprint]
		if open && !h.Carried || !open && (i == 0 || len(s.Findings) < maxFindings) {
			first := cmp.Or(earlier.First, at.orEarlier(f.Known))
			s.Findings[f.Fingerprint] = sighted[*finding]{It: f, First: first, Last: at}
		}
	}
	if !known || !h.Carried {
		first := cmp.Or(before.First, at.orEarlier(h.Carried || h.Baseline == drill.HoleKnown))
		s.Holes[h.ID] = sighted[*hole]{h, first, at, rank}
	}
}

// complete reports whether every open finding was kept.
func (s *standing) complete() bool {
	full := len(s.Findings) >= maxFindings
	for _, h := range s.Holes {
		unlisted := func(f *finding) bool { return s.Findings[f.Fingerprint].It == nil }
		if h.It.Count > len(h.It.Kept) || full && slices.ContainsFunc(h.It.Kept, unlisted) {
			return false
		}
	}
	return !s.Lost
}

// OpenCount counts the open holes that are not accepted.
func (s *standing) OpenCount() (n int) {
	for _, h := range s.Holes {
		if h.It.Open() {
			n++
		}
	}
	return n
}

// An openLine is one of the view's lines, or one of its holes if only some of them are still open.
type openLine struct {
	drill.Hole  // the first
	First, Last mark
	Stale       bool // a later run did not test it
}

// Lines returns what is open: the holes of the latest run as its report has them, and then the older ones.
func (s *standing) Lines() (lines []openLine) {
	type runLine struct {
		runID string
		line
	}
	lineOf := func(h sighted[*hole]) runLine { return runLine{h.Last.RunID, h.It.Line} }
	holes, open := slices.Collect(maps.Values(s.Holes)), map[runLine]int{}
	for _, h := range holes {
		open[lineOf(h)]++
	}
	slices.SortFunc(holes, func(a, b sighted[*hole]) int { return cmp.Or(b.Last.compare(a.Last), a.Rank-b.Rank) })
	for i, h := range holes {
		l := openLine{h.It.Hole, h.First, h.Last, h.It.Carried || h.Last.RunID != s.At.RunID}
		switch shared := lineOf(h); {
		case h.It.Carried || open[shared] < shared.Holes:
		case i > 0 && lineOf(holes[i-1]) == shared:
			continue
		default:
			l.Summary = shared.Summary
		}
		lines = append(lines, l)
	}
	return lines
}

func (s *standing) size() (n int) {
	for _, h := range s.Holes {
		n += h.It.size() + 4*maxName // with its two marks
		for _, f := range h.It.Kept {
			n += f.size() + 4*overhead
		}
	}
	return n
}
