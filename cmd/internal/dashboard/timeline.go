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
	Span   float64
	Steps  []timelineStep
	Others []view.Evidence // the findings of steps that are not known
}

type timelineStep struct {
	*drill.StepResult
	Mark     string
	Evidence []view.Evidence
	Offset   float64 // since the drill began
	span     *float64
}

func newTimeline(result *drill.Result) timeline {
	t := &timeline{}
	for i := range result.Steps {
		s := timelineStep{StepResult: &result.Steps[i], span: &t.Span}
		if s.Status != drill.NotRun {
			s.Offset = max(0, s.StartedMS-result.Steps[0].StartedMS)
			t.Span = max(t.Span, s.Offset+s.DurationMS, s.Offset+s.AnswerMS)
			others := func(f drill.Finding) bool { return f.StepIndex != i }
			own := slices.DeleteFunc(slices.Clone(result.Findings), others)
			s.Mark = view.Mark(&drill.Result{Status: s.Status, Findings: own})
		}
		t.Steps = append(t.Steps, s)
	}
	for i := range result.Findings {
		e := view.EvidenceOf(result, &result.Findings[i])
		if at := e.Finding.StepIndex; at >= 0 && at < len(t.Steps) {
			t.Steps[at].Evidence = append(t.Steps[at].Evidence, e)
		} else {
			t.Others = append(t.Others, e)
		}
	}
	for i := range t.Steps {
		if s := &t.Steps[i]; s.Evidence == nil && s.Sent != nil {
			s.Evidence = []view.Evidence{{Result: result, Step: s.StepResult}}
		}
	}
	return *t
}

// X places a moment of the step along the drill's span.
func (s timelineStep) X(ms float64) string {
	if *s.span <= 0 {
		return "0"
	}
	return fmt.Sprintf("%.1f%%", min(100, max(0, 100*(s.Offset+ms) / *s.span)))
}

// Answered is false where the call may have ended without an answer.
func (s timelineStep) Answered() bool {
	unreachable := func(e view.Evidence) bool { return e.Finding != nil && e.Finding.Cause == drill.Unreachable }
	return s.Kind != scenario.KindSignal && s.Status != drill.Inconclusive && !slices.ContainsFunc(s.Evidence, unreachable)
}
