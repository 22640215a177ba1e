package prove

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mockryx/internal/process"
)

// parserPatience is the least time that a built-in parser gets: a short --mutant-timeout is meant for the test.
const parserPatience = 5 * time.Minute

// chooseParser picks the first parser that accepts the file and refuses it with
// junk at its end. Any other is missing, or does not speak this file's dialect.
func (p *prover) chooseParser(ctx context.Context, w *workspace, s *source) error {
	for _, candidate := range s.language.parsers {
		spoilt, err := p.parse(ctx, w, s, candidate, slices.Concat(s.text, []byte("\n"+junk+"\n")))
		if err != nil {
			return err
		}
		whole, err := p.parse(ctx, w, s, candidate, s.text)
		if err != nil {
			return err
		}
		if whole == nil && spoilt != nil {
			s.parser = &candidate
			return nil
		}
	}
	return nil
}

// parse writes text as the file, and returns the parser's complaint if it has one.
func (p *prover) parse(ctx context.Context, w *workspace, s *source, with parser, text []byte) (*observation, error) {
	if err := w.write(s.name, text); err != nil {
		return nil, err
	}
	if with.parse != nil {
		if complaint := with.parse(text); complaint != nil {
			return &observation{outcome: Invalid, detail: "it does not parse", output: complaint.Error()}, nil //nolint:nilerr // a result
		}
		return nil, nil
	}
	path := filepath.Join(w.root, s.name)
	command := strings.ReplaceAll(with.command, "{file}", process.Quote(path))
	return w.checkSyntax(ctx, max(p.Timeout, parserPatience), filepath.Dir(path), command, "it does not parse or compile")
}

// fittingReplacements leaves out the no-op where even junk parses: in a here-document it would be one more line of data.
func (p *prover) fittingReplacements(ctx context.Context, w *workspace, g guard) ([]string, error) {
	if g.parser == nil || len(g.replacements) == 1 {
		return g.replacements, nil
	}
	complaint, err := p.parse(ctx, w, g.source, *g.parser, g.mutant(junk+"\n"))
	if complaint == nil {
		return g.replacements[1:], err
	}
	return g.replacements, err
}

func (w *workspace) checkSyntax(ctx context.Context, timeout time.Duration, dir, command, complaint string) (*observation, error) {
	switch e, err := w.run(ctx, dir, command, timeout); {
	case err != nil:
		return nil, err
	case e.timedOut:
		return &observation{outcome: Timeout, detail: "the syntax check did not end in time", output: e.output}, nil
	case !e.state.Success():
		return &observation{outcome: Invalid, detail: complaint, output: e.output}, nil
	default:
		return nil, nil
	}
}

// install writes text as the file, and returns the complaint of the parser or of --check.
func (p *prover) install(ctx context.Context, w *workspace, s *source, text []byte) (*observation, error) {
	if s.parser == nil {
		if err := w.write(s.name, text); err != nil {
			return nil, err
		}
	} else if complaint, err := p.parse(ctx, w, s, *s.parser, text); complaint != nil || err != nil {
		return complaint, err
	}
	return p.runCheck(ctx, w, s)
}

func (p *prover) runCheck(ctx context.Context, w *workspace, s *source) (*observation, error) {
	if p.Check == "" {
		return nil, nil
	}
	command := strings.ReplaceAll(w.expand(p.Check), "{file}", process.Quote(filepath.Join(w.root, s.name)))
	return w.checkSyntax(ctx, p.Timeout, w.root, command, "it fails --check")
}

// requireParsers stops a proof in which a file that does not parse would count as killed.
func (p *prover) requireParsers() error {
	for _, s := range p.sources {
		if s.parser == nil && p.Check == "" && p.Trial.needsParser() {
			return fmt.Errorf("nothing here can check the syntax of %s, so a mutant that does not parse would pass for a kill; pass --check COMMAND or --expect REGEX", s.name)
		}
	}
	return nil
}

// confirmQuoted has the parser agree that each marker which was passed over is in a string, where even junk parses.
func (p *prover) confirmQuoted(ctx context.Context, w *workspace, s *source) error {
	for _, place := range s.quoted {
		if s.parser != nil {
			complaint, err := p.parse(ctx, w, s, *s.parser, place.mutant(junk+"\n"))
			if err != nil {
				return err
			} else if complaint == nil {
				continue
			}
		}
		return fmt.Errorf("%s: cannot tell whether this marker is inside a string; remove it, and if it marks a guard, pass --sub OLD NEW", s.at(place.line))
	}
	return nil
}

func (p *prover) chooseParsers(ctx context.Context) error {
	return p.snapshot.inCopy(ctx, func(w *workspace) error {
		for _, s := range p.sources {
			if err := p.chooseParser(ctx, w, s); err != nil {
				return err
			}
			if err := p.confirmQuoted(ctx, w, s); err != nil {
				return err
			}
		}
		return p.requireParsers()
	})
}
