package report

import (
	"cmp"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"mockryx/drill"
	"mockryx/drill/report/view"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": Printable, "lines": printableLines, "lower": strings.ToLower, "link": webLink,
		"duration": duration, "plural": plural, "mark": view.Mark, "transcript": transcript,
		"style": func() template.CSS { return template.CSS(pageStyle) },
	}).Parse(pageSource))
})

// A page is what the HTML template shows.
type page struct {
	*drill.Report
	Word, Sentence    string // the two halves of the headline
	Deploy            string
	Cost              drill.Metrics
	Troubles, Remarks []string
	Covered           []string
	Notes             []note
	Grids             []view.Grid
	Timings           []timing
	Families          []view.Family
	anchors           map[*drill.Result]int
	slowestMS         float64
}

func renderHTML(w io.Writer, r *drill.Report) error {
	all := view.Families(r)
	p := &page{
		Report: r, Deploy: deploy(r), Troubles: troubles(r), Remarks: remarks(r), Covered: view.Coverage(r),
		Notes: notes(all), Families: all, Grids: view.Grids(r), Timings: timings(r), anchors: map[*drill.Result]int{},
	}
	p.Word, p.Sentence, _ = strings.Cut(headline(r), ": ")
	for _, f := range all {
		for _, result := range f.Results {
			p.anchors[result] = len(p.anchors) + 1
			p.Cost.Calls += result.Metrics.Calls
			p.Cost.BudgetBurnedUSD += result.Metrics.BudgetBurnedUSD
		}
	}
	for _, t := range p.Timings {
		p.slowestMS = max(p.slowestMS, t.SlowestMS)
	}
	return pageTemplate().Execute(w, p)
}

// Anchor is the id of a drill's steps.
func (p *page) Anchor(result *drill.Result) string { return fmt.Sprint("drill-", p.anchors[result]) }

// Repeat says how to see a step's outcome again.
func (p *page) Repeat(result *drill.Result, step drill.StepResult) view.Repeat {
	return view.RepeatOf(p.Report, result, step)
}

// Percent is a reaction time's share of the slowest.
func (p *page) Percent(ms float64) int { return int(100 * ms / cmp.Or(p.slowestMS, 1)) }
