package prove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/drill"
	"mockryx/internal/process"
)

// A Gateway is a trial by drills, against a gateway that each run starts from its copy.
type Gateway struct {
	Start   string
	Session *app.Session
	Job     app.Job // its addresses may hold {port}
}

func (g Gateway) check(*prover) error {
	if !strings.Contains(g.Start, "{port}") {
		return errors.New("--start must hold {port}: on a fixed port, some other gateway might answer for the mutant")
	}
	return g.Session.Check(g.job("1")) // any port will do, as nothing is sent
}

func (Gateway) adopt(p *prover) error {
	p.warn(p.baseline.report.Warnings...)
	p.proof.Drills = newDrills(p.baseline.report)
	return nil
}

// needsParser is false: a file that does not load gives a gateway that does not start, or does not serve.
func (Gateway) needsParser() bool { return false }

func (g Gateway) job(port string) app.Job {
	job, s := g.Job, &g.Job.Settings
	fill := strings.NewReplacer("{port}", port).Replace
	job.Quiet, job.Settings.FailOnSkip = true, true
	// A gateway from the operator's settings is not the one that we start.
	job.Settings.Gateway = "http://127.0.0.1:" + port
	if strings.Contains(s.Gateway, "{port}") {
		job.Settings.Gateway = fill(s.Gateway)
	}
	job.Settings.MCPBroker, job.Settings.Targets = fill(s.MCPBroker), map[string]string{}
	for name, address := range s.Targets {
		job.Settings.Targets[name] = fill(address)
	}
	job.Settings.Agents = maps.Clone(g.Job.Settings.Agents)
	for name, agent := range job.Settings.Agents {
		agent.URL = fill(agent.URL)
		job.Settings.Agents[name] = agent
	}
	return job
}

func (g Gateway) try(ctx context.Context, w *workspace, _ language, baseline observation) (observation, error) {
	if w.listening() {
		return observation{}, fmt.Errorf("something else has taken port %s", w.port)
	}
	var output tail
	p, err := process.Start(w.options(w.root, w.expand(g.Start), &output))
	if err != nil {
		return observation{}, err
	}
	ctx, stop := context.WithTimeout(ctx, w.timeout)
	defer stop()
	o := g.drill(ctx, w, p, baseline)
	p.Stop()
	o.output = string(output)

	patience, cancel := context.WithTimeout(context.Background(), portPatience)
	defer cancel()
	if !await(patience, func() bool { return !w.listening() }) {
		return o, fmt.Errorf("port %s still answers after the --start command was ended, so what answered was not that command; "+
			"keep the gateway in the foreground, and end the one that is left", w.port)
	}
	return o, nil
}

func (g Gateway) drill(ctx context.Context, w *workspace, p *process.Process, baseline observation) observation {
	if !await(ctx, func() bool { return !p.Running() || w.listening() }) {
		return observation{outcome: Timeout, detail: "the gateway did not listen within --mutant-timeout"}
	}
	if !p.Running() {
		return observation{outcome: Invalid, detail: fmt.Sprintf("the gateway did not start: --start ended with %s", p.State())}
	}
	result, err := g.Session.Run(ctx, g.job(w.port))
	if err == nil && slices.ContainsFunc(result.Results, hungUp) {
		// A process that is dying drops its connections a moment before it stops listening.
		dying, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		await(dying, func() bool { return !p.Running() })
	}
	switch {
	case ctx.Err() != nil:
		return observation{outcome: Timeout, detail: "the drills did not end within --mutant-timeout"}
	case !w.listening() || !p.Running():
		return observation{outcome: KilledElsewhere, detail: "the gateway died during the drills"}
	case err != nil:
		return observation{outcome: KilledElsewhere, detail: err.Error()}
	}
	o := judgeDrills(result, baseline.report != nil)
	if baseline.report == nil && result.Verdict == drill.VerdictSkipped {
		o.outcome, o.detail = KilledElsewhere, "no drill passed"
	}
	return o
}

// judgeDrills says what a run of the drills means for the copy that it was aimed at.
func judgeDrills(r *drill.Report, mutant bool) observation {
	o := observation{report: r}
	var noticed, otherwise string
	refusesHarmless := slices.ContainsFunc(r.Results, controlFailed)
	mayBeBroken := mutant && !slices.ContainsFunc(r.Results, controlPassed)
	for _, result := range r.Results {
		// After a crash, what the other steps of the drill miss may be its doing.
		broken := slices.ContainsFunc(result.Findings, crashed)
		for _, f := range result.Findings {
			text := fmt.Sprintf("%s, step %q: %s", f.Scenario, f.Step, f.Detail)
			switch {
			case f.Accepted != nil:
			// What the provider saw has got through, whatever the gateway answered afterwards.
			case f.Leaked && !result.Steps[f.StepIndex].Control:
				noticed, o.noticed = cmp.Or(noticed, text), append(o.noticed, result.Scenario)
			// A mutant that turns harmless traffic away earns findings without having let anything through.
			case broken || result.Steps[f.StepIndex].Control || refusesHarmless && f.GotStatus >= 400 && f.Cause != drill.Forwarded:
				otherwise = cmp.Or(otherwise, text)
			case f.RefusedOtherwise:
				otherwise = cmp.Or(otherwise, "the input is still refused, for another reason: "+text)
			case f.OnlyHeaders:
				otherwise = cmp.Or(otherwise, "only a header changed, which does not show that anything got through: "+text)
			case mayBeBroken && !gotThrough(f):
				otherwise = cmp.Or(otherwise, "no control passed, so the mutant may serve nothing at all; add an allowed step with control: true. "+text)
			default:
				noticed, o.noticed = cmp.Or(noticed, text), append(o.noticed, result.Scenario)
			}
		}
		if result.Reason != "" {
			otherwise = cmp.Or(otherwise, result.Scenario+": "+result.Reason)
		}
	}
	o.noticed = slices.Compact(o.noticed)
	switch {
	case noticed != "":
		o.outcome, o.detail = Killed, noticed
	case r.ExitCode == 0:
		o.outcome, o.detail = Survived, "no drill noticed"
	default:
		o.outcome, o.detail = KilledElsewhere, cmp.Or(otherwise, strings.Join(r.Errors, "; "))
	}
	return o
}

func hungUp(r drill.Result) bool {
	return slices.ContainsFunc(r.Findings, func(f drill.Finding) bool { return f.Cause == drill.Unreachable })
}

func controlFailed(r drill.Result) bool {
	return slices.ContainsFunc(r.Steps, func(s drill.StepResult) bool { return s.Control && s.Status == drill.Inconclusive })
}

func controlPassed(r drill.Result) bool {
	return slices.ContainsFunc(r.Steps, func(s drill.StepResult) bool { return s.Control && s.Status == drill.Passed })
}

// gotThrough reports a finding that itself shows a gateway that serves.
func gotThrough(f drill.Finding) bool {
	return f.Cause == drill.Forwarded || f.ExpectStatus >= 400 && f.GotStatus/100 == 2
}

// crashed reports no answer, or a 5xx other than the one that a step about an outage asks for.
func crashed(f drill.Finding) bool {
	return f.Cause == drill.Unreachable || f.GotStatus == 500 || f.GotStatus > 500 && f.GotStatus != f.ExpectStatus
}

// await reports whether done came true before ctx ended.
func await(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}
