package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mockryx/drill"
)

const (
	gridColumns = 10
	gridRows    = 1000
)

// worstFirst orders the statuses by the attention that they need.
var worstFirst = []drill.Status{drill.Failed, drill.Inconclusive, accepted, drill.Skipped, noFinding, drill.Passed, drill.NotOffered, drill.NotRun}

func compareStatus(a, b drill.Status) int {
	return cmp.Compare(slices.Index(worstFirst, a), slices.Index(worstFirst, b))
}

// A grid has a service's drills down the side, worst first, and its runs across the top, newest first.
type grid struct {
	Runs    []*run
	Labels  []string // of the runs, short enough for a column
	Rows    []*row
	Omitted int
}

// A row is a drill, or a family that sums up its variants.
type row struct {
	Name      string
	Cells     []cell
	Variants  []*row
	Regressed *run // the first run in which it no longer passed
	now       drill.Status
}

type cell struct {
	Status       drill.Status
	RunID, Drill string // where it leads
	Count, Of    int    // the variants with that status, in a family
}

func newGrid(s *service) grid {
	g, runs := grid{Runs: s.Newest(gridColumns)}, s.Newest(maxRuns)
	names := map[string]bool{}
	for _, r := range g.Runs {
		g.Labels = append(g.Labels, r.Label())
		for name := range r.statuses {
			names[name] = true
		}
	}
	g.Labels = shorten(g.Labels)
	var drills []*row
	for name := range names {
		drills = append(drills, newRow(name, runs))
	}
	slices.SortFunc(drills, compareRows)

	families := map[string]*row{}
	for _, d := range drills {
		name, variant := splitVariant(d.Name)
		if variant == "" {
			g.Rows = append(g.Rows, d)
			continue
		}
		if families[name] == nil { // the first variant is the worst, and sets the family's rank
			families[name] = &row{Name: name, Regressed: d.Regressed, now: d.now}
		}
		d.Name, families[name].Variants = variant, append(families[name].Variants, d)
	}
	for family := range maps.Values(families) {
		family.sumUp()
		g.Rows = append(g.Rows, family)
	}
	slices.SortFunc(g.Rows, compareRows)
	g.cut()
	return g
}

// cut keeps the page small. A family's cells still count the variants that it no longer lists.
func (g *grid) cut() {
	room, all := gridRows, 0
	for _, r := range g.Rows {
		all += max(1, len(r.Variants))
	}
	g.Rows = g.Rows[:min(len(g.Rows), room)]
	room -= len(g.Rows)
	shown := 0
	for _, r := range g.Rows {
		r.Variants = r.Variants[:min(len(r.Variants), room+1)]
		room -= max(0, len(r.Variants)-1)
		shown += max(1, len(r.Variants))
	}
	g.Omitted = all - shown
}

// splitVariant splits family[axis=value,…].
func splitVariant(name string) (family, variant string) {
	if at := strings.LastIndex(name, "["); at > 0 && strings.HasSuffix(name, "]") && strings.Contains(name[at:], "=") {
		return name[:at], strings.ReplaceAll(name[at+1:len(name)-1], ",", ", ")
	}
	return name, ""
}

// newRow takes the runs newest first.
func newRow(name string, runs []*run) *row {
	d := &row{Name: name, now: drill.NotRun, Regressed: regression(name, runs)}
	for _, r := range runs[:min(len(runs), gridColumns)] {
		status := r.status(name)
		d.Cells = append(d.Cells, cell{Status: status, RunID: r.ID, Drill: name})
		if d.now == drill.NotRun {
			d.now = status
		}
	}
	return d
}

// regression returns the run in which a drill that had passed began to fail or
// to be skipped, if it has not passed since. A run that could not tell changes nothing.
func regression(name string, runs []*run) (broke *run) {
	for _, r := range runs {
		switch r.status(name) {
		case drill.Passed:
			return broke
		case drill.Failed, drill.Skipped:
			broke = r
		case accepted, noFinding:
			return nil
		}
	}
	return nil
}

func (family *row) sumUp() {
	for column := range family.Variants[0].Cells {
		sum := cell{Status: drill.NotRun}
		for _, variant := range family.Variants {
			c := variant.Cells[column]
			if compareStatus(c.Status, sum.Status) < 0 {
				sum = c
			}
			if c.Status == sum.Status {
				sum.Count++
			}
		}
		sum.Of = len(family.Variants)
		family.Cells = append(family.Cells, sum)
	}
}

func compareRows(a, b *row) int {
	if a.Regressed != nil && b.Regressed != nil && a.Regressed != b.Regressed {
		return b.Regressed.mark().compare(a.Regressed.mark())
	}
	return cmp.Or(falseFirst(a.Regressed == nil, b.Regressed == nil), compareStatus(a.now, b.now), cmp.Compare(a.Name, b.Name))
}
