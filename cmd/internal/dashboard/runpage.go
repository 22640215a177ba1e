package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/limiter"
)

const (
	reportPatience = 10 * time.Second

	// One page holds so many of each, and the next has the rest. That keeps a run's own page under 300 KB.
	pageLines, pageEvidence, pageGuards, pageNotes, pageDrills, pageSteps = 40, 2, 100, 10, 400, 20
)

// A runPage shows a run, or the one hole, guard or drill of it that the address names.
type runPage struct {
	Run         *run
	Service     *service // nil if the run is known only from its report
	Sentence    string
	View        *view.Run
	Stored      bool // the view is of the stored report, and not of the events
	ReportError string
	Missing     int    // drills that were announced, and of which nothing is known
	Next        string // the address of the next page, if there is one

	Lines    []view.Line
	Open     []openLine // what the view lacks: the holes that the run did not test, or all if its report is gone
	Sections []view.Section
	Guards   []view.Family

	Line     *view.Line
	Guard    string
	Grids    []view.Grid
	Drills   []*drill.Result // those of the guard that are in no grid
	Drill    *drill.Result
	Timeline timeline

	query url.Values
}

func (d *Dashboard) serveRun(w http.ResponseWriter, r *http.Request) {
	reader := limiter.Slot{Of: d.readers}
	if !reader.Take(r.Context()) {
		return
	}
	p := &runPage{query: r.URL.Query()}
	stored, err := d.readReport(r.Context(), p.query.Get("id"))
	if stored != nil {
		p.View, p.Stored = view.Of(stored), true
	}
	answer := d.render("run", func(h *history) page { return p.fill(h, err) })
	reader.Release()
	send(w, answer)
}

func (d *Dashboard) readReport(ctx context.Context, id string) (*drill.Report, error) {
	if id == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	stored, err := d.opts.Agents.Report(ctx, id)
	if err != nil || stored == nil || stored.RunID != id {
		return nil, err
	}
	return stored, nil
}

func (p *runPage) fill(h *history, readErr error) page {
	r := h.find(p.query.Get("id"))
	switch {
	case r != nil:
		p.Service = r.service
		if at := slices.Index(r.service.runs, r); at >= 0 && r.Closed {
			inView := func(l openLine) bool { return !l.Stale && (p.Stored || r.events != nil) }
			open := r.service.standingAfter(r.service.runs[:at+1]).Lines()
			p.Open = window(p, slices.DeleteFunc(open, inView), pageLines)
		}
	case p.Stored:
		r = &run{ID: p.View.RunID, Closed: true, summary: summarize(p.View)}
		r.name(p.View.Report, p.View.GeneratedAt.Add(duration(p.View.DurationMS)))
	default:
		return page{Status: http.StatusNotFound, Title: "Run not found"}
	}
	p.Run, p.Sentence, p.Stored = r, h.sentence(r), p.Stored && r.Closed
	if !p.Stored {
		p.View = r.heard()
	}
	if r.Closed && !p.Stored {
		p.Missing = max(0, r.Summary().Counts.Drills-len(p.View.Results))
		if readErr != nil && r.Trigger.Kind == "deploy" {
			p.ReportError = clip(readErr.Error(), maxText)
		}
	}
	if !p.showHole() && !p.showGuard() && !p.showDrill() {
		p.showRun()
	}
	return page{Title: strings.TrimSpace(serviceOf(r).Name + " " + r.Label()), Body: p}
}

func (p *runPage) showRun() {
	p.Lines, p.Guards = window(p, p.View.Lines, pageLines), window(p, guardsOf(p.View), pageGuards)
	for _, s := range p.View.Sections {
		if s.Notes = window(p, s.Notes, pageNotes); len(s.Notes) > 0 {
			p.Sections = append(p.Sections, s)
		}
	}
}

func (p *runPage) showHole() bool {
	named := func(h view.Hole) bool { return clipName(h.ID) == p.query.Get("hole") && h.Finding != nil }
	for _, l := range p.View.Lines {
		if at := slices.IndexFunc(l.Holes, named); at >= 0 {
			l.Holes = window(p, slices.Concat(l.Holes[at:], l.Holes[:at]), pageEvidence)
			p.Line = &l
			return true
		}
	}
	return false
}

func (p *runPage) showGuard() bool {
	guards := guardsOf(p.View)
	at := slices.IndexFunc(guards, func(g view.Family) bool { return key(g.Name) == p.query.Get("guard") })
	if at < 0 {
		return false
	}
	part := &drill.Report{}
	for _, result := range window(p, guards[at].Results, pageDrills) {
		part.Results = append(part.Results, *result)
	}
	p.Guard, p.Grids = guards[at].Name, view.Grids(part)
	for i := range part.Results {
		result := &part.Results[i]
		if !slices.ContainsFunc(p.Grids, func(g view.Grid) bool { return g.Name == result.Family }) {
			p.Drills = append(p.Drills, result)
		}
	}
	return true
}

func (p *runPage) showDrill() bool {
	at := slices.IndexFunc(p.View.Results, func(r drill.Result) bool { return key(r.Scenario) == p.query.Get("drill") })
	if at < 0 {
		return false
	}
	p.Drill = &p.View.Results[at]
	p.Timeline = newTimeline(p.Drill)
	p.Timeline.Steps = window(p, p.Timeline.Steps, pageSteps)
	p.Timeline.Others = window(p, p.Timeline.Others, pageSteps)
	return true
}

// window returns the part of a list that is on this page, and notes if the next has more.
func window[T any](p *runPage, all []T, size int) []T {
	number, _ := strconv.Atoi(p.query.Get("page"))
	number = min(max(1, number), 1<<20)
	if len(all) > number*size {
		next := url.Values{"page": {strconv.Itoa(number + 1)}}
		for _, name := range []string{"id", "hole", "guard", "drill"} {
			if p.query.Has(name) {
				next.Set(name, p.query.Get(name))
			}
		}
		p.Next = "run?" + next.Encode()
	}
	return all[min(len(all), (number-1)*size):min(len(all), number*size)]
}

// Link returns the address of a guard's or a drill's page.
func (p *runPage) Link(kind, name string) string {
	return "run?" + url.Values{"id": {p.Run.ID}}.Encode() + "&" + kind + "=" + key(name)
}

// shownEvidence is a step's evidence, with the ways to see it again.
type shownEvidence struct {
	Facts []view.Fact
	view.Repeat
}

// Show adds those ways.
func (p *runPage) Show(e view.Evidence) shownEvidence {
	return shownEvidence{e.Facts(), p.View.Repeat(e)}
}
