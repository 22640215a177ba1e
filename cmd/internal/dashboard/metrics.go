package dashboard

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"mockryx/drill"
)

// scrapePatience is how long a scrape waits for the history. Prometheus gives it 10 s by default.
const scrapePatience = 5 * time.Second

// Metrics returns each deployed service's series, if the request may see the dashboard.
// They come from the history, so every replica has the same ones, also after a restart.
func (d *Dashboard) Metrics(r *http.Request) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	if !d.auth.admits(r) || d.auth.token == "" && !d.auth.knows(r.Host) {
		return registry
	}
	select {
	case <-d.state.read:
	case <-r.Context().Done():
	case <-time.After(scrapePatience):
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		opts := prometheus.GaugeOpts{Name: name, Help: help}
		return promauto.With(registry).NewGaugeVec(opts, []string{"service", "environment"})
	}
	verdicts := gauge("mockryx_verdict", "Of the last closed run: 0 held, 1 gap, 2 it could not tell or proved nothing.")
	holes := gauge("mockryx_open_holes", "Holes that are neither accepted nor seen fixed.")
	times := gauge("mockryx_last_run_timestamp_seconds", "When the last closed run ended.")

	d.state.mu.Lock()
	defer d.state.mu.Unlock()
	if !d.state.replayed || d.state.lost != "" { // an old verdict must not pass for the current one
		return registry
	}
	for _, s := range d.state.history.services {
		runs := s.Newest(maxRuns + 1)
		at := slices.IndexFunc(runs, func(r *run) bool { return r.Closed })
		if !s.Deployed || at < 0 {
			continue
		}
		last := runs[at]
		verdicts.WithLabelValues(s.Name, s.Place).Set(verdictValue(last.Verdict()))
		holes.WithLabelValues(s.Name, s.Place).Set(float64(s.Standing().OpenCount()))
		times.WithLabelValues(s.Name, s.Place).Set(float64(last.Started.Add(duration(last.Summary().Duration)).Unix()))
	}
	return registry
}

func verdictValue(v drill.Verdict) float64 {
	switch v {
	case drill.VerdictHeld:
		return 0
	case drill.VerdictGap:
		return 1
	default:
		return 2
	}
}
