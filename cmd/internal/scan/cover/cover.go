// Package cover searches a space of cells for the regions in which something does not hold.
//
// [NewPlan] chooses few cells in which every pair of values meets. [Plan.Search] asks them,
// and shrinks each one that does not hold to the fewest conditions. It knows nothing of gateways.
package cover

import (
	"cmp"
	"slices"
)

// MaxAxes is the most axes that a space can have.
const MaxAxes = 64

// A Cell gives each axis a value, by its number.
type Cell [MaxAxes]uint8

// An Axis has so many values. The first Common of them must meet every common value of the other axes.
// The rest are rare, and must meet only each value of the first axis.
type Axis struct{ Size, Common int }

// A Space is the cells that can be asked.
type Space struct {
	Axes []Axis
	// Frame is the number of leading axes that say where a call goes, such as its route and its model.
	// The others ride along. Their first value is plain, and so is never a condition.
	Frame int
	// Possible must stay true when a rider is made plain.
	Possible func(Cell) bool
}

// A Condition is one value of one axis.
type Condition struct {
	Axis  int
	Value uint8
}

// With returns c with other values.
func (c Cell) With(conditions ...Condition) Cell {
	for _, one := range conditions {
		c[one.Axis] = one.Value
	}
	return c
}

func (c *Cell) meets(conditions []Condition) bool {
	for _, one := range conditions {
		if c[one.Axis] != one.Value {
			return false
		}
	}
	return true
}

func (c *Cell) distance(to *Cell) (axes int) {
	for i := range c {
		if c[i] != to[i] {
			axes++
		}
	}
	return axes
}

func (s *Space) rare(one Condition) bool { return int(one.Value) >= s.Axes[one.Axis].Common }

// hasRare looks at so many leading axes of a cell.
func (s *Space) hasRare(c *Cell, axes int) bool {
	for axis := range axes {
		if s.rare(Condition{axis, c[axis]}) {
			return true
		}
	}
	return false
}

// split returns the frame of a cell, and its riders that are not plain.
func (s *Space) split(c Cell) (frame Cell, riders []Condition) {
	copy(frame[:s.Frame], c[:])
	for axis := s.Frame; axis < len(s.Axes); axis++ {
		if c[axis] != 0 {
			riders = append(riders, Condition{axis, c[axis]})
		}
	}
	return frame, riders
}

// frames are the possible cells with no rider, those nearest to some cell first.
type frames []Cell

func (s *Space) frames() frames {
	all := frames{{}}
	for axis := s.Frame - 1; axis >= 0; axis-- {
		var next frames
		for _, c := range all {
			for value := range s.Axes[axis].Size {
				next = append(next, c.With(Condition{axis, uint8(value)}))
			}
		}
		all = next
	}
	return slices.Clone(slices.DeleteFunc(all, func(c Cell) bool { return !s.Possible(c) }))
}

// nearest puts the frames without a rare value first, and then those most like the anchor.
func (s *Space) nearest(all frames, anchor Cell) frames {
	weight := func(c *Cell) int {
		if s.hasRare(c, s.Frame) {
			return MaxAxes + c.distance(&anchor)
		}
		return c.distance(&anchor)
	}
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b Cell) int { return cmp.Compare(weight(&a), weight(&b)) })
	return all
}

// fit returns the first allowed cell that meets some conditions, and has no other rider.
func (s *Space) fit(all frames, conditions []Condition, allowed func(Cell) bool) (Cell, bool) {
	ofFrame := slices.DeleteFunc(slices.Clone(conditions), func(one Condition) bool { return one.Axis >= s.Frame })
	for i := range all {
		if all[i].meets(ofFrame) {
			if c := all[i].With(conditions...); allowed(c) {
				return c, true
			}
		}
	}
	return Cell{}, false
}
