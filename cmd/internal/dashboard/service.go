package dashboard

import (
	"cmp"
	"slices"
)

// A service is a series of runs that can be compared: the deploys of one
// service to one environment, or the runs by hand against one gateway.
type service struct {
	ID, Name, Place string
	Bare            string // Name, less any namespace
	Deployed        bool

	before standing  // after the runs that are forgotten
	runs   []*run    // oldest first
	now    *standing // after those too; nil if one has changed since
	next   *queued   // the latest deploy, until its run starts
}

func serviceOf(r *run) *service {
	t := r.Trigger
	s := &service{Name: t.FullName(), Bare: t.Service, Place: t.Environment, Deployed: t.Kind == "deploy"}
	s.before = standing{}.clone()
	switch {
	case t.Kind == "prove":
		s.Name, s.Place = "mockryx prove", "mutation runs"
	case t.Service == "":
		s.Name, s.Place = cmp.Or(r.Gateway, "unnamed gateway"), "one-shot runs"
	}
	s.ID = digest(t.Kind, s.Name, s.Place)
	return s
}

// Standing adds up the runs afresh after a change, so they may come in any order.
func (s *service) Standing() *standing {
	if s.now == nil {
		s.now = s.standingAfter(s.runs)
	}
	return s.now
}

func (s *service) standingAfter(runs []*run) *standing {
	sum := s.before.clone()
	for _, r := range runs {
		sum.add(r)
	}
	return &sum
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

func (s *service) insert(r *run) {
	at, _ := slices.BinarySearchFunc(s.runs, r, func(a, b *run) int { return a.mark().compare(b.mark()) })
	r.service, s.runs = s, slices.Insert(s.runs, at, r)
}

func (s *service) size() int {
	n := s.before.size()
	for _, r := range s.runs {
		n += runSize + r.size()
	}
	return n
}
