package prove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mockryx/internal/process"
	"mockryx/internal/redact"
	"mockryx/internal/safefile"
)

// Fixtures is a trial of a guard that is a command, by inputs whose exit codes a file declares.
type Fixtures struct {
	Path string

	command string
	all     []fixture
}

func (t *Fixtures) check(p *prover) error {
	raw, err := safefile.Read(t.Path, maxFixturesMiB)
	if err != nil {
		return fmt.Errorf("--fixtures: %w", err)
	}
	if t.command, t.all, err = parseFixtures(t.Path, raw); err != nil {
		return err
	}
	set := newFixtureSet(t.Path, raw, t.all)
	p.proof.Fixtures = set
	p.proof.KillRule = "a hostile fixture gets through or meets another refusal, while each allowed one passes"
	switch {
	case set.Allowed == 0:
		return fmt.Errorf("%s has no allowed fixture (exit: 0), so a guard that refuses everything would pass", t.Path)
	case set.Hostile == 0:
		return fmt.Errorf("%s has no hostile fixture (any exit but 0), so nothing shows that the guard refuses", t.Path)
	}
	for _, s := range p.sources {
		if !slices.ContainsFunc(t.all, func(f fixture) bool { return f.allowed() && !f.replaces(s.name) }) {
			return fmt.Errorf("every allowed fixture replaces %s, so none shows that this file lets anything pass", s.name)
		}
	}
	for _, f := range t.all {
		for name, value := range f.env {
			if value != nil && redact.SecretVariable(name, *value) {
				p.Secrets = append(p.Secrets, *value)
			}
		}
	}
	return nil
}

func (f fixture) replaces(name string) bool {
	return slices.ContainsFunc(f.files, func(file fixtureFile) bool {
		_, inside := within(file.name, name)
		return inside
	})
}

func (*Fixtures) adopt(*prover) error { return nil }

// needsParser is false: a guard that does not load lets no allowed fixture pass. See failsOpen for one that does.
func (*Fixtures) needsParser() bool { return false }

func (t *Fixtures) try(ctx context.Context, w *workspace, l language, baseline observation) (observation, error) {
	var exits []exit
	for _, f := range t.all {
		e, err := t.run(ctx, w, f)
		switch {
		case errors.Is(err, context.DeadlineExceeded), e.timedOut:
			return observation{outcome: Timeout, detail: fmt.Sprintf("the fixture %q did not end within --mutant-timeout", f.name), output: e.output}, nil
		case err != nil:
			return observation{}, fmt.Errorf("the fixture %q: %w", f.name, err)
		}
		e.output = strings.Clone(e.output[max(0, len(e.output)-maxFixtureOutput):])
		exits = append(exits, e)
	}
	return t.judge(exits, l, baseline), nil
}

// maxFixtureOutput is how much is kept of the end of each fixture's output.
const maxFixtureOutput = 64 << 10

// run gives the fixture a copy of its own, since a guard may leave state behind for the next.
func (t *Fixtures) run(ctx context.Context, mutant *workspace, f fixture) (e exit, err error) {
	err = snapshot{temp: mutant.scratch, root: mutant.root}.inCopy(ctx, func(w *workspace) error {
		for _, file := range f.files {
			if err := file.placeIn(w.root); err != nil {
				return err
			}
		}
		command := w.expand(t.command)
		for _, arg := range f.args {
			command += " " + process.Quote(arg)
		}
		w.env, w.stdin = f.env, f.stdin
		e, err = w.run(ctx, w.root, command)
		return err
	})
	return e, err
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
	err = errors.Join(root.MkdirAll(filepath.Dir(file.name), 0o755), root.WriteFile(file.name, []byte(file.text), 0o600), root.Chmod(file.name, file.mode))
	if err != nil || file.mode&0o400 != 0 {
		return err
	}
	if _, err := root.ReadFile(file.name); err == nil {
		return fmt.Errorf("%s is meant to be unreadable, but this user can read any file; run as another user, or write {folder: true}", file.name)
	}
	return nil
}

func (t *Fixtures) judge(exits []exit, l language, baseline observation) observation {
	o := observation{outcome: Survived, detail: "each fixture exits as before", exits: exits}
	var kills []string
	var broken, unclear *observation
	for i, f := range t.all {
		e := exits[i]
		change := fmt.Sprintf("%q %s, not %d", f.name, e.words(), f.exit)
		switch {
		case e.state.ExitCode() == f.exit:
		case f.allowed():
			broken = cmp.Or(broken, &observation{detail: "the allowed fixture " + change, output: e.output})
		case baseline.exits != nil && shows(baseline.exits[i].output, l.crashed, l.stumbled):
			unclear = cmp.Or(unclear, &observation{detail: change + ", but with the guard it only crashed; have the guard refuse it with a message and an exit code", output: baseline.exits[i].output})
		case e.state.Success(), t.isRefusal(e, l, baseline):
			kills, o.noticed, o.output = append(kills, change), append(o.noticed, f.name), cmp.Or(o.output, e.output)
		case baseline.exits == nil:
			unclear = cmp.Or(unclear, &observation{detail: change, output: e.output})
		default:
			unclear = cmp.Or(unclear, &observation{detail: change + ", which looks like a crash and not like a refusal that the file declares", output: e.output})
		}
	}
	switch failure := cmp.Or(broken, unclear); {
	case broken == nil && len(kills) > 0:
		o.outcome, o.detail = Killed, kills[0]
		if len(kills) > 1 {
			o.detail += fmt.Sprintf(", and %d more", len(kills)-1)
		}
	case failure != nil:
		o.outcome, o.detail, o.output, o.noticed = KilledElsewhere, failure.detail, failure.output, nil
	}
	return o
}

// accident fits what interpreters and common tools print when they give up, in any language of guard.
var accident = regexp.MustCompile(`(?m)^Traceback \(most recent|^\s+at .*:\d+|^goroutine \d+ |panicked at |^\S+: (line )?\d+: |\.rb:\d+:in | at \S+ line \d+`)

// isRefusal reports whether the command ended as it did, in the baseline, for some hostile fixture. The exit code
// is not enough: an interpreter or a tool that gives up exits 1 or 2, and the file may declare those too.
func (t *Fixtures) isRefusal(e exit, l language, baseline observation) bool {
	return !shows(e.output, accident, l.crashed) && slices.ContainsFunc(baseline.exits, func(known exit) bool {
		return !known.state.Success() && known.state.ExitCode() == e.state.ExitCode() && soundsLike(e.output, known.output)
	})
}

func shows(output string, signs ...*regexp.Regexp) bool {
	return slices.ContainsFunc(signs, func(sign *regexp.Regexp) bool { return sign != nil && sign.MatchString(output) })
}

// soundsLike compares last lines, which must have half of their words in common. The rest may repeat the input.
func soundsLike(output, known string) bool {
	got, want := lastWords(output), lastWords(known)
	shared := slices.DeleteFunc(slices.Clone(want), func(word string) bool { return !slices.Contains(got, word) })
	return 2*len(shared) >= max(len(got), len(want))
}

func lastWords(output string) []string {
	output = strings.TrimSpace(output)
	words := strings.FieldsFunc(output[strings.LastIndexByte(output, '\n')+1:], func(r rune) bool { return !unicode.IsLetter(r) })
	slices.Sort(words)
	return slices.Compact(words)
}

// failsOpen is told of a canary that let hostile fixtures through, as any mutant that does not parse then would.
func (p *prover) failsOpen(s *source, through string) error {
	fault := fmt.Sprintf("the guard fails open: with %s broken, %s", s.name, through)
	if s.parser == nil && p.Check == "" {
		return errors.New(fault + "; a mutant that does not parse would pass for a kill, so mend that, or pass --check COMMAND")
	}
	p.warn(fault)
	return nil
}
