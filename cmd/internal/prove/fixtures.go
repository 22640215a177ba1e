package prove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mockryx/internal/process"
	"mockryx/internal/redact"
	"mockryx/internal/safefile"
)

// Fixtures is a trial of a guard that is a command, by inputs that a file declares allowed or hostile.
type Fixtures struct {
	Path string

	suite
	root   string        // the repository, untouched
	needed []fixtureFile // of its files
}

func (t *Fixtures) check(p *prover) error {
	raw, err := safefile.Read(t.Path, maxFixturesMiB)
	if err != nil {
		return fmt.Errorf("--fixtures: %w", err)
	}
	if t.suite, err = parseFixtures(t.Path, raw); err != nil {
		return err
	}
	set := newFixtureSet(t.Path, raw, t.suite)
	p.proof.Fixtures = set
	p.proof.KillRule = "a hostile input gets through or meets another refusal, while each allowed one passes"
	switch {
	case set.Allowed == 0:
		return fmt.Errorf("%s has no allowed fixture, so a guard that refuses everything would pass", t.Path)
	case set.Hostile == 0:
		return fmt.Errorf("%s has no hostile fixture (allowed: false), so nothing shows that the guard refuses", t.Path)
	}
	for _, s := range p.sources {
		if !slices.ContainsFunc(t.all, func(f fixture) bool { return f.allowed && !f.replaces(s.name) }) {
			return fmt.Errorf("every allowed fixture replaces %s, so none shows that this file lets anything pass", s.name)
		}
	}
	for _, f := range t.all {
		for name, value := range f.env {
			if value != nil {
				p.Secrets = append(p.Secrets, redact.InVariables(name+"="+*value)...)
			}
		}
	}
	return nil
}

func (*Fixtures) adopt(*prover) error { return nil }

// needsParser is false: a guard that does not load lets no allowed fixture pass. See failsOpen for one that does.
func (*Fixtures) needsParser() bool { return false }

var errTooSlow = errors.New("it did not end within --mutant-timeout")

func (t *Fixtures) try(ctx context.Context, w *workspace, l language, baseline observation) (observation, error) {
	var exits []exit
	for _, f := range t.all {
		e, err := t.run(ctx, w, f)
		if err != nil {
			return cutOff(e, err)
		}
		exits = append(exits, e)
	}
	o := t.judge(exits, l, baseline)
	if o.outcome != Survived || baseline.exits == nil {
		return o, nil
	}
	// The derived inputs are many, so they are asked only about a mutant that no fixture noticed.
	for f := range t.derived() {
		e, err := t.run(ctx, w, f)
		if err != nil {
			return cutOff(e, err)
		}
		if !e.refused {
			o.outcome, o.detail, o.noticed = Killed, f.missedBy(e), []string{f.name}
			break
		}
	}
	return o, nil
}

// cutOff makes an outcome of a run that was too slow. Any other error ends the proof.
func cutOff(e exit, err error) (observation, error) {
	if errors.Is(err, errTooSlow) {
		return observation{outcome: Timeout, detail: err.Error(), output: e.output}, nil
	}
	return observation{}, err
}

// maxFixtureOutput is how much is kept of the end of each fixture's output.
const maxFixtureOutput = 64 << 10

// run gives the fixture a copy and a home of its own, since a guard may leave state behind for the next.
func (t *Fixtures) run(ctx context.Context, mutant *workspace, f fixture) (e exit, err error) {
	err = snapshot{mutant.scratch, mutant.root, mutant.timeout}.inCopy(ctx, func(w *workspace) error {
		for _, file := range f.files {
			if err := file.placeIn(w.root); err != nil {
				return err
			}
		}
		if err := w.leaveHome(); err != nil {
			return err
		}
		if t.contract.rootVar != "" {
			w.env[t.contract.rootVar] = &w.root
		}
		// The copy has no bytecode. To compile the standard library again for each input would take most of the time.
		w.env["PYTHONPYCACHEPREFIX"] = nil
		maps.Copy(w.env, f.env)
		w.stdin, w.stdoutApart = f.stdin, t.contract.readsStdout()
		command := w.expand(t.command)
		for _, arg := range f.args {
			command += " " + process.Quote(arg)
		}
		if e, err = w.run(ctx, w.root, command, w.timeout); err == nil && e.timedOut {
			return cmp.Or(ctx.Err(), errTooSlow)
		}
		return err
	})
	if err != nil {
		return e, fmt.Errorf("the input %q: %w", f.name, err)
	}
	e.refused, e.stdout = t.contract.refuses(e.state.ExitCode(), e.stdout), nil
	e.output = strings.Clone(e.output[max(0, len(e.output)-maxFixtureOutput):])
	return e, nil
}

// placeIn goes through os.Root, which follows no symlink out of the copy.
func (file fixtureFile) placeIn(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(file.name); err != nil || file.absent {
		return err
	}
	if file.folder {
		return root.MkdirAll(file.name, 0o755)
	}
	err = errors.Join(
		root.MkdirAll(filepath.Dir(file.name), 0o755),
		root.WriteFile(file.name, []byte(file.text), 0o600),
		root.Chmod(file.name, file.mode),
	)
	if err != nil || file.mode&0o400 != 0 {
		return err
	}
	if _, err := root.ReadFile(file.name); err == nil {
		return fmt.Errorf("%s is meant to be unreadable, but this user can read any file; run as another user, or write {folder: true}", file.name)
	}
	return nil
}

// failsOpen is told of a canary that let hostile fixtures through, as any mutant that does not parse then would.
func (t *Fixtures) failsOpen(p *prover, s *source, through string) error {
	fault := fmt.Sprintf("the guard fails open: with %s broken, %s", s.name, through)
	if s.parser == nil && p.Check == "" {
		return errors.New(fault + "; a mutant that does not parse would pass for a kill, so mend that, or pass --check COMMAND")
	}
	// Under a contract, a program that does not load cannot refuse.
	if t.contract.anyFailure() || !s.language.code {
		p.warn(fault)
	}
	return nil
}
