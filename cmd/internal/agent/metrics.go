package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"mockryx/drill"
)

// metrics has no label whose value comes from an event, since anybody who can publish could then grow it without end.
type metrics struct {
	registry                         *prometheus.Registry
	deploys, runs, findings, reloads *prometheus.CounterVec
	duration                         prometheus.Histogram
	overlaps                         prometheus.Gauge
}

func newMetrics(ready func() error) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	// A series that starts at zero lets an alert see its first increase.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "mockryx_ready", Help: "1 while a deploy would be answered."}, func() float64 {
		if ready() != nil {
			return 0
		}
		return 1
	})
	return &metrics{
		registry: registry,
		deploys: counter("mockryx_deploy_events_total", "Deliveries of deploy events, by what became of them.", "outcome",
			outcomeAnswered, outcomeRepeated, outcomeIgnored, outcomeUnreadable, outcomeRetried),
		runs: counter("mockryx_runs_total", "Closed runs, by verdict.", "verdict",
			string(drill.VerdictHeld), string(drill.VerdictGap), string(drill.VerdictInconclusive), string(drill.VerdictSkipped)),
		findings: counter("mockryx_findings_total", "Findings of closed runs, less the accepted ones, by cause.", "cause",
			string(drill.Mismatch), string(drill.Late), string(drill.Unreachable), string(drill.NoReaction), string(drill.UnwantedReaction),
			string(drill.Forwarded), string(drill.Logged), string(drill.NotConfigured), string(drill.Vanished), string(drill.Damaged)),
		reloads:  counter("mockryx_reloads_total", "Reloads, by result.", "result", "applied", "refused"),
		overlaps: add.NewGauge(prometheus.GaugeOpts{Name: "mockryx_overlapping_agents", Help: "Other agents that would drill one of our deploys at another gateway."}),
		duration: add.NewHistogram(prometheus.HistogramOpts{
			Name: "mockryx_run_duration_seconds", Help: "How long the drills of a closed run took.", Buckets: prometheus.ExponentialBuckets(0.25, 2, 12),
		}),
	}
}

func (m *metrics) count(r *drill.Report) {
	m.runs.WithLabelValues(string(r.Verdict)).Inc()
	m.duration.Observe(r.DurationMS / 1000)
	for i := range r.Results {
		for _, f := range r.Results[i].Findings {
			if f.Accepted == nil {
				m.findings.WithLabelValues(string(f.Cause)).Inc()
			}
		}
	}
}
