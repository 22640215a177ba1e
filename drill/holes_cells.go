package drill

import (
	"cmp"
	"fmt"
	"slices"

	"mockryx/drill/scenario"
)

// The two conditions that are not axes. In a cell's values they follow those of [scenario.Axes].
const drillKey, stepKey = "drill", "step"

// A cell is one hostile step that passed, or one finding.
type cell struct {
	values  []string
	finding *Finding // nil if it passed
	// rank is that of its rarest value's severity, and odd counts the values that a plain call does not have.
	rank, odd int
	// unsaid counts which of its place and API vary leaves to the step, whose request may be unusual in any way.
	unsaid int
	// route is the API, model and payload of a call to a main API. It is zero for a side route.
	route [3]string
}

// guardCells is what a run shows of one guard.
type guardCells struct {
	name           string
	failed, passed []*cell
	shrunk         []*cell // the findings of a search, which are not among failed
}

// cellsOf returns the guards that have a finding, and apart from them the calls that got no answer.
func cellsOf(results []Result) (guards []*guardCells, unanswered []*cell) {
	byName := map[string]*guardCells{}
	for i := range results {
		result := &results[i]
		for j := range result.Findings {
			f, name := &result.Findings[j], result.GuardName()
			c := newCell(result, f.Step, f.StepIndex)
			c.finding = f
			if f.Cause == Unreachable {
				unanswered = append(unanswered, c)
				continue
			}
			if byName[name] == nil {
				byName[name] = &guardCells{name: name}
				guards = append(guards, byName[name])
			}
			if g := byName[name]; f.When != nil {
				c.rank, g.shrunk = SeverityOf(f.When).Rank(), append(g.shrunk, c)
			} else {
				g.failed = append(g.failed, c)
			}
		}
	}
	for i := range results {
		result := &results[i]
		g := byName[result.GuardName()]
		for j := range result.Steps {
			if step := &result.Steps[j]; g != nil && step.Held() {
				g.passed = append(g.passed, newCell(result, step.Name, j))
			}
		}
	}
	return guards, unanswered
}

// SeverityOf is that of the rarest of some conditions. One that has no table, such as a load, is everyday traffic.
func SeverityOf(when scenario.When) scenario.Severity {
	rank := 0
	for key, value := range when {
		own := scenario.High
		if axis := scenario.AxisNamed(key); axis != nil && key != "payload" {
			own = axis.Severity(value)
		}
		rank = max(rank, own.Rank())
	}
	return scenario.Severities[rank]
}

// parts keeps the calls that were refused in other words apart from those that got through, for which they have held.
func (g *guardCells) parts() []*guardCells {
	stopped, through := &guardCells{name: g.name, passed: g.passed}, &guardCells{name: g.name, passed: slices.Clip(g.passed)}
	for _, c := range g.failed {
		if c.finding.RefusedOtherwise {
			stopped.failed, through.passed = append(stopped.failed, c), append(through.passed, c)
		} else {
			through.failed = append(through.failed, c)
		}
	}
	if through.off() {
		return []*guardCells{g}
	}
	return []*guardCells{through, stopped}
}

var defaultAPI = scenario.APIs()[0].Name

func newCell(result *Result, step string, index int) *cell {
	v := result.Variant
	c := &cell{values: make([]string, 0, len(scenario.Axes)+2)}
	c.route = [3]string{cmp.Or(v.API, defaultAPI), v.Model, v.Payload}
	for _, said := range []string{v.Place, v.API} {
		if said == "" {
			c.unsaid++
		}
	}
	for i := range scenario.Axes {
		axis := &scenario.Axes[i]
		value := axis.Of(v)
		c.values = append(c.values, value)
		if rank := axis.Severity(value).Rank(); rank > 0 {
			c.rank, c.odd = max(c.rank, rank), c.odd+1
			if axis.Name == "api" {
				c.route = [3]string{}
			}
		}
	}
	c.values = append(c.values, cmp.Or(result.Family, result.Scenario), stepName(result, step, index))
	return c
}

// stepName numbers a step whose name an earlier step has too. The original's reports list no steps.
func stepName(result *Result, name string, index int) string {
	if index <= 0 || index >= len(result.Steps) || result.namesakes(index) == 0 {
		return name
	}
	return fmt.Sprint(name, " #", result.namesakes(index)+1)
}

// plainness is 0 for a cell that is known to be a plain call, and highest for one that is known not to be.
func (c *cell) plainness() int {
	if c.odd > 0 {
		return 3
	}
	return c.unsaid
}

// smallestFirst puts an open finding before an accepted one, a leak before another miss, and ordinary traffic before rare.
func smallestFirst(a, b *cell) int {
	weight := func(f *Finding) (n int) {
		if f.Accepted == nil {
			n += 2
		}
		if f.Leak() {
			n++
		}
		return n
	}
	return cmp.Or(weight(b.finding)-weight(a.finding), a.rank-b.rank, a.odd-b.odd, a.plainness()-b.plainness())
}

// off reports whether the guard fails a plain call, and holds the plainest cells of no main API and no model.
func (g *guardCells) off() bool {
	if slices.ContainsFunc(g.shrunk, func(c *cell) bool { return len(c.finding.When) == 0 }) {
		return true
	}
	plainest := map[[3]string]int{}
	for _, c := range slices.Concat(g.failed, g.passed) {
		if best, seen := plainest[c.route]; !seen || c.plainness() < best {
			plainest[c.route] = c.plainness()
		}
	}
	holds := func(c *cell) bool { return c.route != [3]string{} && c.plainness() == plainest[c.route] }
	return slices.ContainsFunc(g.failed, func(c *cell) bool { return c.odd == 0 }) && !slices.ContainsFunc(g.passed, holds)
}
