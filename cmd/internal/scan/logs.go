package scan

import (
	"context"
	"slices"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// inLogs ends the name of the guard that keeps a canary out of the logs. A call may be stopped and still be written down.
const inLogs = "_in_logs"

// logsPart is the name under which they are untested.
const logsPart = "logs"

func (p *pass) readsLogs() bool {
	return len(p.Settings.WatchLogs) > 0 || p.Drill.Lock.Telemetry || p.Exported()
}

// askLogs runs ordinary drills, since a log is read only once it has caught up. Only a canary can be told from its other text.
func (p *pass) askLogs(ctx context.Context) (*drill.Report, error) {
	lock := p.Drill.Lock
	if lock.Logs && len(p.Settings.WatchLogs) == 0 && p.only == nil {
		p.doubt(logsPart, "the lock says that a log is watched, and this run names none; pass --watch-log FILE", answer{})
	}
	var drills []scenario.Drill
	for _, g := range p.guards {
		if g.state != isOn || g.Canary == "" || g.Stops != "" || !p.only.has(g) || !p.readsLogs() {
			continue
		}
		for _, r := range p.surface.mainRoutes() {
			for _, stream := range []string{"false", "true"} {
				v := g.plainOn(r)
				v = scenario.AxisNamed("stream").With(v, stream)
				probe := p.probe(g, v)
				probe.Guard, probe.InLogs = g.Name+inLogs, true
				d := probe.Drill()
				d.Family = scenario.HoleName(p.Drill.Name, probe.Guard, nil)
				d.Name = scenario.HoleName(p.Drill.Name, probe.Guard, scenario.When{"api": r.api, "stream": stream})
				if r.model == g.anchor.Model && p.twin(ctx, p.harmless(v, g.InAnswer), 0).try.Ruling().Served {
					drills = append(drills, *d)
				}
			}
		}
	}
	if p.logsAsked = len(drills) > 0; !p.logsAsked {
		if promised := lock.Logs || lock.Telemetry || p.Renewal != nil && p.Renewal.Logs; promised && p.only == nil {
			p.doubt(logsPart, "no guard on a kind of canary is on, and only a canary can be told from a log's other text", answer{})
		}
		return new(drill.Report), nil
	}
	p.stage("asking what is written down")
	runner := *p.Runner
	runner.Starting, runner.Progress = nil, nil
	report, err := runner.Run(ctx, drills)
	if err != nil {
		return new(drill.Report), err
	}
	report.Results = slices.DeleteFunc(report.Results, func(r drill.Result) bool {
		if r.Status == drill.Inconclusive && ctx.Err() == nil {
			p.doubt(logsPart, r.Reason, answer{})
		}
		return r.Status == drill.Inconclusive || r.Status == drill.NotOffered
	})
	return report, nil
}
