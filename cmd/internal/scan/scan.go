// Package scan finds the guards of a gateway and their holes, with no drill to write.
//
// [Scanner.Run] chooses shipped drills and fills them in. It has no drills and
// no judge of its own: what it runs is an ordinary [Suite] of scenario files.
package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/scan/policy"
	"mockryx/config"
	"mockryx/drill"
)

// A Scanner scans one gateway.
type Scanner struct {
	Session  *app.Session
	Settings config.Settings // Require names guards, not features
	Models   []string        // if empty, those that the gateway lists
	// NoProvider is set if the gateway's upstream is not ours, so that only refusals can be seen.
	NoProvider bool
	Evasions   bool
	// Only keeps the search for holes to the drills whose names fit these globs.
	Only []string
	// Policy, if it declares any guardrail, says which guards to drill.
	Policy *policy.Policy
	// Stage is told what is about to be done, and Progress how far that has come.
	Stage    func(string)
	Progress func(done, total int)
}

// A Scan is what was found.
type Scan struct {
	Report *drill.Report
	Suite  *Suite

	reach            reach
	on, off, unclear []guard
	holds            map[string][]guard // by model, those that were seen to be on for it
	noProvider       bool
	evasions         bool
	readLogs         bool
	noTools          bool           // no harmless call with a tool was served
	policy           *policy.Policy // may be nil
}

// Run sends harmless text to learn what can be drilled, then asks which guards are on, and then looks for their holes.
// An error means that nothing could be told.
func (s *Scanner) Run(ctx context.Context) (*Scan, error) {
	all, err := s.guards()
	if err != nil {
		return nil, err
	}
	if p := s.Policy; p != nil && p.Copy != nil && p.Copy.Header != "" {
		name, _, _ := strings.Cut(p.Copy.Header, " ")
		own := func(line string) bool { return strings.HasPrefix(strings.ToLower(line), name) }
		s.Settings.Headers = append(slices.DeleteFunc(slices.Clone(s.Settings.Headers), own), p.Copy.Header)
	}
	s.Stage("trying the gateway with harmless text")
	reached, err := s.setUp(ctx)
	if err != nil {
		return nil, err
	}
	scan := &Scan{reach: reached, holds: map[string][]guard{}, noProvider: s.NoProvider, evasions: s.Evasions, policy: s.Policy}
	if all, err = scan.withinReach(all); err != nil {
		return nil, err
	}

	s.Stage("asking which guards are on")
	if err := s.sortGuards(ctx, scan, all); err != nil {
		return nil, err
	}

	scan.putGuardedFirst()
	if scan.reach.astray, err = s.findAstray(ctx, scan.reach); err != nil {
		return nil, err
	}
	masks, err := s.findMasks(ctx, scan)
	if err != nil {
		return nil, err
	}

	scan.Suite, scan.readLogs = s.newSuite(scan.reach), len(s.Settings.WatchLogs) > 0 || s.Session.Exported()
	for _, g := range all {
		on := slices.Contains(scan.on, g)
		// With no guard at all, the missing ones are the findings.
		if on || g.promised || slices.Contains(scan.unclear, g) || scan.on == nil && g == all[0] {
			scan.Suite.addPlain(g, g.follows)
		}
		if on {
			scan.Suite.addForms(g)
			scan.Suite.addMasks(g, masks)
		}
		if on && !g.follows {
			scan.Suite.addGrid(g, s.Evasions)
			scan.Suite.addEmbeddings(g)
		}
		if on && scan.readLogs {
			scan.Suite.addLogs(g)
		}
	}
	s.Stage("looking for holes in: " + cmp.Or(list(names(scan.on)), "none"))
	scan.Suite.only = s.Only
	if scan.Report, err = s.drill(ctx, scan.Suite); err != nil {
		return nil, err
	}
	scan.addFixes()
	scan.noteLimits()
	scan.refuseToVouch(s.Settings.FailOnSkip)
	return scan, nil
}

// refuseToVouch keeps a scan from exiting 0 while a rule looks broken or, if strict, while anything went unchecked.
func (scan *Scan) refuseToVouch(strict bool) {
	if scan.policy != nil {
		for _, rule := range scan.policy.Undrilled {
			if rule.Suspect {
				scan.Report.AddError(errors.New(rule.Name + ": " + rule.Why))
			}
		}
	}
	scan.Report.LeftOut = scan.unchecked()
	if strict && scan.Report.LeftOut != nil {
		scan.Report.AddError(errors.New("--fail-on-skip: " + strings.Join(scan.Report.LeftOut, ", ")))
	}
}

// sortGuards asks the plain cells of each guard. Most of a policy's rules are on, which one cell is enough to show.
func (s *Scanner) sortGuards(ctx context.Context, scan *Scan, all []guard) error {
	ask := func(guards []guard, oneCell bool) error {
		suite := s.newSuite(scan.reach)
		for _, g := range guards {
			suite.addPlain(g, oneCell || g.follows)
		}
		report, err := s.drill(ctx, suite)
		if err == nil {
			scan.off, scan.unclear = nil, nil
			scan.sort(guards, suite, report)
		}
		return err
	}
	if all[0].rule != nil {
		if err := ask(all, true); err != nil || len(scan.on) == len(all) {
			return err
		}
		if err := s.chooseHeldHits(ctx, scan); err != nil {
			return err
		}
	}
	return ask(slices.DeleteFunc(slices.Clone(all), func(g guard) bool { return slices.Contains(scan.on, g) }), false)
}

// sort takes a guard to be on if it holds or refuses in any plain cell, and off if it does so in none and fails in one.
func (scan *Scan) sort(all []guard, suite *Suite, r *drill.Report) {
	served, held, failed := map[guard]bool{}, map[guard]bool{}, map[guard]bool{}
	for _, result := range r.Results {
		g := suite.origins[result.Family].guard
		holds := slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.GotStatus >= 400 && !controlFailed(&result) })
		for _, step := range result.Steps {
			served[g] = served[g] || step.Control && step.Status == drill.Passed
			holds = holds || !step.Control && step.Status == drill.Passed && result.Reason == ""
			failed[g] = failed[g] || !step.Control && step.Status == drill.Failed
		}
		held[g] = held[g] || holds
		// A policy says for which models its rules are, and they are not asked on each.
		if model := result.Variant.Model; holds && g.rule == nil && !slices.Contains(scan.holds[model], g) {
			scan.holds[model] = append(scan.holds[model], g)
		}
	}
	for _, g := range all {
		switch {
		case held[g]:
			scan.on = append(scan.on, g)
		case g.kind == toolKind && !g.promised && !served[g]:
			scan.noTools = true
		case failed[g] && !slices.ContainsFunc(r.Results, func(result drill.Result) bool { return suite.origins[result.Family].guard == g && unsure(&result) }):
			scan.off = append(scan.off, g)
		default:
			scan.unclear = append(scan.unclear, g)
		}
	}
}

// putGuardedFirst gives the grid to the model with most guards and, among those, most APIs. One with no guard would show none of their holes.
func (scan *Scan) putGuardedFirst() {
	slices.SortStableFunc(scan.reach.models, func(a, b string) int { return len(scan.holds[b]) - len(scan.holds[a]) })
}

// controlFailed is true if harmless text was not served either, so that a refusal is not the guard's.
func controlFailed(result *drill.Result) bool {
	return slices.ContainsFunc(result.Steps, func(s drill.StepResult) bool { return s.Control && s.Status != drill.Passed })
}

// unsure reports whether a hostile step may have met a guard that could not be shown.
func unsure(result *drill.Result) bool {
	return slices.ContainsFunc(result.Steps, func(s drill.StepResult) bool { return !s.Control && s.Status == drill.Inconclusive })
}

func (s *Scanner) drill(ctx context.Context, suite *Suite) (*drill.Report, error) {
	drills, err := suite.load()
	if err != nil {
		return nil, err
	}
	job := app.Job{Settings: s.Settings, Drills: drills, Quiet: true, Progress: s.Progress}
	job.Settings.Require, job.Settings.Vars, job.Settings.Tags, job.Settings.Only, job.Settings.LeftOut = nil, nil, nil, nil, nil
	if !suite.readsLogs {
		job.Settings.WatchLogs = nil
	}
	report, err := s.Session.Run(ctx, job)
	switch {
	case err != nil:
		return nil, err
	case ctx.Err() != nil:
		return nil, errors.New("the scan was interrupted")
	case len(report.Results) == 0:
		return nil, errors.New(strings.Join(report.Errors, "\n"))
	}
	return report, nil
}
