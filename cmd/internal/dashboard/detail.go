package dashboard

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/report/view"
	"mockryx/internal/limiter"
)

const (
	reportPatience = 10 * time.Second
	// commandRoom is how many bytes of requests and commands one page holds.
	commandRoom = 4 << 20
)

// detail is the page of one run.
type detail struct {
	Run     *run
	Service *service // nil if the run is known only from its report
	Tally   []tally[drill.Status]
	Drills  []*drillDetail
	Omitted int
	Missing int // drills that were announced, and of which nothing is known

	Report      *drill.Report
	ReportError string
	GuardsOff   []string // the guardrails whose skips are findings
	Grids       []view.Grid
	Coverage    []string
}

type drillDetail struct {
	Name     string
	Status   drill.Status
	Findings []*finding
	Result   *drill.Result // nil without a report
	Timeline timeline
}

func (d *Dashboard) serveRun(w http.ResponseWriter, r *http.Request) {
	reader := limiter.Slot{Of: d.readers}
	if !reader.Take(r.Context()) {
		return
	}
	id := r.URL.Query().Get("id")
	stored, err := d.readReport(r.Context(), id)
	answer := d.render("run", func(h *history) page { return runPage(h, id, stored, err) })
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
	// A store may know other names for a report, such as "latest".
	if err != nil || stored == nil || stored.RunID != id {
		return nil, err
	}
	return stored, nil
}

func runPage(h *history, id string, stored *drill.Report, readErr error) page {
	view := detail{Run: h.find(id), Report: stored}
	switch {
	case view.Run != nil:
		view.Service = view.Run.service
	case stored != nil:
		view.Run = runFromReport(stored)
	}
	r := view.Run
	if r == nil {
		return page{Status: http.StatusNotFound, Title: "Run not found"}
	}
	if !r.Closed {
		view.Report = nil
	} else if readErr != nil && r.Trigger.Kind == "deploy" {
		view.ReportError = clip(readErr.Error(), maxText)
	}
	view.listDrills()
	if view.Report != nil {
		view.addReport()
	}
	return page{Title: strings.TrimSpace(serviceOf(r).Name + " " + r.Label()), Body: view}
}

// runFromReport brings back a run that is no longer in memory.
func runFromReport(stored *drill.Report) *run {
	h := newHistory()
	for _, e := range report.Closing(stored) {
		if h.add(e, e.Time) != nil {
			return nil
		}
	}
	return h.runs[stored.RunID]
}

func (v *detail) listDrills() {
	byName := map[string]*drillDetail{}
	for name, status := range v.Run.statuses {
		byName[name] = &drillDetail{Name: name, Status: status}
	}
	for _, f := range slices.SortedFunc(maps.Values(v.Run.found), (*finding).compare) {
		if d := byName[f.Scenario]; d != nil {
			d.Findings = append(d.Findings, f)
		}
	}
	all := slices.SortedFunc(maps.Values(byName), func(a, b *drillDetail) int {
		return cmp.Or(compareStatus(a.Status, b.Status), cmp.Compare(a.Name, b.Name))
	})
	v.Drills, v.Omitted = all[:min(len(all), gridRows)], max(0, len(all)-gridRows)
	v.Tally = count(slices.Collect(maps.Values(v.Run.statuses)), worstFirst)
	if v.Run.Closed {
		v.Missing = max(0, v.Run.Drills-len(all))
	}
}

// addReport adds what only the stored report tells.
func (v *detail) addReport() {
	results := map[string]*drill.Result{}
	for i := range v.Report.Results {
		result := &v.Report.Results[i]
		results[clipName(result.Scenario)] = result
		off := slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return guardOff(f.Cause) })
		if guard := clipName(result.Requires); off && !slices.Contains(v.GuardsOff, guard) {
			v.GuardsOff = append(v.GuardsOff, guard)
		}
	}
	room := commandRoom
	for _, d := range v.Drills {
		if result := results[d.Name]; result != nil {
			d.addTimeline(result)
			room = d.addRepeats(v.Report, room)
		}
	}
	v.Grids, v.Coverage = view.Grids(v.Report), view.Coverage(v.Report)
}
