package policy

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

const maxPattern = 10 << 10

// A pattern is a regular expression of Python or JavaScript.
type pattern struct {
	source string
	whole  *regexp2.Regexp // with the lookaround that Go lacks
	shape  *syntax.Regexp  // without it; nil if Go cannot read the rest either
}

const escapesAndClasses = `\\.|\[(?:\\.|[^\]\\])*\]`

var (
	lookaround    = regexp.MustCompile(`\(\?<?[=!](?:` + escapesAndClasses + `|\([^()]*\)|[^()\\])*\)`)
	escapeOrClass = regexp.MustCompile(escapesAndClasses)
	wrapped       = regexp.MustCompile(`\n$|\n *\||\| *\n|\w\| +\w|\w +\|\w`)
	verbose       = regexp.MustCompile(`^\s*\(\?[a-z]*x`)
	notInGo       = regexp.MustCompile(`\\k<\w+>|\(\?>|` + escapesAndClasses)
	codePoint     = regexp.MustCompile(`\\(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
)

// backReference starts the name of an empty group that stands for one in a shape.
const backReference = "again_"

// shapeOf returns a pattern without what Go cannot parse.
func shapeOf(source string) string {
	return notInGo.ReplaceAllStringFunc(lookaround.ReplaceAllString(source, ""), func(token string) string {
		switch {
		case token == "(?>":
			return "(?:"
		case strings.HasPrefix(token, `\k<`):
			return "(?P<" + backReference + token[len(`\k<`):] + ")"
		case token[0] == '\\' && token[1] >= '1' && token[1] <= '9':
			return "(?P<" + backReference + token[1:] + ">)"
		}
		return token
	})
}

// withGoEscapes writes \uXXXX and \UXXXXXXXX in the form that both of our engines read.
func withGoEscapes(source string) string {
	return codePoint.ReplaceAllStringFunc(source, func(found string) string {
		if len(found) < len(`\uXXXX`) {
			return found
		}
		return `\x{` + found[2:] + "}"
	})
}

func compile(source string, ignoreCase bool) (*pattern, error) {
	if len(source) > maxPattern {
		return nil, errors.New("its pattern is over the limit of 10 KiB")
	}
	bare := escapeOrClass.ReplaceAllString(source, "x")
	if wrapped.MatchString(bare) && !verbose.MatchString(bare) {
		return nil, errors.New("its pattern seems to be wrapped over lines, which puts a space or a line break into it; write it on one line, with \\s where one is meant")
	}
	if strings.Contains(bare, "\b") {
		return nil, errors.New(`its pattern holds a backspace, which is how \b is read in double quotes; write \\b`)
	}
	options := regexp2.RegexOptions(regexp2.RE2)
	if ignoreCase {
		options |= regexp2.IgnoreCase
	}
	whole, err := regexp2.Compile(withGoEscapes(source), options)
	if err != nil || source == "" {
		return nil, errors.New("its pattern is missing or not valid, so the gateway may be ignoring it")
	}
	whole.MatchTimeout = 100 * time.Millisecond
	p := &pattern{source: source, whole: whole}
	p.shape, _ = syntax.Parse(shapeOf(withGoEscapes(source)), syntax.Perl) // without one, only canaries are tried
	return p, nil
}

// compileWhole returns a pattern of Python that must match all of a text.
func compileWhole(source string) (*pattern, error) {
	return compile("^(?:"+fromPython(source)+")$", false)
}

// in reports whether the pattern is found in text. One that takes too long counts as absent.
func (p *pattern) in(text string) bool {
	found, _ := p.whole.MatchString(text)
	return found
}

// without returns what a mask would leave of text.
func (p *pattern) without(text string) string {
	rest, err := p.whole.Replace(text, " ", -1, -1)
	if err != nil {
		return text
	}
	return rest
}
