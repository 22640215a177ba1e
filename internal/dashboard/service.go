package dashboard

import (
	"cmp"
	"maps"
	"slices"
)

// A service is a series of runs that can be compared: the deploys of one
// service to one environment, or the runs by hand against one gateway.
type service struct {
	ID, Name, Place string
	Deployed        bool
	Overflowed      bool // some open findings were not kept

	runs []*run                  // oldest first
	open map[string]*openFinding // by fingerprint
}

// An openFinding has been found, and its drill has not passed since.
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

// Current is the run that started last, whether or not it has closed.
func (s *service) Current() *run { return s.runs[len(s.runs)-1] }

// Newest returns the last n runs, newest first.
func (s *service) Newest(n int) []*run {
	runs := slices.Clone(s.runs[max(0, len(s.runs)-n):])
	slices.Reverse(runs)
	return runs
}

// OpenCount counts the open findings that are not accepted.
func (s *service) OpenCount() (n int) {
	for _, f := range s.open {
		if f.Accepted == nil {
			n++
		}
	}
	return n
}

func (s *service) insert(r *run) {
	at, _ := slices.BinarySearchFunc(s.runs, r, func(a, b *run) int { return a.mark().compare(b.mark()) })
	r.service, s.runs = s, slices.Insert(s.runs, at, r)
}

// openFinding notes that r found f, unless a later run has already passed the drill.
func (s *service) openFinding(r *run, f *finding) {
	at := r.mark()
	if slices.ContainsFunc(s.runs, func(later *run) bool { return later.passed(f.Scenario) && later.mark().compare(at) > 0 }) {
		return
	}
	switch open := s.open[f.Fingerprint]; {
	case open == nil && len(s.open) >= maxFindings:
		s.Overflowed = true
	case open == nil:
		s.open[f.Fingerprint] = &openFinding{f, at, at}
	case at.compare(open.Last) > 0:
		open.finding, open.Last = f, at
	case at.compare(open.First) < 0:
		open.First = at
	}
}

// closeFindings closes what was last found before r, in the drills that r passed.
func (s *service) closeFindings(r *run) {
	maps.DeleteFunc(s.open, func(_ string, f *openFinding) bool {
		return r.passed(f.Scenario) && f.Last.compare(r.mark()) < 0
	})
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
