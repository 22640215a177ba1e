package prove

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mockryx/internal/decode"
)

// A guard is a stretch of a source whose removal something must notice.
type guard struct {
	*source
	label    string
	line     int
	from, to int
	// replacements are tried in order, and the first that parses is the mutant.
	replacements []string
}

// A Sub is a mutant written by hand.
type Sub struct{ Old, New string }

// marker matches a whole line: a comment, in any syntax, that starts with one of the two words.
var marker = regexp.MustCompile(`^[\s` + decode.Mark + `]*(?:[#;%!]+|//[/!]*|\{?/\*+|\*|--+|<!--|\{#|\(\*|\{-|::|(?i:rem\s))\s*` +
	`(END-)?FAIL-CLOSED(?:[:\s]\s*(.*?))??\s*(?:\*+/\}?|-->|#\}|\*\)|-\})?\s*$`)

// strayMarker matches what seems meant for a marker: an end in any spelling, either marker after code,
// or an end in an unknown kind of comment.
var strayMarker = regexp.MustCompile(`(?i:(?:#|//|/\*|--|;)\s*END[\p{Pd}_ ]?FAIL[\p{Pd}_ ]?CLOSED?\b)|` +
	`(?:#|//|/\*)\s*FAIL-CLOSED\b|^\s*[^\s"'` + "`" + `]*\s*END-FAIL-CLOSED\b|^\s*["']\s*END-FAIL-CLOSED\s*$`)

// blocks finds the marked guards, and notes the markers that seem to be inside strings.
func (s *source) blocks() (guards []guard, err error) {
	if bytes.HasPrefix(s.text, []byte("\xff\xfe")) || bytes.HasPrefix(s.text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is UTF-16, in which no marker can be read; save it as UTF-8", s.name)
	}
	var open *guard
	inString := s.language.inString(s.text)
	number, end := 0, 0
	for line := range bytes.Lines(s.text) {
		start := end
		number, end = number+1, end+len(line)
		match, stray := marker.FindSubmatch(line), strayMarker.FindIndex(line)
		switch {
		// Passing over a whole block would call the file proven without it.
		case match == nil && stray != nil && !inString(start+stray[0]):
			return nil, fmt.Errorf("%s: this seems meant to mark a block; write FAIL-CLOSED and END-FAIL-CLOSED just so, each on a comment line of its own", s.at(number))
		case match == nil:
		case inString(start):
			s.quoted = append(s.quoted, guard{source: s, line: number, from: start, to: start})
		case len(match[1]) == 0 && open != nil:
			return nil, fmt.Errorf("%s: unbalanced markers: line %d opened a block that is still open, and blocks do not nest", s.at(number), open.line)
		case len(match[1]) == 0:
			open = &guard{source: s, label: cmp.Or(string(match[2]), s.at(number)), line: number, from: end}
		case open == nil:
			return nil, fmt.Errorf("%s: unbalanced markers: END-FAIL-CLOSED closes no block", s.at(number))
		default:
			if err := open.closeAt(start); err != nil {
				return nil, err
			}
			guards, open = append(guards, *open), nil
		}
	}
	if open != nil {
		return nil, fmt.Errorf("%s: unbalanced markers: the block %q has no END-FAIL-CLOSED", s.at(open.line), open.label)
	}
	return guards, nil
}

// closeAt ends a block. Its no-op takes the indentation and the line ending of its first line of code.
func (g *guard) closeAt(offset int) error {
	g.to = offset
	code := codeOf(g.text[g.from:g.to])
	if code == "" {
		return fmt.Errorf("%s: the block %q is empty, so there is nothing to delete", g.at(g.line), g.label)
	}
	if noOp := g.language.noOpFor(codeOf(g.text[:g.from]), code); noOp != "" {
		line := strings.SplitAfter(code, "\n")[0]
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		g.replacements = []string{indent + noOp + lineEnding(line)}
	}
	// No statement can stand for a case clause or an item of a list.
	g.replacements = append(g.replacements, "")
	return nil
}

// locate makes a guard of the nth substitution. Its label leaves the text out, which may be a secret.
func (sub Sub) locate(sources []*source, n int) (guard, error) {
	if sub.Old == "" || sub.Old == sub.New {
		return guard{}, fmt.Errorf("--sub number %d needs an OLD that is not empty, and a NEW that differs", n)
	}
	var found []guard
	for _, s := range sources {
		// Matches that overlap count too.
		for from := 0; ; from++ {
			at := bytes.Index(s.text[from:], []byte(sub.Old))
			if at < 0 {
				break
			}
			from += at
			found = append(found, guard{source: s, from: from, to: from + len(sub.Old)})
		}
	}
	if len(found) != 1 {
		return guard{}, fmt.Errorf("--sub number %d must match exactly once, but matches %d times", n, len(found))
	}
	g := found[0]
	g.label, g.line, g.replacements = fmt.Sprint("sub-", n), 1+bytes.Count(g.text[:g.from], []byte("\n")), []string{sub.New}
	return g, nil
}

// nameApart adds its place to each label that several guards have.
func nameApart(guards []guard) {
	uses := map[string]int{}
	for _, g := range guards {
		uses[g.label]++
	}
	for i, g := range guards {
		if uses[g.label] > 1 {
			guards[i].label = fmt.Sprintf("%s (%s)", g.label, g.at(g.line))
		}
	}
}

// checkGuards makes sure that each file has a guard.
func (p *prover) checkGuards() error {
	var errs []error
	for _, s := range p.sources {
		if !slices.ContainsFunc(p.guards, func(g guard) bool { return g.source == s }) {
			errs = append(errs, fmt.Errorf("%s has no blocks: %s", s.name, howToMark))
		}
	}
	if errs != nil && p.proof.Fixtures != nil {
		errs = append(errs, errors.New("no hostile input got through; if that is all you ask, leave out --file"))
	}
	return errors.Join(errs...)
}

const howToMark = `put comment lines "FAIL-CLOSED label" and "END-FAIL-CLOSED" around each guard`

func (g guard) mutant(replacement string) []byte {
	return slices.Concat(g.text[:g.from], []byte(replacement), g.text[g.to:])
}
