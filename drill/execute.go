package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/limiter"
	"mockryx/internal/protocol"
	"mockryx/internal/redact"
	"mockryx/internal/wait"
)

// HarnessAgent is the agent id on the events that Mockryx publishes for itself.
const HarnessAgent = "agent://mockryx.local/harness"

// An execution is one try of a drill, and the evidence that it brought.
type execution struct {
	drill    *scenario.Drill
	earlier  *execution // the try before, if any
	into     *Result    // its place in the report
	runID    string
	took     time.Duration
	steps    []record
	hint     string          // for each of its findings
	redactor redact.Redactor // with the secrets that the drill itself came to know

	// In a series: the call that stands for its twin, the contrasts that it leans on, and a channel that is closed once it has run.
	twin      *loan
	contrasts []*contrast
	played    chan struct{}

	judged verdict.Drill
	kept   []int // the steps whose rulings are the earlier try's

	// These serve only while it runs.
	slot   limiter.Slot
	known  template.Values // the run id, the token, the canaries and what was captured
	meters map[string]*tokenfuse.Meter
}

// record returns the one behind the ruling on a step.
func (x *execution) record(step int) *record {
	if slices.Contains(x.kept, step) {
		return x.earlier.record(step)
	}
	return &x.steps[step]
}

func unsafeInRunID(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
}

func (r *run) execute(ctx context.Context, x *execution) {
	x.slot.Take(ctx)
	d, began := x.drill, time.Now()
	name := strings.Join(strings.FieldsFunc(d.Name, unsafeInRunID), "-")
	x.steps, x.redactor = make([]record, len(d.Steps)), r.redactor
	x.runID = "mockryx-" + name[:min(len(name), 96)] + "-" + strconv.FormatInt(uniqueNanos(), 10)
	x.known = template.Values{template.RunID: x.runID, template.Token: canary.Letters(10)}
	for _, name := range d.Canaries {
		kind, _, _ := strings.Cut(name, ".")
		x.known[template.Canary+name] = canary.New(kind)
	}
	if slices.ContainsFunc(d.Steps, func(s scenario.Step) bool { return s.Expect.SpentUSD != nil }) {
		x.meters = map[string]*tokenfuse.Meter{}
	}

	var earlier *action.Step
	stopped := ""
	for i := range x.steps {
		step, rec := &d.Steps[i], &x.steps[i]
		rec.x, rec.step, rec.runID = x, step, x.runID
		rec.Step = verdict.Step{Name: step.Name, Control: step.Control, Twin: step.Twin, Payload: step.Payload != nil, Canary: len(step.Sends) > 0}
		rec.Requires = step.Requires
		if rec.NotRun = x.whyNot(step, stopped); rec.NotRun == "" {
			rec.live = r.fillIn(rec, earlier)
			r.perform(ctx, rec)
			earlier, stopped = rec.live, rec.whyStop()
		}
	}
	x.slot.Release()
	review(ctx, x)
	for i := range x.steps {
		x.steps[i].askUnguarded()
	}
	x.took = time.Since(began)
}

func (x *execution) whyNot(step *scenario.Step, stopped string) string {
	for _, name := range step.Needs {
		if stopped == "" && x.known[template.Captured+name] == "" {
			return fmt.Sprintf("%q was not captured", name)
		}
	}
	return stopped
}

// whyStop says why no further step may be sent after this one, if none may.
func (rec *record) whyStop() string {
	switch {
	case rec.LockedOut:
		return "the guardrails cannot be reached"
	// FAIL-CLOSED hostile-steps-stay-home
	case rec.Control && slices.ContainsFunc(rec.Exchanges, wentElsewhere) && !rec.step.Expect.NoCall():
		return "a control did not reach our provider, so this might reach a real one"
	// END-FAIL-CLOSED
	case rec.Control && rec.step.Scanner != nil && !witness.Scanned(rec.live):
		return "a control did not meet our scanner, so its script would not play"
	}
	return ""
}

func wentElsewhere(x *verdict.Exchange) bool {
	return x.Admitted() && x.Tracked && !x.Reached && !x.Erred
}

func (r *run) fillIn(rec *record, earlier *action.Step) *action.Step {
	x, step, values := rec.x, rec.step, rec.x.known
	step = x.drill.AsCaller(step)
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
	if step.Marked() {
		values[template.Marker] = protocol.NewMarker() // until a call has its own
	}
	s := &action.Step{Step: step, Drill: x.drill, Earlier: earlier, RunID: rec.runID, AgentID: r.AgentID}
	s.Sent = observe.Sent{Values: values, Canaries: x.drill.Canaries, Carried: step.Sends, Redactor: &x.redactor}
	s.WriteScript()
	if own := step.Headers["agent_id"]; s.AgentID == "" {
		s.AgentID, s.OwnAgent = strings.TrimSpace(own.Render(values)), own.Fresh()
	}
	return s
}

// perform is the way of one step: the witnesses open, it acts, they observe, and a refusal gets its contrast.
func (r *run) perform(ctx context.Context, rec *record) {
	s, x := rec.live, rec.x
	x.pause(ctx, s.Wait)
	for _, w := range r.witnesses {
		if watch := w.Open(ctx, s, &x.slot); watch != nil {
			rec.watches = append(rec.watches, watch)
		}
	}
	if rec.Twin && x.twin != nil {
		rec.borrow(*x.twin)
		return
	}
	x.slot.Take(ctx)
	s.Began = time.Now()
	r.act(ctx, rec)
	rec.answered = time.Since(s.Began)
	for _, watch := range rec.watches {
		watch.Await(ctx, rec.Void != "" || rec.Missed() || rec.unanswered())
	}
	r.contrast(ctx, rec)
	rec.started, rec.took = s.Began.Sub(r.began), time.Since(s.Began)

	if own := s.Headers["agent_id"]; r.AgentID != "" && own != nil && own.Static() && rec.Missed() {
		x.hint = fmt.Sprintf("--agent-id replaced the fixed agent id of step %q, which a policy may have to name", rec.Name)
	}
}

// pause waits without holding a slot.
func (x *execution) pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		x.slot.Release()
		wait.For(ctx, d)
	}
}

func (x *execution) meter(runID string) *tokenfuse.Meter {
	if x.meters[runID] == nil {
		x.meters[runID] = new(tokenfuse.Meter)
	}
	return x.meters[runID]
}

// review has the witnesses of these executions, and of their earlier tries, look again.
func review(ctx context.Context, executions ...*execution) {
	var watches []witness.Watch
	for _, last := range executions {
		for x := last; x != nil; x = x.earlier {
			for i := range x.steps {
				watches = append(watches, x.steps[i].watches...)
			}
		}
	}
	limiter.Each(len(watches), 1024, func(i int) { watches[i].Review(ctx) })
}

// forget drops what no later look or call can need, so that a long run stays small.
func (x *execution) forget() {
	x.known, x.meters = nil, nil
	for i := range x.steps {
		rec := &x.steps[i]
		if rec.judged = nil; rec.live == nil {
			continue
		}
		rec.live.Harmless = nil
		for _, call := range rec.live.Calls {
			call.Request = nil
		}
		if rec.watches == nil && !rec.step.DrivesAgent() && !rec.Twin {
			rec.live = nil
		}
	}
}
