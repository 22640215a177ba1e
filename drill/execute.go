package drill

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode"

	"mockryx/drill/internal/redact"
	"mockryx/drill/internal/template"
	"mockryx/drill/scenario"
)

// HarnessAgent is the agent id on the events that Mockryx publishes for itself.
const HarnessAgent = "agent://mockryx.local/harness"

// An execution is one firing of a drill.
type execution struct {
	*run
	drill    *scenario.Drill
	slot     *slot
	redactor redact.Redactor
	known    template.Values // the run id, the token and what was captured
	credited map[string]bool // ids of the events that earlier steps counted
	marked   []*stepRun      // the steps to ask the provider about
	warnings []string
}

// A stepRun is one step of an execution, gathering its evidence.
type stepRun struct {
	*execution
	*stepEvidence
	values  template.Values
	agentID string
	began   time.Time
	// markers are those of the reported attempt; earlier is the first attempt's, if that was another.
	markers []string
	earlier string
	route   route
}

func unsafeInRunID(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
}

func (r *run) execute(ctx context.Context, d *scenario.Drill, place *slot) *evidence {
	place.take(ctx)
	began := time.Now()
	name := strings.Join(strings.FieldsFunc(d.Name, unsafeInRunID), "-")
	runID := "mockryx-" + name[:min(len(name), 96)] + "-" + strconv.FormatInt(uniqueNanos(), 10)
	x := &execution{
		run: r, drill: d, slot: place, redactor: r.redactor,
		known: template.Values{template.RunID: runID, template.Token: randomLetters(10)},
	}

	steps := make([]stepEvidence, len(d.Steps))
	stopped := ""
	for i := range steps {
		e := &steps[i]
		e.step, e.runID, e.notRun = &d.Steps[i], runID, stopped
		if stopped == "" {
			x.runStep(ctx, e)
		}
		if e.answer.refused != "" {
			stopped = "our credential was refused"
		}
	}
	place.release()
	x.askProvider(ctx)
	return &evidence{drill: d, runID: runID, took: time.Since(began), steps: steps, warnings: x.warnings, redactor: x.redactor}
}

// randomLetters has no digits, so that no PII scanner takes it for a phone or card number.
func randomLetters(n int) string {
	letters := make([]byte, n)
	_, _ = rand.Read(letters) // it never fails
	for i, b := range letters {
		letters[i] = 'a' + b%26
	}
	return string(letters)
}

func (x *execution) runStep(ctx context.Context, e *stepEvidence) {
	for _, name := range e.step.Needs {
		if _, ok := x.known[template.Captured+name]; !ok {
			e.notRun = fmt.Sprintf("%q was not captured", name)
			return
		}
	}
	x.slot.take(ctx)
	s := x.begin(e)
	if err := ctx.Err(); err != nil {
		s.giveUp(ctx, err)
		return
	}
	listeners := s.listen(ctx)
	defer stopAll(listeners)

	switch {
	case e.step.Kind == scenario.KindSignal:
		s.signal(ctx)
	case e.step.Burst > 0:
		s.burst(ctx)
	default:
		s.repeat(ctx)
	}
	e.answered, x.redactor = time.Since(s.began), x.redactor.WithIssued(e.answer.header)
	if own := e.step.Headers["agent_id"]; x.AgentID != "" && own != nil && own.Static() && !allHeld(e.answer.checks) {
		x.warnings = append(x.warnings, fmt.Sprintf("--agent-id replaced the fixed agent id of step %q, which a policy may have to name", e.step.Name))
	}
	if e.answer.sent == nil {
		e.answer.header = nil // no finding can come to need it
	}
	if len(s.markers) > 0 {
		x.marked = append(x.marked, s)
	}
	if len(listeners) > 0 && !e.interrupted && e.trouble == "" && e.answer.matched() && !e.late() {
		x.slot.release()
		s.awaitReactions(ctx, listeners)
	}
	e.took = time.Since(s.began)
}

func (e *stepEvidence) late() bool { return e.attempt > e.step.Expect.WithinRepeats }

func (x *execution) begin(e *stepEvidence) *stepRun {
	s := &stepRun{execution: x, stepEvidence: e, values: maps.Clone(x.known), began: time.Now()}
	e.started = s.began.Sub(x.began)
	if pinned := e.step.Headers["run_id"].Render(s.values); pinned != "" {
		e.runID = strings.TrimSpace(pinned)
	}
	s.values[template.RunID] = e.runID
	s.values[template.Payload] = e.step.Payload.Render(s.values)
	if s.agentID = x.AgentID; s.agentID == "" {
		s.agentID = strings.TrimSpace(e.step.Headers["agent_id"].Render(s.values))
	}
	return s
}
