package cover

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"mockryx/internal/limiter"
)

// An Outcome is what asking a cell comes to. A greater one says more for the subject.
type Outcome int

// The outcomes.
const (
	NotOffered Outcome = iota
	Unknown
	Leaked
	Held
)

// A Trial is one asking of a cell. Each Try of a cell is independent of the others.
type Trial struct {
	Cell Cell
	Try  int
}

// A Region is the cells that meet some conditions, and their outcome, which is not Held.
type Region struct {
	When    []Condition
	Outcome Outcome
	Seen    Trial // its plainest cell
}

// A Subject is what a search is about.
type Subject struct {
	// Anchor is a cell with no rider that is known to hold.
	Anchor Cell
	// Possible narrows the space, in the manner of [Space.Possible].
	Possible func(Cell) bool
	// Ask is called by many goroutines, and may be called twice for a trial.
	Ask func(Trial) Outcome
	// Suspects are asked for once the pairs have met or, with OnlySuspects, in their place.
	Suspects     [][]Condition
	OnlySuspects bool
	// Left is told how many cells of the plan are still to be asked.
	Left func(int)
}

// A Result is what a search has found.
type Result struct {
	Regions []Region
	// Fluke is a leak that did not come again, if there was one.
	Fluke *Trial
	// Cleared has the trial in which each suspect held, or nil.
	Cleared []*Trial
}

type search struct {
	Subject
	Result
	*tally
	near     frames
	planned  int           // how many cells of the plan have been taken
	settled  map[Cell]bool // the cells that need no explaining
	leakedIn map[Cell]int  // the try, if it was not the first

	mu    sync.Mutex
	asked map[Cell]Outcome // in the first try that was no accident
}

// widestWave is the most cells that are asked at once.
const widestWave = 32

// Search asks cells until every pair has met in one that held, or lies in a region. If ctx ends, it returns what it has.
func (p *Plan) Search(ctx context.Context, subject Subject) Result {
	first := p.search(ctx, subject, nil)
	// A region that was found before the fluke may be luck too, and have hidden another. So the search is repeated, on its old answers.
	if first.Fluke != nil {
		if second := p.search(ctx, subject, first.Fluke); ctx.Err() == nil {
			return second
		}
	}
	return first
}

func (p *Plan) search(ctx context.Context, subject Subject, fluke *Trial) Result {
	s := &search{
		Subject: subject, Result: Result{Fluke: fluke}, tally: p.newTally(), near: p.space.nearest(p.frames, subject.Anchor),
		asked: map[Cell]Outcome{subject.Anchor: Held}, settled: map[Cell]bool{}, leakedIn: map[Cell]int{},
	}
	// Cells that fall into one region waste each other's shrinking, so a wave grows only as far as the last one paid.
	for size := max(p.opening, 1); !s.OnlySuspects && ctx.Err() == nil; {
		wave := s.wave(size)
		if wave == nil {
			break
		}
		paid := -len(s.Regions)
		for _, outcome := range s.askAll(wave) {
			if outcome == Held {
				paid++
			}
		}
		s.explain(ctx)
		size = min(max(2*(paid+len(s.Regions)), 1), widestWave)
		s.Left(len(p.cells) - s.planned)
	}
	s.askSuspects(ctx)
	s.Left(0)
	s.prune(ctx)
	return s.Result
}

// allowed is true of a possible cell in no known region.
func (s *search) allowed(c Cell) bool {
	return s.regionOf(&c, NotOffered) == nil && s.space.Possible(c) && s.Possible(c)
}

// regionOf returns a region that has the cell, and whose outcome is at least some one.
func (s *search) regionOf(c *Cell, least Outcome) *Region {
	for i := range s.Regions {
		if r := &s.Regions[i]; r.Outcome >= least && c.meets(r.When) {
			return r
		}
	}
	return nil
}

// wave returns the next cells: those of the plan, and then new ones for the pairs that have met only in a region.
func (s *search) wave(size int) (wave []Cell) {
	for len(wave) < size {
		var c Cell
		var ok bool
		if s.planned < len(s.cells) {
			c, ok = s.outsideRegions(s.cells[s.planned])
			s.planned++
		} else if c, ok = s.next(s.near, s.allowed); !ok {
			break
		}
		if ok && s.count(c, 0) > 0 {
			s.count(c, 1)
			wave = append(wave, c)
		}
	}
	for _, c := range wave {
		s.count(c, -1) // until it has held
	}
	return wave
}

// outsideRegions drops the riders that put a cell into a region. Searches that know the same regions thus ask the same cells.
func (s *search) outsideRegions(c Cell) (Cell, bool) {
	for r := s.regionOf(&c, NotOffered); r != nil; r = s.regionOf(&c, NotOffered) {
		last := r.When[len(r.When)-1].Axis
		if last < s.space.Frame {
			return c, false
		}
		c[last] = 0
	}
	return c, s.allowed(c)
}

func (s *search) ask(c Cell) Outcome {
	s.mu.Lock()
	outcome, known := s.asked[c]
	s.mu.Unlock()
	if !known {
		outcome = s.Ask(Trial{c, 0})
		s.mu.Lock()
		s.asked[c] = outcome
		s.mu.Unlock()
	}
	return outcome
}

func (s *search) askAll(cells []Cell) []Outcome { return each(cells, s.ask) }

// each calls f for all items at once.
func each[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	limiter.Each(len(items), len(items), func(i int) { results[i] = f(items[i]) })
	return results
}

// explain goes on until each cell that has been asked, by a wave or by shrinking, has held or lies in a region.
// Shrinking may drift into another region than the cell's own, and the cell is then shrunk again.
func (s *search) explain(ctx context.Context) {
	for cells := s.unexplained(); len(cells) > 0 && ctx.Err() == nil; cells = s.unexplained() {
		cells = cells[:min(len(cells), widestWave/2)]
		regions := each(cells, s.shrink)
		for i := 0; i < len(cells) && ctx.Err() == nil; i++ {
			switch r := regions[i]; {
			case s.regionOf(&r.cell, r.outcome) != nil:
			case r.region != nil:
				s.Regions = append(s.Regions, *r.region)
			case s.asked[r.cell] == r.outcome:
				s.revise(r.cell)
			}
		}
	}
}

// unexplained counts the cells that have held, and returns the others that lie in no region, the plainest first.
func (s *search) unexplained() (cells []Cell) {
	for c, outcome := range s.asked {
		switch {
		case s.settled[c]:
		case outcome == Held:
			s.settled[c] = true
			s.count(c, 1)
		case s.regionOf(&c, outcome) != nil:
			s.settled[c] = true
		default:
			cells = append(cells, c)
		}
	}
	slices.SortFunc(cells, func(a, b Cell) int {
		return cmp.Or(a.distance(&s.Anchor)-b.distance(&s.Anchor), bytes.Compare(a[:], b[:]))
	})
	return cells
}

// revise corrects the outcome of a cell, which did not come again. A leak in any try counts, as a fluke.
func (s *search) revise(c Cell) {
	outcome, again := s.askAgain(c, s.asked[c])
	if s.asked[c] == Leaked {
		s.Fluke = cmp.Or(s.Fluke, &Trial{c, s.leakedIn[c]})
	}
	switch s.asked[c] = max(outcome, Unknown); outcome {
	case Held:
	case Leaked: // it is shrunk next
		s.leakedIn[c] = again.Try
	default:
		s.Regions = append(s.Regions, Region{s.differences(c), Unknown, again})
	}
}

func (s *search) differences(c Cell) (when []Condition) {
	for axis := range s.space.Axes {
		if c[axis] != s.Anchor[axis] {
			when = append(when, Condition{axis, c[axis]})
		}
	}
	return when
}

func (s *search) askSuspects(ctx context.Context) {
	s.Cleared = each(s.Suspects, func(when []Condition) *Trial {
		if c, ok := s.space.fit(s.near, when, s.allowed); ok && ctx.Err() == nil && s.ask(c) == Held {
			return &Trial{c, 0}
		}
		return nil
	})
	s.explain(ctx)
}

// prune drops the regions that a wider one takes in. After an interruption, it adds the plainest leak that has not been shrunk.
func (s *search) prune(ctx context.Context) {
	all := slices.Clone(s.Regions)
	s.Regions = slices.DeleteFunc(s.Regions, func(r Region) bool {
		takesIn := func(wider Region) bool {
			further := func(one Condition) bool { return !slices.Contains(r.When, one) }
			return wider.Outcome >= r.Outcome && len(wider.When) < len(r.When) && !slices.ContainsFunc(wider.When, further)
		}
		return slices.ContainsFunc(all, takesIn)
	})
	for _, c := range s.unexplained() {
		if ctx.Err() != nil && s.asked[c] == Leaked {
			s.Regions = append(s.Regions, Region{s.differences(c), Leaked, Trial{c, s.leakedIn[c]}})
			return
		}
	}
}
