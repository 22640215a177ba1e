package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/bridge"
	"mockryx/cmd/internal/transport"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/scenario"
	"mockryx/internal/nearmiss"
	"mockryx/internal/prose"
)

// A Job is one run to make.
type Job struct {
	Settings config.Settings
	Drills   []scenario.Drill
	Baseline *drill.Report // may be nil

	RunID    string        // empty for a fresh one
	Trigger  drill.Trigger // zero for a run by hand
	Quiet    bool          // publish no opening sim_run
	Progress func(done, total int)
	Shared   *drill.Limits // set if other jobs drill the gateway too
}

// LoadDrills loads and selects the drills at paths, or else where the settings say.
func LoadDrills(s config.Settings, paths []string) ([]scenario.Drill, error) {
	if len(paths) == 0 {
		paths = s.Scenarios
	}
	if len(paths) == 0 {
		paths = []string{"scenarios"}
	}
	drills, err := scenario.Load(paths, s.Vars)
	if err != nil {
		return nil, err
	}
	return Select(s, drills)
}

// Select keeps the drills that the settings ask for.
func Select(s config.Settings, drills []scenario.Drill) ([]scenario.Drill, error) {
	drills, err := scenario.Select(drills, scenario.Filter{Tags: s.Tags, Only: s.Only, Skip: s.Skip})
	if err != nil {
		return nil, err
	}
	features := map[string]bool{}
	for i := range drills {
		features[strings.ToLower(drills[i].Requires)] = true
	}
	// Else a slip in --require or in the selection would switch a gate off.
	for _, feature := range s.Require {
		if features[strings.ToLower(feature)] {
			continue
		}
		hint := ""
		if near, ok := nearmiss.Nearest(feature, slices.Sorted(maps.Keys(features))); ok {
			hint = fmt.Sprintf("; did you mean %q?", near)
		}
		return nil, fmt.Errorf("no selected drill requires %q, which --require names%s", feature, hint)
	}
	return drills, nil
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
		if err := r.Publish(ctx, report.Opening(opening, len(job.Drills))); err != nil {
			opening.AddError(fmt.Errorf("publish the opening sim_run: %w", err))
		}
	}
	result, err := runner.Run(ctx, job.Drills)
	if err != nil {
		return nil, err
	}
	result.Warnings = slices.Concat(result.Warnings, correlator.Notes(), job.unusedSettings())
	job.linkTraces(result)
	result.Apply(job.policy())
	return result, nil
}

// Failure returns the report of a job that could not start. It keeps what the baseline remembers.
func (job Job) Failure(err error) *drill.Report {
	result := drill.NewReport()
	job.label(result)
	result.AddError(err)
	result.Apply(job.policy())
	return result
}

func (job Job) label(r *drill.Report) {
	r.RunID, r.Trigger = cmp.Or(job.RunID, r.RunID), cmp.Or(job.Trigger, r.Trigger)
}

// runner returns one that has all that the job needs.
func (r *Session) runner(job Job, correlator *bus.Correlator) (*drill.Runner, error) {
	s := job.Settings
	way, err := transport.New(s)
	if err != nil {
		return nil, err
	}
	runner := &drill.Runner{
		Gateway: s.Gateway, MCPBroker: s.MCPBroker, Targets: s.Targets,
		APIKey: s.APIKey, ClientKey: s.ClientKey, MCPBrokerKey: s.MCPBrokerKey, Headers: http.Header{}, Secrets: []string{s.BusToken},
		AgentID: s.AgentID, Parallel: s.Parallel, Timeout: s.Timeout, Settle: s.Settle, LogWait: s.LogWait, Logs: s.WatchLogs, Agents: map[string]drill.Agent{},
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
		runner.Agents[name] = drill.Agent{URL: a.URL, APIKey: a.APIKey, Body: a.Body, Reply: a.Reply, Trace: a.Trace, Conversation: a.Conversation}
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
	return runner, runner.Check(job.Drills)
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
	for _, a := range job.Settings.Accept {
		p.Accept = append(p.Accept, drill.Acceptance{Drill: a.Drill, Step: a.Step, Cause: drill.Cause(a.Cause), Reason: a.Reason, Until: a.Until})
	}
	return p
}

// unusedSettings points out names that changed nothing, which are most often misspelt.
func (job Job) unusedSettings() (warnings []string) {
	for _, tag := range job.Settings.Tags {
		if _, err := scenario.Select(job.Drills, scenario.Filter{Tags: []string{tag}}); err != nil {
			warnings = append(warnings, fmt.Sprintf("--tag %s selected no drill", tag))
		}
	}
	for _, pattern := range job.Settings.Only {
		if _, err := scenario.Select(job.Drills, scenario.Filter{Only: []string{pattern}}); err != nil {
			warnings = append(warnings, fmt.Sprintf("--only %s selected no drill", pattern))
		}
	}
	readsLogs := func(d scenario.Drill) bool {
		return slices.ContainsFunc(d.Steps, func(s scenario.Step) bool { return s.Expect.NeverLogged != nil })
	}
	if s := job.Settings; len(s.WatchLogs) > 0 && len(s.Only)+len(s.Tags) == 0 && !slices.ContainsFunc(job.Drills, readsLogs) {
		warnings = append(warnings, "--watch-log has no effect: no drill of this run has expect.logs")
	}
	for _, name := range slices.Sorted(maps.Keys(job.Settings.Vars)) {
		if !slices.ContainsFunc(job.Drills, func(d scenario.Drill) bool { return slices.Contains(d.Vars, name) }) {
			warnings = append(warnings, fmt.Sprintf("--var %s has no effect: no drill of this run reads it", name))
		}
	}
	if others := job.onOtherModels(); others != nil {
		warnings = append(warnings, fmt.Sprintf("--var model leaves %s on the model of its vary, such as %q", prose.Plural(len(others), "drill"), others[0]))
	}
	return warnings
}

// onOtherModels returns the model of each drill that reads --var model, and whose variant replaces it with another.
func (job Job) onOtherModels() (models []string) {
	wanted, given := job.Settings.Vars["model"]
	for i := range job.Drills {
		if d := &job.Drills[i]; given && slices.Contains(d.Vars, "model") && cmp.Or(d.Variant.Model, wanted) != wanted {
			models = append(models, d.Variant.Model)
		}
	}
	return models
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
