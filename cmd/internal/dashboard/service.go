package dashboard

import (
	"cmp"
	"slices"

	"mockryx/drill"
)

// A service is a series of runs that can be compared: the deploys of one
// service to one environment, or the runs by hand against one gateway.
type service struct {
	ID, Name, Place string
	Deployed        bool

	runs []*run                  // oldest first
	next *queued                 // the latest deploy, until its run starts
	open map[string]*openFinding // by fingerprint

	lost      bool  // some open findings were not kept
	cutOutage *mark // the latest run whose findings of an unreachable gateway were not all kept
}

// An openFinding has been found, and no run has settled it since.
type openFinding struct {
	*finding
	First, Last mark
}

func serviceOf(r *run) *service {
	t := r.Trigger
	s := &service{Name: t.Service, Place: t.Environment, Deployed: t.Kind == "deploy", open: map[string]*openFinding{}}
	switch {
	case t.Kind == "prove":
		s.Name, s.Place = "mockryx prove", "mutation runs"
	case t.Service == "":
		s.Name, s.Place = cmp.Or(r.Gateway, "unnamed gateway"), "one-shot runs"
	}
	s.ID = digest(t.Kind, s.Name, s.Place)
	return s
}

// Current is the deploy that waits, or else the run that started last, whether or not it has closed.
func (s *service) Current() *run {
	if s.next != nil {
		return s.next.run
	}
	return s.runs[len(s.runs)-1]
}

// Newest returns the last n runs, from the current one back.
func (s *service) Newest(n int) []*run {
	runs := slices.Clone(s.runs)
	if s.next != nil {
		runs = append(runs, s.next.run)
	}
	slices.Reverse(runs)
	return runs[:min(len(runs), n)]
}

// Shown is the verdict on the card. A run that left out a drill with an open finding has not earned green.
func (s *service) Shown() drill.Verdict {
	verdict := s.Current().Shown()
	if verdict == drill.VerdictHeld && (len(s.open) > 0 || s.Overflowed()) {
		return heldInPart
	}
	return verdict
}

// Overflowed reports whether there are more open findings than were kept.
func (s *service) Overflowed() bool { return s.lost || s.cutOutage != nil }

// OpenCount counts the open findings that are not accepted.
func (s *service) OpenCount() (n int) {
	for _, f := range s.open {
		if f.Accepted == nil {
			n++
		}
	}
	return n
}

// AcceptedCount counts the others.
func (s *service) AcceptedCount() int { return len(s.open) - s.OpenCount() }

func (s *service) insert(r *run) {
	at, _ := slices.BinarySearchFunc(s.runs, r, func(a, b *run) int { return a.mark().compare(b.mark()) })
	r.service, s.runs = s, slices.Insert(s.runs, at, r)
}

// openFinding notes that r found f, unless a later run has already settled it.
func (s *service) openFinding(r *run, f *finding) {
	at := r.mark()
	if slices.ContainsFunc(s.runs, func(later *run) bool { return later.mark().compare(at) > 0 && later.settles(f) }) {
		return
	}
	first := at
	first.OrEarlier = f.known
	switch open := s.open[f.Fingerprint]; {
	case open == nil:
		s.keep(&openFinding{f, first, at})
	case at.compare(open.Last) > 0:
		open.finding, open.Last = f, at
	case at.compare(open.First) < 0:
		open.First = first
	}
}

// keep adds f within the limit. An outage can fail every step at once, so its findings give way to all others.
func (s *service) keep(f *openFinding) {
	s.open[f.Fingerprint] = f
	if len(s.open) <= maxFindings {
		return
	}
	dropped := f
	for _, other := range s.open {
		if dropped.Cause == drill.Unreachable {
			break
		}
		if other.Cause == drill.Unreachable {
			dropped = other
		}
	}
	delete(s.open, dropped.Fingerprint)
	last := dropped.Last
	if dropped.Cause != drill.Unreachable {
		s.lost = true
	} else if s.cutOutage == nil || s.cutOutage.compare(last) < 0 {
		s.cutOutage = &last
	}
}

// closeFindings closes what was found before r, and r settles. What has been found again since counts from then.
func (s *service) closeFindings(r *run) {
	at := r.mark()
	if s.cutOutage != nil && s.cutOutage.compare(at) < 0 && len(r.statuses) > 0 {
		s.cutOutage = nil
	}
	for key, f := range s.open {
		switch {
		case f.First.compare(at) >= 0 || !r.settles(f.finding):
		case f.Last.compare(at) < 0:
			delete(s.open, key)
		default:
			f.First = f.Last
			again := func(later *run) bool { return later.mark().compare(at) > 0 && later.found[key] != nil }
			if i := slices.IndexFunc(s.runs, again); i >= 0 {
				f.First = s.runs[i].mark()
			}
		}
	}
}

func (s *service) size() (n int) {
	for _, r := range s.runs {
		n += r.size
	}
	for _, f := range s.open {
		n += f.size() + 4*maxName // with its two marks
	}
	return n
}
