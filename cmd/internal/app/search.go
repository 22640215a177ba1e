package app

import (
	"context"
	"slices"

	"mockryx/cmd/internal/scan"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// split returns a search for each lock of a job, and its other drills.
func (r *Session) split(job Job, runner *drill.Runner) (searches []*scan.Search, drills []scenario.Drill) {
	for i := range job.Drills {
		if d := &job.Drills[i]; d.Lock != nil {
			searches = append(searches, &scan.Search{
				Options: job.Scan, Drill: d, Runner: runner, Settings: job.Settings, Baseline: job.Baseline,
				ProviderURL: r.ProviderURL, Exported: r.Exported,
			})
		}
	}
	if searches == nil { // a copy of a large suite takes much memory
		return nil, job.Drills
	}
	return searches, slices.DeleteFunc(slices.Clone(job.Drills), func(d scenario.Drill) bool { return d.Lock != nil })
}

// drill searches each lock of a job, and then runs its other drills. It returns an error only if it sent nothing.
func (r *Session) drill(ctx context.Context, job Job, runner *drill.Runner) (*drill.Report, error) {
	var parts []func(context.Context) (*drill.Report, error)
	searches, drills := r.split(job, runner)
	for _, search := range searches {
		parts = append(parts, search.Run)
	}
	if len(drills) > 0 {
		parts = append(parts, func(ctx context.Context) (*drill.Report, error) { return runner.Run(ctx, drills) })
	}
	report, err := parts[0](ctx)
	if err != nil {
		return nil, err
	}
	runner.Starting = nil // the run has begun
	for _, run := range parts[1:] {
		if part, err := run(ctx); err != nil {
			report.AddError(err)
		} else {
			report.Merge(part)
		}
	}
	return report, nil
}
