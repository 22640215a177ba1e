package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"mockryx/drill"
)

const (
	shownGroups  = 100
	shownInGroup = 50
)

var verdictOrder = []drill.Verdict{drill.VerdictGap, drill.VerdictInconclusive, pending, drill.VerdictSkipped, noFindings, drill.VerdictHeld}

type overview struct {
	History  *history
	Services []*service
	Tally    []tally[drill.Verdict]
	Selected *service
	Grid     grid
	Groups   []*findingGroup
	Open     int
	Omitted  int // open findings that the page leaves to the API
}

type tally[Kind any] struct {
	Kind  Kind
	Count int
}

// A findingGroup holds the open findings of one family that have the same cause.
type findingGroup struct {
	*openFinding // the first member, whose text is shown
	Service      *service
	Family       string
	Members      []*openFinding
	Count        int
}

func (d *Dashboard) serveOverview(w http.ResponseWriter, r *http.Request) {
	send(w, d.state.render("overview", func(h *history) page {
		return page{Title: "Overview", Body: newOverview(h, r.URL.Query().Get("service"))}
	}))
}

func newOverview(h *history, selected string) overview {
	o := overview{History: h, Services: slices.SortedFunc(maps.Values(h.services), compareServices)}
	if len(o.Services) == 0 {
		return o
	}
	o.Selected = cmp.Or(h.services[selected], o.Services[0])
	o.Grid = newGrid(o.Selected)
	var verdicts []drill.Verdict
	for _, s := range o.Services {
		verdicts = append(verdicts, s.Current().Verdict())
		o.Open += len(s.open)
		o.Groups = append(o.Groups, groupFindings(s)...)
	}
	o.Tally = count(verdicts, verdictOrder)
	slices.SortStableFunc(o.Groups, func(a, b *findingGroup) int {
		return cmp.Or(falseFirst(a.Service != o.Selected, b.Service != o.Selected), falseFirst(a.Accepted != nil, b.Accepted != nil))
	})
	o.Groups, o.Omitted = o.Groups[:min(len(o.Groups), shownGroups)], o.Open
	for _, g := range o.Groups {
		o.Omitted -= len(g.Members)
	}
	return o
}

func count[Kind comparable](all, order []Kind) (tallies []tally[Kind]) {
	counts := map[Kind]int{}
	for _, kind := range all {
		counts[kind]++
	}
	for _, kind := range order {
		if counts[kind] > 0 {
			tallies = append(tallies, tally[Kind]{kind, counts[kind]})
		}
	}
	return tallies
}

func compareServices(a, b *service) int {
	return cmp.Or(
		falseFirst(!a.Deployed, !b.Deployed),
		cmp.Compare(slices.Index(verdictOrder, a.Current().Verdict()), slices.Index(verdictOrder, b.Current().Verdict())),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Place, b.Place), cmp.Compare(a.ID, b.ID))
}

// groupFindings puts the newest first. Findings share a group only if they came and were last seen together.
func groupFindings(s *service) (groups []*findingGroup) {
	type key struct {
		family      string
		cause       drill.Cause
		first, last int
		accepted    bool
	}
	byKey := map[key]*findingGroup{}
	for _, f := range slices.SortedFunc(maps.Values(s.open), compareFindings) {
		family, _ := splitVariant(f.Scenario)
		k := key{family, f.Cause, f.First.serial, f.Last.serial, f.Accepted != nil}
		if byKey[k] == nil {
			byKey[k] = &findingGroup{openFinding: f, Service: s, Family: family}
			groups = append(groups, byKey[k])
		}
		g := byKey[k]
		if g.Count++; g.Count <= shownInGroup {
			g.Members = append(g.Members, f)
		}
	}
	return groups
}

func compareFindings(a, b *openFinding) int {
	return cmp.Or(b.First.compare(a.First), a.compare(b.finding))
}
