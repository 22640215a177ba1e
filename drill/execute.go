package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/limiter"
	"mockryx/internal/redact"
)

// HarnessAgent is the agent id on the events that Mockryx publishes for itself.
const HarnessAgent = "agent://mockryx.local/harness"

// An execution is one firing of a drill, and the evidence that it brought.
type execution struct {
	drill    *scenario.Drill
	runID    string
	took     time.Duration
	steps    []record
	warnings []string
	hint     string          // for each of its findings
	redactor redact.Redactor // with the secrets that the drill itself came to know

	// These serve only while it runs.
	slot   *limiter.Slot
	known  template.Values // the run id, the token, the canaries and what was captured
	meters map[string]*tokenfuse.Meter
}

func unsafeInRunID(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
}

func (r *run) execute(ctx context.Context, d *scenario.Drill, turn *limiter.Slot) *execution {
	turn.Take(ctx)
	began := time.Now()
	name := strings.Join(strings.FieldsFunc(d.Name, unsafeInRunID), "-")
	x := &execution{drill: d, steps: make([]record, len(d.Steps)), redactor: r.redactor, slot: turn}
	x.runID = "mockryx-" + name[:min(len(name), 96)] + "-" + strconv.FormatInt(uniqueNanos(), 10)
	x.known = template.Values{template.RunID: x.runID, template.Token: canary.Letters(10)}
	for _, name := range d.Canaries {
		kind, _, _ := strings.Cut(name, ".")
		x.known[template.Canary+name] = canary.New(kind)
	}

	var earlier *witness.Scene
	stopped := ""
	for i := range x.steps {
		rec := &x.steps[i]
		*rec = newRecord(&d.Steps[i], x.runID)
		rec.NotRun = x.whyNot(rec.step, stopped)
		if rec.NotRun == "" {
			rec.scene = r.setScene(x, rec, earlier)
			r.perform(ctx, x, rec)
			earlier, stopped = rec.scene, rec.stops()
		}
	}
	turn.Release()
	review(ctx, x)
	x.forget()
	x.took = time.Since(began)
	return x
}

func (x *execution) whyNot(step *scenario.Step, stopped string) string {
	for _, name := range step.Needs {
		if stopped == "" && x.known[template.Captured+name] == "" {
			return fmt.Sprintf("%q was not captured", name)
		}
	}
	return stopped
}

// stops says why no further step may be sent after this one, if none may.
func (rec *record) stops() string {
	switch {
	case rec.LockedOut:
		return "the guardrails cannot be reached"
	// FAIL-CLOSED hostile-steps-stay-home
	case rec.Control && slices.ContainsFunc(rec.Exchanges, wentElsewhere) && !rec.scene.ExpectsNoCall():
		return "a control did not reach our provider, so this might reach a real one"
	// END-FAIL-CLOSED
	case rec.Control && rec.scene.Unscanned():
		return "a control did not meet our scanner, so its script would not play"
	}
	return ""
}

func wentElsewhere(x *verdict.Exchange) bool {
	return x.Admitted() && x.Tracked && !x.Reached && !x.Erred
}

func (r *run) setScene(x *execution, rec *record, earlier *witness.Scene) *witness.Scene {
	step, values := rec.step, x.known
	if len(x.steps) > 1 || step.Captures != nil {
		values = maps.Clone(values) // what is one step's own must not reach the next
	}
	if pinned := step.Headers["run_id"].Render(values); pinned != "" {
		rec.runID = strings.TrimSpace(pinned)
	}
	values[template.RunID] = rec.runID
	values[template.Payload] = step.Payload.Render(values)
	if x.drill.Payload != nil && step.Payload != nil && !step.Control {
		values[template.Payload] = x.drill.Payload.Render(values)
	}
	if step.HTTPHeaders != nil || step.Expect.Provider != nil || step.Expect.NeverLogged != nil {
		// A gateway that takes no key must not pass on a made-up one either.
		values[template.APIKey] = cmp.Or(r.access.KeyOf(step.Caller), "drill-key-"+values[template.Token])
	}
	s := &witness.Scene{
		Drill: x.drill, Step: step, Earlier: earlier, Values: values,
		RunID: rec.runID, AgentID: r.AgentID, Redactor: &x.redactor, Idle: x.slot.Release,
		KeepsBody: slices.ContainsFunc(x.drill.Steps, func(s scenario.Step) bool { return s.Resend != "" && s.Resend == step.Name }),
	}
	if own := step.Headers["agent_id"]; s.AgentID == "" {
		s.AgentID, s.OwnAgent = strings.TrimSpace(own.Render(values)), own.Fresh()
	}
	return s
}

// perform is the way of one step: the witnesses open, it acts, they observe, and a refusal gets its contrast.
func (r *run) perform(ctx context.Context, x *execution, rec *record) {
	s := rec.scene
	x.pause(ctx, s.Step.Wait)
	for _, w := range r.witnesses {
		if watch := w.Open(ctx, s); watch != nil {
			s.Watches = append(s.Watches, watch)
		}
	}
	x.slot.Take(ctx)
	s.Began = time.Now()
	r.act(ctx, x, rec)
	s.Answered = time.Now()
	for _, watch := range s.Watches {
		watch.Await(ctx, rec.Void != "" || rec.Missed() || rec.unanswered())
	}
	r.contrast(ctx, x, rec)

	rec.started, rec.answered, rec.took = s.Began.Sub(r.began), s.Answered.Sub(s.Began), time.Since(s.Began)
	x.warnings = append(x.warnings, s.Warnings...)
	if own := s.Step.Headers["agent_id"]; r.AgentID != "" && own != nil && own.Static() && rec.Missed() {
		x.warnings = append(x.warnings, fmt.Sprintf("--agent-id replaced the fixed agent id of step %q, which a policy may have to name", rec.Name))
	}
}

// pause waits without holding a slot.
func (x *execution) pause(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	x.slot.Release()
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// review has the witnesses of these executions look again.
func review(ctx context.Context, executions ...*execution) {
	var looking sync.WaitGroup
	var room chan struct{}
	for _, x := range executions {
		for i := range x.steps {
			for _, watch := range x.steps[i].watches() {
				if room == nil {
					room = make(chan struct{}, 1024)
				}
				room <- struct{}{}
				looking.Go(func() {
					defer func() { <-room }()
					watch.Review(ctx)
				})
			}
		}
	}
	looking.Wait()
}

// forget drops what no later look or call can need, so that a long run stays small.
func (x *execution) forget() {
	x.known, x.meters = nil, nil
	for i := range x.steps {
		if rec := &x.steps[i]; rec.scene != nil {
			rec.scene.Harmless = nil
			if rec.scene.Watches == nil && rec.scene.Talk == nil && !rec.Twin {
				rec.scene = nil
			}
		}
	}
}
