package report

import (
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": prose.Printable, "split": strings.Split, "lines": joinLines, "lower": strings.ToLower, "link": webLink,
		"duration": view.Duration, "plural": prose.Plural, "mark": view.Mark, "transcript": view.Transcript,
		"style": func() template.CSS { return template.CSS(pageStyle) },
	}).Parse(pageSource))
})

// A page is what the HTML template shows.
type page struct {
	*view.Run
	Grids    []view.Grid
	Families []view.Family
	anchors  map[*drill.Result]int
}

func renderHTML(w io.Writer, r *view.Run) error {
	p := &page{r, view.Grids(r.Report), view.Families(r.Report), map[*drill.Result]int{}}
	for i := range r.Results {
		p.anchors[&r.Results[i]] = i + 1
	}
	return pageTemplate().Execute(w, p)
}

// Anchor is the id of a drill's steps.
func (p *page) Anchor(result *drill.Result) string { return fmt.Sprint("drill-", p.anchors[result]) }

// Findings returns the evidence of each finding of a drill.
func (p *page) Findings(result *drill.Result) (all []view.Evidence) {
	for i := range result.Findings {
		all = append(all, view.EvidenceOf(result, &result.Findings[i]))
	}
	return all
}
