package app

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/bridge"
	"mockryx/cmd/internal/scan"
	"mockryx/cmd/internal/transport"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/scenario"
)

// A Job is one run to make.
type Job struct {
	Settings config.Settings
	Drills   []scenario.Drill
	Scope    Scope         // zero if the drills are not from files
	Baseline *drill.Report // may be nil
	Scan     scan.Options  // for the locks among its drills

	RunID    string        // empty for a fresh one
	Trigger  drill.Trigger // zero for a run by hand
	Quiet    bool          // publish no opening sim_run
	Earlier  time.Time     // if not zero, an earlier try may have published it since then
	Progress func(done, total int)
	Shared   *drill.Limits // set if other jobs drill the gateway too

	loaded []scenario.Drill // before any filter
}

// Check returns an error if the job needs something that it was not given. It sends nothing.
func (r *Session) Check(job Job) error {
	_, err := r.runner(job, bus.NewCorrelator())
	return err
}

// Run drills, judges and applies the operator's policy. It publishes the opening
// sim_run; the closing events are the caller's, who may have to store the report
// first. An error means that no drill was sent.
func (r *Session) Run(ctx context.Context, job Job) (*drill.Report, error) {
	// A correlator of its own, so that "heard during this run" means this run.
	correlator := bus.NewCorrelator()
	defer correlator.Close()
	runner, err := r.runner(job, correlator)
	if err != nil {
		return nil, err
	}
	if err := r.listen(ctx, job, correlator); err != nil {
		return nil, err
	}
	runner.Starting = func(opening *drill.Report) {
		job.label(opening)
		if job.Quiet {
			return
		}
		if err := r.PublishOnce(ctx, job.Earlier, report.Opening(opening, len(job.Drills))); err != nil {
			opening.AddError(fmt.Errorf("publish the opening sim_run: %w", err))
		}
	}
	result, err := r.drill(ctx, job, runner)
	if err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, correlator.Notes()...)
	result.Command = r.Command
	for i := range result.Results {
		if one := &result.Results[i]; r.Command == nil && one.Status != drill.Passed { // an agent's command repeats nothing
			one.Flags = slices.Clone(job.Settings.Chosen)
		}
	}
	job.noteFlags(result)
	job.linkTraces(result)
	result.Apply(job.policy())
	return result, nil
}

// Failure returns the report of a job that could not start. It keeps what the baseline remembers.
func (job Job) Failure(err error) *drill.Report {
	result := drill.NewReport()
	job.label(result)
	result.AddError(err)
	job.Scope = Scope{} // it has lost no drill, since it looked for none
	result.Apply(job.policy())
	return result
}

func (job Job) label(r *drill.Report) {
	r.RunID, r.Trigger = cmp.Or(job.RunID, r.RunID), cmp.Or(job.Trigger, r.Trigger)
	r.Subfolders = job.Scope.Subfolders
	if dashboard := job.Settings.DashboardURL; dashboard != "" {
		r.URL = strings.TrimRight(dashboard, "/") + "/run?id=" + r.RunID
	}
}

// runner returns one that has all that the job needs.
func (r *Session) runner(job Job, correlator *bus.Correlator) (*drill.Runner, error) {
	s := job.Settings
	way, err := transport.New(s)
	if err != nil {
		return nil, err
	}
	runner := &drill.Runner{
		Gateway: s.Gateway, MCPBroker: s.MCPBroker, Targets: s.Targets, Routes: s.Routes, Commands: s.Commands, Dir: s.Dir,
		APIKey: s.APIKey, ClientKey: s.ClientKey, MCPBrokerKey: s.MCPBrokerKey, Headers: http.Header{}, Secrets: s.OtherSecrets(),
		AgentID: s.AgentID, Parallel: s.Parallel, Timeout: s.Timeout, Settle: s.Settle, LogWait: s.LogWait, Logs: s.WatchLogs, NoPromptLog: s.NoPromptLog, Agents: map[string]drill.Agent{},
		Transport: way, Rate: s.Rate, Shared: job.Shared, Callers: map[string]string{}, Provider: r.provider, Progress: job.Progress,
	}
	for _, line := range s.Headers {
		name, value, _ := strings.Cut(line, ":")
		runner.Headers.Add(name, strings.TrimSpace(value))
	}
	for name, caller := range s.Callers {
		runner.Callers[name] = caller.APIKey
	}
	for name, a := range s.Agents {
		runner.Agents[name] = drill.Agent{
			URL: a.URL, Command: a.Command, APIKey: a.APIKey,
			Body: a.Body, Reply: a.Reply, Trace: a.Trace, Conversation: a.Conversation,
		}
	}
	for source, key := range s.Correlate {
		if key == "agent_id" {
			runner.ByAgentID = append(runner.ByAgentID, source)
		}
	}
	if r.Bus != nil {
		runner.Watcher = bridgedWatcher{correlator, bridge.OpenRoll(r.Bus, s.EventSubject), time.Now()}
	} else if len(s.WatchEvents) > 0 {
		runner.Watcher = correlator
	}
	if r.Publishes() {
		runner.Publisher = r
	}
	for i, text := range s.Refusals {
		refusal, err := scenario.ParseRefusal(fmt.Sprintf("refusals[%d]", i+1), text)
		if err != nil {
			return nil, err
		}
		runner.Refusals = append(runner.Refusals, refusal)
	}
	searches, drills := r.split(job, runner)
	for _, search := range searches {
		drills = append(drills, *search.Needs())
	}
	return runner, runner.Check(drills)
}

// listen starts listening, if any step awaits an event.
func (r *Session) listen(ctx context.Context, job Job, correlator *bus.Correlator) error {
	if !job.awaitsEvents() {
		return nil
	}
	if r.Bus != nil {
		if err := correlator.FollowBus(ctx, r.Bus); err != nil {
			return err
		}
	}
	if paths := job.Settings.WatchEvents; len(paths) > 0 {
		return tail.Follow(correlator, paths)
	}
	return nil
}

func (job Job) awaitsEvents() bool {
	for _, d := range job.Drills {
		for i := range d.Steps {
			if len(d.Steps[i].Expect.Events) > 0 {
				return true
			}
		}
	}
	return false
}

func (job Job) policy() drill.Policy {
	p := drill.Policy{FailOnSkip: job.Settings.FailOnSkip, Require: job.Settings.Require, Baseline: job.Baseline, LeftOut: job.Settings.LeftOut}
	p.Retired, p.Loaded, p.InScope = job.Settings.Retired, job.Scope.Loaded, job.Scope.Paths.Cover
	for _, a := range job.Settings.Accept {
		p.Accept = append(p.Accept, drill.Acceptance{Drill: a.Drill, Step: a.Step, Cause: drill.Cause(a.Cause), Reason: a.Reason, Until: a.Until})
	}
	return p
}

func (job Job) linkTraces(r *drill.Report) {
	for i := range r.Results {
		result := &r.Results[i]
		if job.Settings.TraceURL == "" || len(result.Steps) == 0 {
			continue
		}
		// Each agent step has a trace of its own. The one to look at is the first that did not pass, or else the last.
		traceID := ""
		for _, step := range result.Steps {
			if step.Transcript == nil {
				continue
			}
			traceID = step.Transcript.TraceID
			if step.Status != drill.Passed {
				break
			}
		}
		result.TraceURL = job.Settings.TraceLink(cmp.Or(result.Steps[0].RunID, result.RunID), traceID)
	}
}
