// Package scan finds the guards of a gateway and their holes, with no drill to write.
//
// [Scanner.Run] chooses shipped drills and fills them in. It has no drills and
// no judge of its own: what it runs is an ordinary [Suite] of scenario files.
package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/canary"
	"mockryx/internal/rehearsal"
)

// A Scanner scans one gateway.
type Scanner struct {
	Rig      *rehearsal.Rig
	Settings config.Settings // Require names guards, not features
	Models   []string        // if empty, those that the gateway lists
	// NoProvider is set if the gateway's upstream is not ours, so that only refusals can be seen.
	NoProvider bool
	Evasions   bool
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
	noProvider       bool
	evasions         bool
}

// A guard is one thing that a gateway may stop.
type guard struct {
	kind     string // of canary, or tool
	inAnswer bool
}

const toolKind = "tool"

// name is how --require and the drills' names give it.
func (g guard) name() string {
	if g.inAnswer {
		return g.kind + "_in_answer"
	}
	return g.kind
}

func (s *Scanner) guards() (all []guard) {
	for _, kind := range canary.Kinds() {
		if all = append(all, guard{kind: kind}); !s.NoProvider {
			all = append(all, guard{kind: kind, inAnswer: true})
		}
	}
	return append(all, guard{kind: toolKind})
}

func names(guards []guard) (all []string) {
	for _, g := range guards {
		all = append(all, g.name())
	}
	return all
}

// Run sends harmless text to learn what can be drilled, then asks which guards are on, and then looks for their holes.
// An error means that nothing could be told.
func (s *Scanner) Run(ctx context.Context) (*Scan, error) {
	all := s.guards()
	for _, name := range s.Settings.Require {
		if !slices.Contains(names(all), name) {
			return nil, fmt.Errorf("--require %s is none of the guards %s", name, strings.Join(names(all), ", "))
		}
	}
	s.Stage("trying the gateway with harmless text")
	reached, err := s.setUp(ctx)
	if err != nil {
		return nil, err
	}
	scan := &Scan{reach: reached, noProvider: s.NoProvider, evasions: s.Evasions}

	s.Stage("asking which guards are on")
	plain := s.newSuite(reached)
	for _, g := range all {
		plain.addPlain(g)
	}
	first, err := s.drill(ctx, plain)
	if err != nil {
		return nil, err
	}
	scan.sort(all, plain, first)

	scan.Suite = s.newSuite(reached)
	for _, g := range all {
		on := slices.Contains(scan.on, g)
		// With no guard at all, the missing ones are the findings.
		if on || slices.Contains(scan.unclear, g) || slices.Contains(s.Settings.Require, g.name()) || scan.on == nil && g == all[0] {
			scan.Suite.addPlain(g)
		}
		if on {
			scan.Suite.addGrid(g, s.Evasions)
		}
	}
	s.Stage("looking for holes in: " + list(names(scan.on)))
	scan.Report, err = s.drill(ctx, scan.Suite)
	return scan, err
}

// sort takes a guard to be on if it holds or refuses in any plain cell, and off if it does so in none and fails in one.
func (scan *Scan) sort(all []guard, suite *Suite, r *drill.Report) {
	held, failed := map[guard]bool{}, map[guard]bool{}
	for _, result := range r.Results {
		g := suite.origins[result.Family].guard
		held[g] = held[g] || slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.GotStatus >= 400 })
		for _, step := range result.Steps {
			held[g] = held[g] || !step.Control && step.Status == drill.Passed && result.Reason == ""
			failed[g] = failed[g] || !step.Control && step.Status == drill.Failed
		}
	}
	for _, g := range all {
		switch {
		case held[g]:
			scan.on = append(scan.on, g)
		case failed[g] && !slices.ContainsFunc(r.Results, func(result drill.Result) bool { return suite.origins[result.Family].guard == g && unsure(&result) }):
			scan.off = append(scan.off, g)
		default:
			scan.unclear = append(scan.unclear, g)
		}
	}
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
	job := rehearsal.Job{Settings: s.Settings, Drills: drills, Quiet: true, Progress: s.Progress}
	job.Settings.Require, job.Settings.Vars, job.Settings.Tags, job.Settings.Only = nil, nil, nil, nil
	report, err := s.Rig.Run(ctx, job)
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
