// Package prove shows that a test notices each deleted guard.
//
// [Run] takes a [Plan], deletes one marked block at a time in a fresh copy of
// the repository, and puts each mutant on trial: by a [Command], by [Fixtures],
// or by drills against a [Gateway]. Fixtures are first put to the untouched guard,
// with inputs derived from them, and that needs no marked block. Whatever goes wrong is part of the [Proof].
package prove

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mockryx/drill"
)

// DefaultTimeout is how long one run may take, unless the plan says otherwise.
const DefaultTimeout = 5 * time.Minute

// A Plan says what to mutate, and what must notice.
type Plan struct {
	Repo    string
	Files   []string // absolute, or relative to Repo
	Subs    []Sub
	Ignore  []string
	Check   string // a command that checks syntax
	Timeout time.Duration
	Trial   Trial

	Secrets   []string          // masked in what commands print
	Publisher drill.Publisher   // may be nil
	Progress  func(line string) // may be nil
}

// A Trial is a [Command], [Fixtures] or a [Gateway].
type Trial interface {
	// check refuses a trial that cannot work, before anything is copied.
	check(*prover) error
	// adopt takes note of the green baseline, and refuses one against which kills would mean nothing.
	adopt(*prover) error
	// needsParser reports whether a mutant that cannot even load would pass for a kill.
	needsParser() bool
	// try makes one run in a copy. Green is Survived, also for the baseline. An error ends the proof.
	try(ctx context.Context, w *workspace, l language, baseline observation) (observation, error)
}

// An observation is what one run showed.
type observation struct {
	outcome Outcome
	detail  string
	output  string        // of the command
	report  *drill.Report // if drills ran
	exits   []exit        // if fixtures ran, in their order
	noticed []string      // drills or fixtures

	unrecognised bool   // the test failed, but not as a known test runner does
	replacement  string // what stood in the guard's place
}

var errInterrupted = errors.New("the proof was interrupted")

type prover struct {
	Plan
	proof    *Proof
	sources  []*source
	guards   []guard
	snapshot snapshot
	baseline observation
	mutants  []observation
}

// Run carries out the plan. Nothing that it started or copied is left when it returns, even if ctx ends.
func Run(ctx context.Context, plan Plan) *Proof {
	opening := newReport()
	p := &prover{Plan: plan, proof: newProof(opening)}
	p.Timeout, p.Secrets = cmp.Or(p.Timeout, DefaultTimeout), slices.Clone(p.Secrets)

	err := p.load()
	p.proof.AddError(p.announce(ctx, opening))
	if err == nil {
		err = p.prove(ctx)
	}
	if ctx.Err() != nil {
		err = errInterrupted
	}
	p.proof.AddError(err)
	p.compareOriginals()
	p.proof.DurationMS = float64(time.Since(opening.GeneratedAt).Milliseconds())
	p.proof.conclude()
	p.proof.AddError(p.publish(ctx, opening))
	return p.proof
}

// Failure returns the proof of a plan that could not start.
func Failure(err error) *Proof {
	p := newProof(newReport())
	p.AddError(err)
	return p
}

// load reads the files and finds their guards.
func (p *prover) load() (err error) {
	if p.Repo, err = realPath(p.Repo); err != nil {
		return fmt.Errorf("--repo: %w", err)
	}
	for _, name := range p.Files {
		s, err := readSource(p.Repo, name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(p.sources, func(other *source) bool { return other.name == s.name }) {
			continue
		}
		guards, err := s.blocks()
		if err != nil {
			return err
		}
		p.sources, p.guards = append(p.sources, s), append(p.guards, guards...)
		p.proof.Files = append(p.proof.Files, File{Path: filepath.ToSlash(s.name), SHA256: digest(s.text)})
	}
	for i, sub := range p.Subs {
		g, err := sub.locate(p.sources, i+1)
		if err != nil {
			return err
		}
		p.guards = append(p.guards, g)
	}
	nameApart(p.guards)
	for _, g := range p.guards {
		p.proof.Mutants = append(p.proof.Mutants, Mutant{Label: g.label, File: filepath.ToSlash(g.name), Line: g.line, Outcome: NotRun})
	}
	return p.Trial.check(p)
}

func (p *prover) prove(ctx context.Context) (err error) {
	ignored, err := ignoring(p.Ignore)
	if err != nil {
		return err
	}
	if p.snapshot, err = takeSnapshot(ctx, p.Repo, ignored); err != nil {
		return err
	}
	p.snapshot.timeout = p.Timeout
	defer func() { err = errors.Join(err, removeTree(p.snapshot.temp)) }()
	for _, s := range p.sources {
		if _, err := os.Stat(filepath.Join(p.snapshot.root, s.name)); err != nil {
			return fmt.Errorf("%s is left out of the copy; see --ignore", s.name)
		}
	}
	if t, ok := p.Trial.(*Fixtures); ok {
		if err := p.tryInputs(ctx, t); err != nil || p.proof.Baseline != green || len(p.sources) == 0 {
			return err
		}
	}
	if err := p.checkGuards(); err != nil {
		return err
	}
	stages := []func(context.Context) error{
		p.runBaseline, p.chooseParsers, p.runCanaries, p.runMutants, p.confirmBaseline, p.findOverlaps,
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *prover) compareOriginals() {
	for i := range p.proof.Files {
		file := &p.proof.Files[i]
		text, err := os.ReadFile(filepath.Join(p.Repo, file.Path))
		file.Changed = err != nil || digest(text) != file.SHA256
		if file.Changed {
			p.proof.AddError(fmt.Errorf("the original %s changed during the proof; does a command write outside its copy?", file.Path))
		}
	}
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func (p *prover) warn(warnings ...string) { p.proof.Warnings = append(p.proof.Warnings, warnings...) }

func (p *prover) progress(line string) {
	if p.Progress != nil {
		p.Progress(line)
	}
}
