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

	findings map[string]sighted[*finding] // by fingerprint
	holes    map[string]sighted[*hole]    // by id; each has one of those findings at least
	at       mark                         // the last run that was added
}

// A sighted is a finding or a hole that no run has settled since it was last seen.
type sighted[T any] struct {
	it          T
	First, Last mark
	rank        int // among the holes of the last run that had it
}

func (s standing) clone() standing {
	findings, holes := map[string]sighted[*finding]{}, map[string]sighted[*hole]{}
	maps.Copy(findings, s.findings)
	maps.Copy(holes, s.holes)
	s.findings, s.holes = findings, holes
	return s
}

// add takes the next run. One that comes too late to take its place changes nothing.
func (s *standing) add(r *run) {
	at, sum := r.mark(), r.Summary()
	if at.compare(s.at) < 0 {
		return
	}
	s.at, s.Lost = at, sum.Trimmed || s.Lost && !sum.whole
	if r.Closed {
		s.settle(sum)
	}
	for rank, h := range sum.holes {
		s.open(h, at, rank)
	}
	inUse := map[string]bool{}
	for _, f := range s.findings {
		inUse[f.it.Hole] = true
	}
	maps.DeleteFunc(s.holes, func(id string, _ sighted[*hole]) bool { return !inUse[id] })

	broke := slices.IndexFunc(sum.holes, func(h *hole) bool { return h.Open() && !h.Outage() && !h.carried })
	switch {
	case r.Verdict() == drill.VerdictHeld && s.OpenCount() == 0:
		s.Good, s.Regressed = at, mark{}
	case broke >= 0 && s.Regressed.RunID == "":
		known := func(h *hole) bool { return h.Open() && h.Baseline == drill.HoleKnown }
		s.Regressed = at.orEarlier(s.Good.RunID == "" && slices.ContainsFunc(sum.holes, known))
	}
}

// settle closes the findings that a run shows to be gone.
func (s *standing) settle(sum *summary) {
	again := map[string]bool{}
	for _, h := range sum.holes {
		for _, f := range h.findings {
			again[f.Fingerprint] = again[f.Fingerprint] || !h.carried
		}
	}
	maps.DeleteFunc(s.findings, func(fingerprint string, open sighted[*finding]) bool {
		f := open.it
		status, listed := sum.statuses[f.Scenario]
		switch {
		case again[fingerprint] || sum.Counts.Drills == 0:
			return false
		case f.Cause == drill.Unreachable: // that the gateway was down says nothing of a later run
			return len(sum.statuses) > 0
		case !listed:
			return sum.whole
		default: // a step has one finding: its latest
			return status == drill.Passed || sum.fixed[fingerprint] || sum.missed[[2]string{f.Scenario, f.Step}]
		}
	})
}

// open notes a hole and its findings, within the limit. One that is only carried over adds what is not known yet.
func (s *standing) open(h *hole, at mark, rank int) {
	if h.carried && h.Outage() {
		return
	}
	before, known := s.holes[h.ID]
	if !known && len(s.holes) >= maxFindings {
		s.Lost = true
		return
	}
	for i, f := range h.findings {
		earlier, open := s.findings[f.Fingerprint]
		if open && !h.carried || !open && (i == 0 || len(s.findings) < maxFindings) {
			first := cmp.Or(earlier.First, at.orEarlier(f.known))
			s.findings[f.Fingerprint] = sighted[*finding]{it: f, First: first, Last: at}
		}
	}
	if !known || !h.carried {
		first := cmp.Or(before.First, at.orEarlier(h.carried || h.Baseline == drill.HoleKnown))
		s.holes[h.ID] = sighted[*hole]{h, first, at, rank}
	}
}

// complete reports whether every open finding was kept.
func (s *standing) complete() bool {
	full := len(s.findings) >= maxFindings
	for _, h := range s.holes {
		unlisted := func(f *finding) bool { return s.findings[f.Fingerprint].it == nil }
		if h.it.count > len(h.it.findings) || full && slices.ContainsFunc(h.it.findings, unlisted) {
			return false
		}
	}
	return !s.Lost
}

// OpenCount counts the open holes that are not accepted.
func (s *standing) OpenCount() (n int) {
	for _, h := range s.holes {
		if h.it.Open() {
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
	holes, open := slices.Collect(maps.Values(s.holes)), map[*line]int{}
	for _, h := range holes {
		open[h.it.line]++
	}
	slices.SortFunc(holes, func(a, b sighted[*hole]) int { return cmp.Or(b.Last.compare(a.Last), a.rank-b.rank) })
	for i, h := range holes {
		l := openLine{h.it.Hole, h.First, h.Last, h.it.carried || h.Last.RunID != s.at.RunID}
		switch shared := h.it.line; {
		case shared == nil || open[shared] < shared.holes:
		case i > 0 && holes[i-1].it.line == shared:
			continue
		default:
			l.Summary = shared.summary
		}
		lines = append(lines, l)
	}
	return lines
}

func (s *standing) size() (n int) {
	for _, h := range s.holes {
		n += h.it.size() + 4*maxName // with its two marks
		for _, f := range h.it.findings {
			n += f.size() + 4*overhead
		}
	}
	return n
}
