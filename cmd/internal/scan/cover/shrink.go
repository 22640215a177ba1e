package cover

import "slices"

// A shrunk cell is where a shrink has ended. It has no region if its outcome did not come again.
type shrunk struct {
	cell    Cell
	outcome Outcome
	region  *Region
}

// shrink finds the plainest cell with the outcome of one that has not held.
func (s *search) shrink(c Cell) shrunk {
	outcome := s.ask(c)
	same := func(other Cell) bool { return s.ask(other) == outcome }
	frame, riders := s.space.split(c)
	switch {
	case s.Fluke != nil && !s.recurs(c, outcome):
		return shrunk{c, outcome, nil}
	case same(frame):
		riders = nil
	case !s.recurs(c, outcome): // halving would spend many calls on an accident
		return shrunk{c, outcome, nil}
	default:
		riders = fewest(frame, riders, same)
	}
	c, when := s.widen(frame.With(riders...), riders, outcome)
	if again, trial := s.askAgain(c, outcome); again == outcome {
		return shrunk{c, outcome, &Region{when, outcome, trial}}
	}
	return shrunk{c, outcome, nil}
}

func (s *search) recurs(c Cell, outcome Outcome) bool {
	again, _ := s.askAgain(c, outcome)
	return again == outcome
}

// Once chance is seen to play a part, a cell is asked until it has leaked, held or said nothing so often. That is at most 14 tries.
const mostLeaks, mostHolds, mostUntold = 9, 3, 4

// askAgain returns what further tries of a cell come to, and the last of them.
func (s *search) askAgain(c Cell, first Outcome) (Outcome, Trial) {
	seen := map[Outcome]int{}
	for trial := (Trial{c, 1}); ; trial.Try++ {
		got := s.Ask(trial)
		seen[got]++
		onceIsEnough := first != Leaked || got == Leaked && s.Fluke == nil && seen[Held] == 0
		if onceIsEnough || seen[Leaked] == mostLeaks || seen[Held] == mostHolds || seen[Unknown]+seen[NotOffered] == mostUntold {
			return got, trial
		}
	}
}

// fewest finds, by halves, which riders are needed for a test to pass. It passes with all of them, and fails on base alone.
func fewest(base Cell, riders []Condition, test func(Cell) bool) []Condition {
	if len(riders) <= 1 {
		return riders
	}
	needed := func(base Cell, riders []Condition) []Condition {
		if test(base) {
			return nil
		}
		return fewest(base, riders, test)
	}
	first, second := riders[:len(riders)/2], riders[len(riders)/2:]
	second = needed(base.With(first...), second)
	return slices.Concat(needed(base.With(second...), first), second)
}

// widen finds which values of a cell's frame are conditions too: those for which another value gives a better outcome.
// It returns the cell as near to the anchor as it can be, and all the conditions.
func (s *search) widen(c Cell, riders []Condition, outcome Outcome) (Cell, []Condition) {
	sure := map[int]bool{}
	for axis := s.space.Frame - 1; axis >= 0; axis-- {
		moved := c.With(Condition{axis, s.Anchor[axis]})
		if moved == c || !s.allowed(moved) {
			continue
		}
		got := s.ask(moved)
		if got == outcome {
			c = moved
		} else if got > outcome {
			sure[axis] = true
		}
	}
	var when []Condition
	for axis := range s.space.Frame {
		when = append(when, Condition{axis, c[axis]})
	}
	when = append(when, riders...)
	hasRare := slices.ContainsFunc(when, s.space.rare)
	for axis := s.space.Frame - 1; axis >= 0; axis-- {
		known := len(sure) + len(riders)
		if hasRare && sure[0] {
			known-- // a rare value and its route count as one
		}
		// Nothing is promised beyond pairs, so a third condition is sought only where the cell itself suggests one.
		worthAsking := known < 2 || c[axis] != s.Anchor[axis]
		rest := slices.Delete(slices.Clone(when), axis, axis+1)
		if sure[axis] || worthAsking && s.betterElsewhere(Condition{axis, c[axis]}, rest, outcome) {
			sure[axis] = true
		} else {
			when = rest
		}
	}
	return c, when
}

// betterElsewhere reports whether, under the other conditions, some other value of an axis gives a better outcome.
func (s *search) betterElsewhere(own Condition, others []Condition, outcome Outcome) bool {
	var cells []Cell
	for value := range s.space.Axes[own.Axis].Common {
		one := Condition{own.Axis, uint8(value)}
		if c, ok := s.space.fit(s.near, append(slices.Clip(others), one), s.allowed); ok && one != own {
			cells = append(cells, c)
		}
	}
	better := func(got Outcome) bool { return got > outcome }
	return len(cells) > 0 && (better(s.ask(cells[0])) || slices.ContainsFunc(s.askAll(cells), better))
}
