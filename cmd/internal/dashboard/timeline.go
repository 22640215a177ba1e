package dashboard

import (
	"fmt"
	"slices"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
)

// A timeline spans one drill, from its first request to the end of its last wait. Times are in milliseconds.
type timeline struct {
	Span  float64
	Steps []timelineStep
}

type timelineStep struct {
	*drill.StepResult
	Finding *finding
	Repeat  view.Repeat
	NoRoom  bool    // for its request and command
	Offset  float64 // since the drill began
	span    float64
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

// Outcome is the step's status, unless a finding was made of its skip or has been accepted.
func (s timelineStep) Outcome() drill.Status {
	switch {
	case s.Finding == nil:
		return s.Status
	case s.Finding.Accepted != nil:
		return accepted
	default:
		return drill.Failed
	}
}

// Answered is false where the call may have ended without an answer.
func (s timelineStep) Answered() bool {
	return s.Kind != scenario.KindSignal && s.Status != drill.Inconclusive && (s.Finding == nil || s.Finding.Cause != drill.Unreachable)
}

// addTimeline lays out the steps, and moves each finding to its step.
func (d *drillDetail) addTimeline(result *drill.Result) {
	d.Result, d.Timeline = result, newTimeline(result.Steps)
	for _, f := range result.Findings {
		at := slices.IndexFunc(d.Findings, func(known *finding) bool { return known.Fingerprint == f.Fingerprint })
		if step := f.StepIndex; at >= 0 && step >= 0 && step < len(result.Steps) && d.Timeline.Steps[step].Finding == nil {
			d.Timeline.Steps[step].Finding = d.Findings[at]
			d.Findings = slices.Delete(d.Findings, at, at+1)
		}
	}
}

// addRepeats gives each step that did not pass its request and command while there is room, and returns what is left.
func (d *drillDetail) addRepeats(r *drill.Report, room int) int {
	for i := range d.Timeline.Steps {
		step := &d.Timeline.Steps[i]
		if step.Sent == nil {
			continue
		}
		step.NoRoom = room <= 0
		if !step.NoRoom {
			step.Repeat = view.RepeatOf(r, d.Result, *step.StepResult)
			room -= len(step.Repeat.Request) + len(step.Repeat.Curl)
		}
	}
	return room
}
