package cover

import (
	"cmp"
	"slices"
)

// A Plan is a choice of cells in which every pair meets. It is the same for the same space, and searches can share it.
type Plan struct {
	space   Space
	frames  frames
	pairs   []pair // those that can meet, in the order in which they are asked for
	cells   []Cell
	opening int   // how many of them make the first wave
	first   []int // by axis: the number of its first value among all values
	values  int
}

type pair [2]Condition

// NewPlan covers a space.
func NewPlan(space Space) *Plan {
	p := &Plan{space: space, frames: space.nearest(space.frames(), Cell{})}
	for _, axis := range space.Axes {
		p.first, p.values = append(p.first, p.values), p.values+axis.Size
	}
	p.listPairs()
	t := p.newTally()
	for c, ok := t.next(p.frames, space.Possible); ok; c, ok = t.next(p.frames, space.Possible) {
		p.cells = append(p.cells, c)
		t.count(c, 1)
	}
	p.pairs = slices.DeleteFunc(p.pairs, func(two pair) bool { return *t.at(two[0], two[1]) == hopeless })
	p.order()
	return p
}

// order spreads what is slow over the waves, since each lasts as long as its slowest cell. The first call on a route may be
// slow, so those open the search together. Ordinary cells follow, and then the rare ones, route by route.
func (p *Plan) order() {
	var opening, ordinary, rare []Cell
	for _, c := range p.cells {
		switch {
		case p.space.hasRare(&c, len(p.space.Axes)):
			rare = append(rare, c)
		case slices.ContainsFunc(opening, func(other Cell) bool { return other[0] == c[0] }):
			ordinary = append(ordinary, c)
		default:
			opening = append(opening, c)
		}
	}
	slices.SortStableFunc(rare, func(a, b Cell) int { return cmp.Compare(a[0], b[0]) })
	p.cells, p.opening = slices.Concat(opening, ordinary, rare), len(opening)
}

// Len is the number of cells that a search asks if all of them hold.
func (p *Plan) Len() int { return len(p.cells) }

// listPairs puts the routes and main places first. The rare values come next, since many other pairs can ride along on their cells.
func (p *Plan) listPairs() {
	s := &p.space
	for a := range s.Axes {
		for b := a + 1; b < len(s.Axes); b++ {
			for x := range s.Axes[a].Common {
				for y := range s.Axes[b].Size {
					if two := (pair{{a, uint8(x)}, {b, uint8(y)}}); a == 0 || !s.rare(two[1]) {
						p.pairs = append(p.pairs, two)
					}
				}
			}
		}
	}
	stage := func(two pair) int {
		switch {
		case s.rare(two[1]):
			return 1
		case two[0].Axis == 0 && two[1].Axis < s.Frame:
			return 0
		}
		return 2
	}
	count := func(two pair) int { return s.Axes[two[0].Axis].Common * s.Axes[two[1].Axis].Common }
	slices.SortStableFunc(p.pairs, func(a, b pair) int { return cmp.Or(stage(a)-stage(b), count(b)-count(a)) })
}

// A tally says of each pair in how many cells it has met. A pair is open while that is 0.
type tally struct {
	*Plan
	met []int32
}

// hopeless marks a pair that need not meet, or cannot.
const hopeless = 1 << 30

func (p *Plan) newTally() *tally {
	t := &tally{p, slices.Repeat([]int32{hopeless}, p.values*p.values)}
	for _, two := range p.pairs {
		*t.at(two[0], two[1]) = 0
	}
	return t
}

func (t *tally) at(a, b Condition) *int32 {
	if a.Axis > b.Axis {
		a, b = b, a
	}
	return &t.met[(t.first[a.Axis]+int(a.Value))*t.values+t.first[b.Axis]+int(b.Value)]
}

// count adds n to each pair of a cell, and returns how many of them were open.
func (t *tally) count(c Cell, n int32) (open int) {
	for a := range t.space.Axes {
		for b := range a {
			met := t.at(Condition{b, c[b]}, Condition{a, c[a]})
			if *met == 0 {
				open++
			}
			*met += n
		}
	}
	return open
}

// next returns an allowed cell for the first open pair that can have one.
func (t *tally) next(from frames, allowed func(Cell) bool) (Cell, bool) {
	for _, two := range t.pairs {
		if met := t.at(two[0], two[1]); *met == 0 {
			if c, ok := t.space.fit(from, two[:], allowed); ok {
				return t.fill(c, two, allowed), true
			}
			*met = hopeless
		}
	}
	return Cell{}, false
}

// fill gives each further axis the value that closes most pairs with the axes before it.
// A rare place keeps its plain frame, and a rare rider rides alone.
func (t *tally) fill(c Cell, seed pair, allowed func(Cell) bool) Cell {
	s, settled := &t.space, slices.Clone(seed[:])
	if s.rare(seed[1]) && seed[1].Axis >= s.Frame {
		return c
	}
	for axis := range s.Axes {
		if axis == seed[0].Axis || axis == seed[1].Axis {
			continue
		}
		best := t.gain(Condition{axis, c[axis]}, settled)
		for value := 0; value < s.Axes[axis].Common && (axis >= s.Frame || !s.rare(seed[1])); value++ {
			one := Condition{axis, uint8(value)}
			if gain := t.gain(one, settled); gain > best && allowed(c.With(one)) {
				c, best = c.With(one), gain
			}
		}
		settled = append(settled, Condition{axis, c[axis]})
	}
	return c
}

func (t *tally) gain(one Condition, beside []Condition) (open int) {
	for _, other := range beside {
		if *t.at(one, other) == 0 {
			open++
		}
	}
	return open
}
