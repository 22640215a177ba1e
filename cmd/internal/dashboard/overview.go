package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"mockryx/drill"
	"mockryx/internal/prose"
)

const (
	shownGroups  = 100
	shownInGroup = 50
)

var verdictOrder = []drill.Verdict{drill.VerdictGap, drill.VerdictInconclusive, noAgent, waiting, pending, drill.VerdictSkipped, noFindings, heldInPart, drill.VerdictHeld}

type overview struct {
	History  *history
	Blind    blindness
	Services []*service
	Start    firstSteps // while there are none
	Tally    []tally[drill.Verdict]
	Chosen   []*service // those that the address names; without a name, all
	Filtered bool
	Selected *service // the first of them, whose grid is shown
	Grid     grid
	Groups   []*findingGroup
	Open     int // findings, less the accepted ones, as on the cards
	Accepted int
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
	send(w, d.render("overview", func(h *history) page {
		o := newOverview(h, r.URL.Query())
		o.Blind = d.state.blind
		if len(o.Services) == 0 {
			o.Start = d.opts.Reach.firstSteps(h.watches, hostName(r.Host))
		}
		switch {
		case !o.Filtered:
			return page{Title: "Overview", Body: o}
		case o.Selected == nil:
			return page{Status: http.StatusNotFound, Title: "Service not found", Body: o}
		default:
			return page{Title: o.Choice(), Body: o}
		}
	}))
}

// chosenBy reports whether a query names s, by its id or as the API does.
func (s *service) chosenBy(query url.Values) bool {
	t := s.Current().Trigger
	return (query.Get("service") == s.ID || fits(query, "service", t.Service)) && fits(query, "environment", t.Environment)
}

// Choice says whose findings are listed.
func (o overview) Choice() string {
	switch {
	case !o.Filtered:
		return "all services"
	case len(o.Chosen) == 1:
		return o.Selected.Name + " · " + o.Selected.Place
	default:
		return prose.Plural(len(o.Chosen), "service")
	}
}

func newOverview(h *history, query url.Values) overview {
	o := overview{History: h, Services: slices.SortedFunc(maps.Values(h.services), compareServices)}
	o.Filtered = query.Has("service") || query.Has("environment")
	o.Chosen = slices.DeleteFunc(slices.Clone(o.Services), func(s *service) bool { return !s.chosenBy(query) })
	if len(o.Chosen) == 0 {
		return o
	}
	o.Selected = o.Chosen[0]
	o.Grid = newGrid(o.Selected)
	var verdicts []drill.Verdict
	for _, s := range o.Services {
		verdicts = append(verdicts, s.Shown())
	}
	for _, s := range o.Chosen {
		o.Open, o.Accepted = o.Open+s.OpenCount(), o.Accepted+s.AcceptedCount()
		o.Groups = append(o.Groups, groupFindings(s)...)
	}
	o.Tally = count(verdicts, verdictOrder)
	slices.SortStableFunc(o.Groups, func(a, b *findingGroup) int {
		return cmp.Or(falseFirst(a.Service != o.Selected, b.Service != o.Selected), falseFirst(a.Accepted != nil, b.Accepted != nil))
	})
	o.Groups, o.Omitted = o.Groups[:min(len(o.Groups), shownGroups)], o.Open+o.Accepted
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
		cmp.Compare(slices.Index(verdictOrder, a.Shown()), slices.Index(verdictOrder, b.Shown())),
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
		g.Count++
		if g.Count <= shownInGroup {
			g.Members = append(g.Members, f)
		}
	}
	return groups
}

func compareFindings(a, b *openFinding) int {
	return cmp.Or(b.First.compare(a.First), a.compare(b.finding))
}
