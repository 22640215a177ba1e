package dashboard

import (
	"cmp"
	"context"
	"fmt"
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
	for _, fingerprint := range slices.Sorted(maps.Keys(v.Run.found)) {
		f := v.Run.found[fingerprint]
		if d := byName[f.Scenario]; d != nil {
			d.Findings = append(d.Findings, f)
		}
	}
	if v.Report != nil {
		for i := range v.Report.Results {
			if result := &v.Report.Results[i]; byName[clipName(result.Scenario)] != nil {
				d := byName[clipName(result.Scenario)]
				d.Result, d.Timeline = result, newTimeline(result.Steps)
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

// A timeline spans one drill, from its first request to the end of its last wait. Times are in milliseconds.
type timeline struct {
	Span  float64
	Steps []timelineStep
}

type timelineStep struct {
	*drill.StepResult
	Offset float64 // since the drill began
	span   float64
}

func newTimeline(steps []drill.StepResult) (t timeline) {
	for i := range steps {
		s := timelineStep{StepResult: &steps[i]}
		if s.Status != drill.NotRun {
			s.Offset = max(0, s.StartedMS-steps[0].StartedMS)
			t.Span = max(t.Span, s.Offset+s.DurationMS, s.Offset+s.AnswerMS)
		}
		t.Steps = append(t.Steps, s)
	}
	for i := range t.Steps {
		t.Steps[i].span = t.Span
	}
	return t
}

// X places a moment of the step along the drill's span.
func (s timelineStep) X(ms float64) string {
	if s.span <= 0 {
		return "0"
	}
	return fmt.Sprintf("%.1f%%", min(100, max(0, 100*(s.Offset+ms)/s.span)))
}
