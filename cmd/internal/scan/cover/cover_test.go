package cover

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// The axes are like a scan's: a route, a model, a place, a stream, and riders.
var space = Space{
	Axes:  append([]Axis{{8, 8}, {2, 2}, {40, 6}, {2, 2}, {7, 6}, {5, 5}, {8, 8}}, slices.Repeat([]Axis{{2, 2}}, 20)...),
	Frame: 4,
	Possible: func(c Cell) bool {
		side := c[0] >= 4
		return (!side || c[2] <= 1 && c[3] == 0) && (c[2] < 6 || c[2]%4 == c[0] || c[2] > 35) && c[7]+c[8] < 2
	},
}

var plan = sync.OnceValue(func() *Plan { return NewPlan(space) })

func subject(ask func(Trial) Outcome) Subject {
	return Subject{Possible: func(Cell) bool { return true }, Ask: ask, Left: func(int) {}}
}

func planted(regions ...Region) Subject {
	return subject(func(t Trial) Outcome {
		worst := Held
		for _, r := range regions {
			if t.Cell.meets(r.When) {
				worst = min(worst, r.Outcome)
			}
		}
		return worst
	})
}

// draw returns one or two conditions that can meet, that the anchor does not meet, and of which neither follows from the other.
func draw(random *rand.Rand) []Condition {
	for {
		two := plan().pairs[random.IntN(len(plan().pairs))]
		when := two[random.IntN(2):]
		can := func(conditions ...Condition) bool {
			_, ok := space.fit(plan().frames, conditions, space.Possible)
			return ok
		}
		idle := func(one Condition) bool {
			for value := range space.Axes[one.Axis].Common {
				if other := (Condition{one.Axis, uint8(value)}); other != one && can(append(slices.Clone(when), other)...) {
					return false
				}
			}
			return true
		}
		plainRider := func(one Condition) bool { return one.Axis >= space.Frame && one.Value == 0 }
		onlyRoute := len(when) == 2 && when[0].Axis == 0 && when[1].Axis == 2 && when[1].Value >= 6 && when[1].Value <= 35
		if anchor := (Cell{}); !anchor.meets(when) && !slices.ContainsFunc(when, plainRider) && !onlyRoute && (len(when) == 1 || !idle(when[0])) {
			return slices.Clone(when)
		}
	}
}

func TestEveryPairMeetsInThePlan(t *testing.T) {
	p := plan()
	for _, two := range p.pairs {
		if !slices.ContainsFunc(p.cells, func(c Cell) bool { return c.meets(two[:]) }) {
			t.Fatalf("%v never meet", two)
		}
	}
	if slices.ContainsFunc(p.cells, func(c Cell) bool { return !space.Possible(c) }) || !slices.Equal(p.cells, NewPlan(space).cells) {
		t.Error("a cell is impossible, or a second plan differs")
	}
	if len(p.pairs) < 2000 || p.Len() > 170 {
		t.Errorf("%d pairs take %d cells", len(p.pairs), p.Len())
	}
}

func TestAPlantedRegionComesBackAsItWasPlanted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		want := Region{When: draw(random), Outcome: Outcome(random.IntN(int(Held)))}
		got := plan().Search(t.Context(), planted(want))
		if len(got.Regions) != 1 || !slices.Equal(got.Regions[0].When, want.When) || got.Regions[0].Outcome != want.Outcome || got.Fluke != nil {
			t.Fatalf("planted %v, and found %v", want.When, whens(got))
		}
	}
}

func whens(r Result) (all []string) {
	for _, region := range r.Regions {
		all = append(all, fmt.Sprint(region.When))
	}
	return all
}

func TestNoRegionHidesALeak(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		var regions []Region
		for range 12 {
			regions = append(regions, Region{When: draw(random), Outcome: []Outcome{Leaked, Leaked, NotOffered}[random.IntN(3)]})
		}
		s := planted(regions...)
		got := plan().Search(t.Context(), s)
		for _, want := range regions {
			c, ok := space.fit(plan().frames, want.When, func(c Cell) bool { return space.Possible(c) && s.Ask(Trial{Cell: c}) == Leaked })
			has := func(r Region) bool { return r.Outcome == Leaked && c.meets(r.When) }
			if ok && want.Outcome == Leaked && !slices.ContainsFunc(got.Regions, has) {
				t.Fatalf("%v is in none of %v", want.When, whens(got))
			}
		}
		if again := plan().Search(t.Context(), s); !slices.Equal(whens(got), whens(again)) {
			t.Fatalf("one search found %v, and the next %v", whens(got), whens(again))
		}
	}
}

func TestALeakByChanceIsAFlukeAndNoRegion(t *testing.T) {
	for seed := range uint64(20) {
		var mu sync.Mutex
		seen := map[Trial]Outcome{}
		got := plan().Search(t.Context(), subject(func(trial Trial) Outcome {
			mu.Lock()
			defer mu.Unlock()
			seen[trial] = []Outcome{Leaked, Held, Held, Held, Held}[chance(byte(seed), trial).IntN(5)]
			return seen[trial]
		}))
		if got.Fluke == nil || seen[*got.Fluke] != Leaked || len(got.Regions) > 0 || len(seen) > 5*plan().Len() {
			t.Fatalf("seed %d: the fluke is %v and the regions %v, after %d trials", seed, got.Fluke, whens(got), len(seen))
		}
	}
}

func TestAnAccidentDoesNotRenameALeak(t *testing.T) {
	want := Region{When: []Condition{{6, 3}}, Outcome: Leaked}
	s := planted(want)
	ask, first := s.Ask, plan().cells[slices.IndexFunc(plan().cells, func(c Cell) bool { return c.meets(want.When) })]
	s.Ask = func(trial Trial) Outcome {
		if trial == (Trial{first, 0}) {
			return Unknown
		}
		return ask(trial)
	}
	if got := plan().Search(t.Context(), s); got.Fluke != nil || !slices.Equal(whens(got), []string{fmt.Sprint(want.When)}) {
		t.Errorf("the fluke is %v, and the regions %v", got.Fluke, whens(got))
	}
}

func TestASuspectIsClearedOrFound(t *testing.T) {
	triple := []Condition{{4, 1}, {5, 2}, {6, 3}}
	s := planted(Region{When: triple, Outcome: Leaked})
	s.Suspects, s.OnlySuspects = [][]Condition{triple[:2], triple}, true
	got := plan().Search(t.Context(), s)
	if got.Cleared[0] == nil || got.Cleared[1] != nil || !slices.Equal(whens(got), []string{fmt.Sprint(triple)}) {
		t.Errorf("cleared %v, and found %v", got.Cleared, whens(got))
	}
}

func TestAnInterruptedSearchKeepsTheLeakThatItHasSeen(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var leaked atomic.Bool
	got := plan().Search(ctx, subject(func(trial Trial) Outcome {
		switch {
		case leaked.Load():
			cancel()
			return Unknown
		case trial.Cell[6] == 3:
			leaked.Store(true)
			return Leaked
		}
		return Held
	}))
	if len(got.Regions) != 1 || got.Regions[0].Outcome != Leaked || !slices.Contains(got.Regions[0].When, Condition{6, 3}) {
		t.Errorf("found %v", whens(got))
	}
}

func TestALeakThatCannotBeAskedAgainCoversNothing(t *testing.T) {
	leak := []Condition{{6, 3}}
	got := plan().Search(t.Context(), subject(func(trial Trial) Outcome {
		switch {
		case !trial.Cell.meets(leak):
			return Held
		case trial.Try > 0:
			return Unknown
		}
		return Leaked
	}))
	strange := func(r Region) bool { return r.Outcome != Unknown || !slices.Contains(r.When, leak[0]) }
	if got.Fluke == nil || got.Regions == nil || slices.ContainsFunc(got.Regions, strange) {
		t.Errorf("the fluke is %v, and the regions %v", got.Fluke, whens(got))
	}
}

// A statistical detector leaks by chance. That may mislead a shrink, and so may a call that cannot be told.
func TestChanceHidesNoSteadyRegion(t *testing.T) {
	want := []Condition{{6, 3}}
	lost := 0
	for seed := range 200 {
		got := plan().Search(t.Context(), subject(func(trial Trial) Outcome {
			draw := chance(byte(seed), trial).IntN(100)
			switch steady := trial.Cell.meets(want); {
			case steady && draw < 3:
				return Unknown
			case steady, draw < 10:
				return Leaked
			}
			return Held
		}))
		leaks := slices.DeleteFunc(slices.Clone(got.Regions), func(r Region) bool { return r.Outcome != Leaked })
		if len(leaks) != 1 || !slices.Equal(leaks[0].When, want) {
			t.Log(seed, whens(got))
			lost++
		}
	}
	if lost > 2 {
		t.Errorf("%d of 200 searches did not name the region", lost)
	}
}

func chance(seed byte, trial Trial) *rand.Rand {
	var key [32]byte
	copy(key[:], trial.Cell[:])
	key[30], key[31] = seed, byte(trial.Try)
	return rand.New(rand.NewChaCha8(key))
}

func TestASearchOfRandomAnswersEnds(t *testing.T) {
	for seed := range byte(3) {
		got := plan().Search(t.Context(), subject(func(trial Trial) Outcome {
			return min(Outcome(chance(seed, trial).IntN(12)), Held)
		}))
		if got.Fluke == nil || chance(seed, *got.Fluke).IntN(12) != int(Leaked) {
			t.Errorf("seed %d: the fluke is %v", seed, got.Fluke)
		}
	}
}

// The first leaks come twice by chance, before any is known to be a fluke.
func TestARegionThatWasOnlyLuckHidesNoOther(t *testing.T) {
	steady := []Condition{{5, 2}, {6, 1}}
	for _, later := range []Outcome{Held, Unknown} {
		got := plan().Search(t.Context(), subject(func(trial Trial) Outcome {
			switch c := trial.Cell; {
			case c.meets(steady), c[6] == 1 && trial.Try < 2, c[2] == 39 && trial.Try == 0:
				return Leaked
			case c[6] == 1:
				return later
			}
			return Held
		}))
		found := func(r Region) bool {
			return r.Outcome == Leaked && slices.Equal(r.When, steady) || later == Unknown && r.Outcome == Unknown
		}
		if got.Fluke == nil || !slices.ContainsFunc(got.Regions, found) {
			t.Errorf("the fluke is %v, and the regions %v", got.Fluke, whens(got))
		}
	}
}
