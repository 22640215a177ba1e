package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"mockryx/drill"
)

const (
	// The overview shares so many lines among the services that have holes, and gives each a few at least.
	overviewLines, leastLines = 8, 3
	serviceLines              = 100
	gridColumns, gridRows     = 10, 100
)

// cardOrder puts first the services that need attention.
var cardOrder = []drill.Verdict{
	drill.VerdictGap, drill.VerdictInconclusive, noAgent, waiting, pending,
	drill.VerdictSkipped, noFindings, drill.VerdictHeld,
}

type overview struct {
	History    *history
	ReadErrors readErrors
	Start      firstSteps // while there is no service
	Filtered   bool
	Cards      []card // those that the address names; without a name, all
	Tally      []tally
	Grid       *grid // if the address names one
}

type tally struct {
	Verdict drill.Verdict
	Count   int
}

type card struct {
	*service
	Sentence string
	Lines    []openLine
	More     int  // lines
	Alone    bool // on its page
	NoAgent  bool // others run, but none takes its deploys
}

func (d *Dashboard) serveOverview(w http.ResponseWriter, r *http.Request) {
	send(w, d.render("overview", func(h *history) page {
		o := newOverview(h, r.URL.Query())
		o.ReadErrors, o.Start = d.state.readErrors, d.opts.Reach.firstSteps(h.watches, hostName(r.Host))
		switch {
		case o.Filtered && len(o.Cards) == 0:
			return page{Status: http.StatusNotFound, Title: "Service not found", Body: o}
		case o.Grid != nil:
			return page{Title: o.Cards[0].Name + " · " + o.Cards[0].Place, Body: o}
		default:
			return page{Title: "Overview", Body: o}
		}
	}))
}

// chosenBy reports whether a query names s, by its id or by its name, with or without the namespace.
func (s *service) chosenBy(query url.Values) bool {
	named := query.Get("service") == s.ID || fits(query, "service", s.Bare) || s.Deployed && fits(query, "service", s.Name)
	return named && fits(query, "environment", s.Current().Trigger.Environment)
}

func newOverview(h *history, query url.Values) overview {
	o := overview{History: h, Filtered: query.Has("service") || query.Has("environment")}
	verdicts, holed := map[drill.Verdict]int{}, 0
	for _, s := range slices.SortedFunc(maps.Values(h.services), compareServices) {
		if !s.chosenBy(query) {
			continue
		}
		t := s.Current().Trigger
		c := card{service: s, Sentence: h.sentence(s.Current()), Lines: s.Standing().Lines()}
		c.NoAgent = s.Deployed && len(h.watches) > 0 && !h.taken(t)
		o.Cards, holed = append(o.Cards, c), holed+min(1, len(c.Lines))
		verdicts[s.Current().Verdict()]++
	}
	room := max(leastLines, overviewLines/max(1, holed))
	if o.Filtered && len(o.Cards) == 1 {
		room, o.Grid, o.Cards[0].Alone = serviceLines, newGrid(o.Cards[0]), true
	}
	for i := range o.Cards {
		c := &o.Cards[i]
		c.Lines, c.More = c.Lines[:min(len(c.Lines), room)], max(0, len(c.Lines)-room)
	}
	for _, verdict := range cardOrder {
		if n := verdicts[verdict]; n > 0 {
			o.Tally = append(o.Tally, tally{verdict, n})
		}
	}
	return o
}

func compareServices(a, b *service) int {
	rank := func(s *service) int { return slices.Index(cardOrder, s.Current().Verdict()) }
	return cmp.Or(
		falseFirst(!a.Deployed, !b.Deployed), rank(a)-rank(b), b.Standing().OpenCount()-a.Standing().OpenCount(),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Place, b.Place), cmp.Compare(a.ID, b.ID))
}

// A grid has a service's guards down the side, those with holes first, and its runs across the top, newest first.
type grid struct {
	Runs    []*run
	Guards  []string
	Omitted int
}

func newGrid(c card) *grid {
	g, rank := &grid{Runs: c.Newest(gridColumns)}, map[string]int{}
	for _, r := range g.Runs {
		for guard := range r.Summary().Guards {
			rank[guard] = 0
		}
	}
	for i, l := range slices.Backward(c.Lines) {
		if _, drilled := rank[l.Guard]; drilled {
			rank[l.Guard] = i - len(c.Lines)
		}
	}
	guards := slices.SortedFunc(maps.Keys(rank), func(a, b string) int { return cmp.Or(rank[a]-rank[b], cmp.Compare(a, b)) })
	g.Guards, g.Omitted = guards[:min(len(guards), gridRows)], max(0, len(guards)-gridRows)
	return g
}

// Mark is that of the guard's worst drill in the run, or empty.
func (r *run) Mark(guard string) string { return r.Summary().Guards[guard] }
