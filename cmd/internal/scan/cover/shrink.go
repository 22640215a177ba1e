package cover

import "slices"

// shrink returns the region of a cell that has not held, or nil if its outcome does not come again.
func (s *search) shrink(c Cell) *Region {
	outcome := s.ask(c)
	same := func(other Cell) bool { return s.ask(other) == outcome }
	frame, riders := s.space.split(c)
	switch {
	case s.Fluke != nil && !s.recurs(c, outcome):
		return nil
	case same(frame):
		riders = nil
	case !s.recurs(c, outcome): // halving would spend many calls on an accident
		return nil
	default:
		riders = fewest(frame, riders, same)
	}
	c, when := s.widen(frame.With(riders...), riders, outcome)
	if !s.recurs(c, outcome) {
		return nil
	}
	return &Region{when, outcome, Trial{c, 1}}
}

// recurs asks a cell again. Where leaks are known to come by chance, once is not enough.
func (s *search) recurs(c Cell, outcome Outcome) bool {
	tries := 1
	if s.Fluke != nil && outcome == Leaked {
		tries = 6
	}
	for try := 1; try <= tries; try++ {
		if s.Ask(Trial{c, try}) != outcome {
			return false
		}
	}
	return true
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
