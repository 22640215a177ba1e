package drill

import (
	"cmp"
	"container/heap"
	"math/bits"
	"slices"

	"mockryx/drill/scenario"
)

// A rule is some conditions, and the failed cells that meet them. No passed cell does.
type rule struct {
	keys  uint // a bit for each of a cell's values that is a condition
	cells []*cell
	gain  int // how many of its cells no chosen rule covers, as last counted
	order int
}

func (r *rule) when() map[string]string {
	when := map[string]string{}
	for i, value := range r.cells[0].values {
		if r.keys&(1<<i) != 0 {
			when[keyName(i)] = value
		}
	}
	return when
}

func keyName(i int) string {
	if i < len(scenario.Axes) {
		return scenario.Axes[i].Name
	}
	return []string{drillKey, stepKey}[i-len(scenario.Axes)]
}

// cover returns the fewest rules that cover the failed cells, and gives each cell to one of them.
// Names are conditions only for the cells that the axes cannot tell from a passed one.
func cover(failed, passed []*cell) (chosen []*rule) {
	for _, keys := range []int{len(scenario.Axes), len(scenario.Axes) + 2} {
		s := ruleSearch{keys: keys}
		s.split(0, 0, false, failed, passed)
		rules := choose(s.widest())
		chosen, failed = append(chosen, rules...), share(rules, failed)
	}
	// Only a report that has one drill twice, with two outcomes, leaves any.
	for _, c := range failed {
		chosen = append(chosen, &rule{keys: 3 << len(scenario.Axes), cells: []*cell{c}})
	}
	return chosen
}

// A ruleSearch finds all rules over the first keys of a cell's values.
type ruleSearch struct {
	keys  int
	found []*rule
}

// split adds conditions, from the key next on, until no passed cell meets them. narrow is set once a condition rules
// out a plain call. Without one, a rule would claim that plain calls fail, and so it must have seen that.
func (s *ruleSearch) split(keys uint, next int, narrow bool, failed, passed []*cell) {
	if len(passed) == 0 && keys != 0 && (narrow || slices.ContainsFunc(failed, func(c *cell) bool { return c.odd == 0 })) {
		s.found = append(s.found, &rule{keys: keys, cells: failed})
		return
	}
	for key := next; key < s.keys; key++ {
		values, failedBy := groupBy(failed, key)
		_, passedBy := groupBy(passed, key)
		for _, value := range values {
			odd := key >= len(scenario.Axes) || scenario.Axes[key].Severity(value) != scenario.Critical
			tellsNothing := len(failedBy[value]) == len(failed) && len(passedBy[value]) == len(passed) && (narrow || !odd)
			if value != "" && !tellsNothing {
				s.split(keys|1<<key, key+1, narrow || odd, failedBy[value], passedBy[value])
			}
		}
	}
}

func groupBy(cells []*cell, key int) (values []string, groups map[string][]*cell) {
	groups = map[string][]*cell{}
	if len(cells) == 0 {
		return nil, groups
	}
	// Most drills vary few of the axes.
	first := cells[0].values[key]
	if !slices.ContainsFunc(cells, func(c *cell) bool { return c.values[key] != first }) {
		return []string{first}, map[string][]*cell{first: cells}
	}
	for _, c := range cells {
		value := c.values[key]
		if groups[value] == nil {
			values = append(values, value)
		}
		groups[value] = append(groups[value], c)
	}
	return values, groups
}

// widest drops the rules that have a condition to spare. It returns the rest, and also lists them by cell.
func (s *ruleSearch) widest() (rules []*rule, byCell map[*cell][]*rule) {
	slices.SortStableFunc(s.found, func(a, b *rule) int { return bits.OnesCount(a.keys) - bits.OnesCount(b.keys) })
	byCell = map[*cell][]*rule{}
	for _, r := range s.found {
		if slices.ContainsFunc(byCell[r.cells[0]], func(wider *rule) bool { return wider.keys&^r.keys == 0 }) {
			continue
		}
		r.gain, r.order, rules = len(r.cells), len(rules), append(rules, r)
		for _, c := range r.cells {
			byCell[c] = append(byCell[c], r)
		}
	}
	return rules, byCell
}

// mostExact is the largest cover that is sure to be the smallest. Beyond it, the search would take too long.
const mostExact = 3

// choose returns few rules that cover all cells of the given ones.
func choose(rules []*rule, byCell map[*cell][]*rule) []*rule {
	chosen := greedy(rules)
	var cells []*cell
	for _, r := range chosen {
		cells = append(cells, r.cells...)
	}
	for size := 1; size < len(chosen) && size <= mostExact; size++ {
		if smaller, ok := exact(cells, byCell, size); ok {
			return smaller
		}
	}
	return chosen
}

// exact covers the cells with at most size rules, if that can be done.
func exact(cells []*cell, byCell map[*cell][]*rule, size int) ([]*rule, bool) {
	if len(cells) == 0 || size == 0 {
		return nil, len(cells) == 0
	}
	for _, r := range byCell[cells[0]] {
		misses := func(c *cell) bool { return !r.covers(c) }
		if size == 1 && slices.ContainsFunc(cells, misses) {
			continue
		}
		if rest, ok := exact(slices.DeleteFunc(slices.Clone(cells), r.covers), byCell, size-1); ok {
			return append(rest, r), true
		}
	}
	return nil, false
}

func (r *rule) covers(c *cell) bool {
	for i, value := range r.cells[0].values {
		if r.keys&(1<<i) != 0 && c.values[i] != value {
			return false
		}
	}
	return true
}

// greedy takes the rule that covers most of what is left, until nothing is. Then it drops those that others made idle.
func greedy(rules []*rule) (chosen []*rule) {
	queue, times := byGain(slices.Clone(rules)), map[*cell]int{}
	for heap.Init(&queue); len(queue) > 0; {
		r, gain := queue[0], 0
		for _, c := range r.cells {
			if times[c] == 0 {
				gain++
			}
		}
		if gain > 0 && gain < r.gain {
			r.gain = gain
			heap.Fix(&queue, 0)
			continue
		}
		if heap.Pop(&queue); gain > 0 {
			chosen = append(chosen, r)
			for _, c := range r.cells {
				times[c]++
			}
		}
	}
	return slices.DeleteFunc(chosen, func(r *rule) bool {
		if slices.ContainsFunc(r.cells, func(c *cell) bool { return times[c] == 1 }) {
			return false
		}
		for _, c := range r.cells {
			times[c]--
		}
		return true
	})
}

// share leaves each cell to the rule with the most ordinary traffic, and returns the cells that none covers.
func share(rules []*rule, failed []*cell) []*cell {
	rank := map[*rule]int{}
	for _, r := range rules {
		rank[r] = slices.MinFunc(r.cells, func(a, b *cell) int { return a.rank - b.rank }).rank
	}
	slices.SortFunc(rules, func(a, b *rule) int { return cmp.Or(rank[a]-rank[b], a.order-b.order) })
	taken := map[*cell]bool{}
	untaken := func(cells []*cell) []*cell {
		return slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return taken[c] })
	}
	for _, r := range rules {
		r.cells = untaken(r.cells)
		for _, c := range r.cells {
			taken[c] = true
		}
	}
	return untaken(failed)
}

// byGain is a heap of rules. Of two that gain the same, the one with fewer conditions is first.
type byGain []*rule

func (q byGain) Len() int      { return len(q) }
func (q byGain) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q byGain) Less(i, j int) bool {
	return cmp.Or(q[j].gain-q[i].gain, q[i].order-q[j].order) < 0
}
func (q *byGain) Push(r any) { *q = append(*q, r.(*rule)) }
func (q *byGain) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
