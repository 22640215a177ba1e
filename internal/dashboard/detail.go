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
)

const reportPatience = 10 * time.Second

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
}

type drillDetail struct {
	Name     string
	Status   drill.Status
	Findings []*finding
	Result   *drill.Result // nil without a report
	Timeline timeline
}

func (d *Dashboard) serveRun(w http.ResponseWriter, r *http.Request) {
	select {
	case d.readers <- struct{}{}:
	case <-r.Context().Done():
		return
	}
	id := r.URL.Query().Get("id")
	stored, err := d.readReport(r.Context(), id)
	answer := d.state.render("run", func(h *history) page { return runPage(h, id, stored, err) })
	<-d.readers
	send(w, answer)
}

func (d *Dashboard) readReport(ctx context.Context, id string) (*drill.Report, error) {
	if d.opts.Report == nil || id == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	stored, err := d.opts.Report(ctx, id)
	// A store may know other names for a report, such as "latest".
	if err != nil || stored == nil || stored.RunID != id {
		return nil, err
	}
	return stored, nil
}

func runPage(h *history, id string, stored *drill.Report, readErr error) page {
	view := detail{Run: h.runs[id], Report: stored}
	switch {
	case view.Run != nil && view.Run.service != h.unplaced:
		view.Service = view.Run.service
	case stored != nil:
		view.Run = runFromReport(stored)
	default:
		view.Run = nil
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
	if v.Report != nil {
		for i := range v.Report.Results {
			if d := byName[clipName(v.Report.Results[i].Scenario)]; d != nil {
				d.addTimeline(&v.Report.Results[i])
			}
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
