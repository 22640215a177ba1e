package drill

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// NewReport returns the report of a run that begins now.
func NewReport() *Report {
	r := &Report{
		Format:      Format,
		RunID:       fmt.Sprint("mockryx-", uniqueNanos()),
		GeneratedAt: time.Now().UTC(),
		Trigger:     Trigger{Kind: "run"},
		Results:     []Result{},
	}
	r.Conclude()
	return r
}

var lastNanos atomic.Int64

// uniqueNanos is the time, but never the same twice: some clocks tick coarsely.
func uniqueNanos() int64 {
	for {
		last := lastNanos.Load()
		if now := max(time.Now().UnixNano(), last+1); lastNanos.CompareAndSwap(last, now) {
			return now
		}
	}
}

// Counts sums up a report: its drills by status, and its findings.
type Counts struct {
	Passed       int `json:"passed_count"`
	Failed       int `json:"failed_count"`
	Skipped      int `json:"skipped_count"`
	Inconclusive int `json:"inconclusive_count"`
	NotOffered   int `json:"not_offered_count,omitempty"`
	Findings     int `json:"finding_count"`  // those that count against the verdict
	Accepted     int `json:"accepted_count"` // those that do not
}

// Counts sums up r.
func (r *Report) Counts() Counts {
	var c Counts
	for i := range r.Results {
		result := &r.Results[i]
		switch result.Status {
		case Passed:
			c.Passed++
		case Failed:
			c.Failed++
		case Skipped:
			c.Skipped++
		case NotOffered:
			c.NotOffered++
		default:
			c.Inconclusive++
		}
		for _, f := range result.Findings {
			if f.Accepted != nil {
				c.Accepted++
			} else {
				c.Findings++
			}
		}
	}
	return c
}

// AddError records that the harness failed. Such a run cannot hold, though a gap stays a gap.
func (r *Report) AddError(err error) {
	r.Errors = append(r.Errors, err.Error())
	r.Conclude()
}

// Conclude sets the verdict and the exit code from the rest of the report.
func (r *Report) Conclude() {
	c := r.Counts()
	switch {
	case c.Findings > 0:
		r.Verdict, r.ExitCode = VerdictGap, 1
	// FAIL-CLOSED verdict-doubt
	case c.Inconclusive > 0 || r.doubtful():
		r.Verdict, r.ExitCode = VerdictInconclusive, 2
	// END-FAIL-CLOSED
	case c.Passed == 0 && !slices.ContainsFunc(r.Results, Result.heldBesideAGap):
		r.Verdict, r.ExitCode = VerdictSkipped, 0
	default:
		r.Verdict, r.ExitCode = VerdictHeld, 0
	}
}

// heldBesideAGap is true of a drill of which one step failed and another held.
func (r Result) heldBesideAGap() bool {
	return r.Status == Failed && slices.ContainsFunc(r.Steps, StepResult.Held)
}

func (r *Report) doubtful() bool {
	for i := range r.Results {
		// An accepted finding must not hide that another step of its drill was unclear.
		if result := &r.Results[i]; result.Reason != "" || result.Status == Failed && len(result.Findings) == 0 {
			return true
		}
	}
	return len(r.Errors) > 0 || len(r.Results) == 0 || r.Interrupted
}
