package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/prose"
	"mockryx/internal/redact"
)

// A run is the state that the drills of one Runner.Run share.
type run struct {
	*Runner
	access    action.Access
	provider  *witness.Provider
	logs      *witness.Logs
	witnesses []witness.Witness
	redactor  redact.Redactor
	limits    *Limits
	retrying  bool
	began     time.Time
	results   []Result

	mu          sync.Mutex // guards the rest
	signs       signs
	covered     tally
	contrasts   map[contrastKey]*contrast
	done        int
	setupErrors []string
	pastSetup   bool // some call was not stopped by one of those
	answered    bool // the gateway has answered some call
	limited     int  // the 429s that no step expected
}

// Run fires the drills and judges them. It returns an error only if it sent
// nothing. If ctx ends, the report holds what was found until then.
func (r *Runner) Run(ctx context.Context, drills []scenario.Drill) (*Report, error) {
	state, report, err := r.open(ctx, drills)
	if err != nil {
		return nil, err
	}
	defer state.close()
	if r.Progress != nil {
		r.Progress(0, len(drills))
	}
	executions := state.rounds(ctx, drills)
	// One message says more than the same one for each drill.
	if report.Interrupted = ctx.Err() != nil; state.pastSetup || state.setupErrors == nil {
		state.writeUp(executions, report)
	}
	state.conclude(ctx, report, drills)
	return report, nil
}

// open sees that all is there that the drills need, and begins their report.
func (r *Runner) open(ctx context.Context, drills []scenario.Drill) (*run, *Report, error) {
	state, err := r.plan(drills)
	if err != nil {
		return nil, nil, err
	}
	parallel := max(r.Parallel, 1)
	state.limits, state.signs = cmp.Or(r.Shared, NewLimits(parallel, r.Rate)), newSigns(drills)
	state.contrasts, state.covered, state.results = map[contrastKey]*contrast{}, tally{}, make([]Result, len(drills))
	state.access.Client = wire.NewClient(wire.Options{
		Base: r.Transport, Gateway: state.access.Gateway.Host, Pace: state.limits.pace,
		Calls: mostCalls(drills), Parallel: parallel, Timeout: r.timeout(),
	})
	if err := state.probe(ctx, drills); err != nil {
		state.close()
		return nil, nil, err
	}
	report := NewReport()
	state.hideSecrets(report)
	if r.Starting != nil {
		r.Starting(report)
	}
	state.began = time.Now()
	return state, report, nil
}

func (r *run) close() {
	r.logs.Close()
	r.provider.Close()
	r.access.Client.Close()
}

func (r *run) conclude(ctx context.Context, report *Report, drills []scenario.Drill) {
	report.DurationMS, report.Interrupted = milliseconds(time.Since(r.began)), ctx.Err() != nil
	for _, message := range r.setupErrors {
		report.AddError(errors.New(message))
	}
	report.Conclude()
	report.Warnings = append(report.Warnings, r.advice(report, drills)...)
}

// advice names what may have spoilt the run as a whole.
func (r *run) advice(report *Report, drills []scenario.Drill) (lines []string) {
	if r.limited > 0 && report.ExitCode != 0 {
		lines = append(lines, fmt.Sprintf("%s got a 429 that no step expected; pass --rate %s, or the gateway's own limit if you know it",
			prose.Plural(r.limited, "call"), r.access.Client.RateTaken()))
	}
	if r.answered && !r.signs.byHeader && report.Counts().Passed < len(report.Results) && anyStep(drills, tokenfuse.Presumes) {
		lines = append(lines, "some of these drills expect TokenFuse, and no answer had an x-fuse header; for any other gateway, run scenarios/portable")
	}
	return lines
}

// interruption is the reason for all that goes wrong once ctx has ended.
func interruption(ctx context.Context) string {
	if ctx.Err() != nil {
		return verdict.Interrupted
	}
	return ""
}

func mostCalls(drills []scenario.Drill) (calls int) {
	for i := range drills {
		for j := range drills[i].Steps {
			calls += max(drills[i].Steps[j].Repeat, drills[i].Steps[j].Burst)
		}
	}
	return calls
}

// hideSecrets learns the run's secrets, and puts its addresses into the report without them.
func (r *run) hideSecrets(report *Report) {
	keys := append([]string{r.APIKey, r.ClientKey, r.MCPBrokerKey}, r.Secrets...)
	keys = slices.AppendSeq(keys, maps.Values(r.Callers))
	for _, agent := range r.Agents {
		keys = append(keys, agent.APIKey)
	}
	secrets := slices.Clone(keys)
	show := func(u *url.URL) string {
		if u == nil || u.Host == "" {
			return ""
		}
		shown, hidden := redact.URL(u)
		secrets = append(secrets, hidden...)
		return redact.Redactor{}.With(keys...).Text(shown)
	}
	report.Gateway, report.MCPBroker = show(r.access.Gateway), show(r.access.Broker)
	for target := range maps.Values(r.access.Targets) {
		show(target)
	}
	for _, agent := range r.access.Agents {
		show(agent.URL)
	}
	for _, values := range r.Headers {
		for _, value := range values {
			secrets = append(secrets, redact.Parts(value)...)
		}
	}
	r.redactor = r.redactor.With(secrets...)
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
