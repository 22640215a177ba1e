package strictyaml

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"mockryx/internal/decode"
)

// The limits of a file.
const (
	MaxExpanded = 16 << 20
	maxNesting  = 64
)

// Document is [Reader.Documents] for a file that may have only one. It returns nil if there is none.
func (r *Reader) Document(raw []byte) (root *yaml.Node) {
	for document := range r.Documents(raw) {
		if root != nil {
			r.Fail(document, "", "this is a second YAML document, and the file may have only one")
			break
		}
		root = document
	}
	return root
}

// Documents yields each document of a file that is not empty and is within the limits.
func (r *Reader) Documents(raw []byte) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		text, ok := r.decode(raw)
		if !ok {
			return
		}
		if r.JSON {
			if root := r.parseJSON(text); root != nil {
				yield(root)
			}
			return
		}
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					r.failSyntax(err, text)
				}
				return
			}
			root := document.Content[0]
			if !r.withinLimits(root, 1, false) || !IsNull(root) && !yield(root) {
				return
			}
		}
	}
}

// decode returns the file as UTF-8, whatever byte-order mark it starts with.
func (r *Reader) decode(raw []byte) ([]byte, bool) {
	text := decode.Text(raw)
	r.lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range r.lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			r.FailAt(Position{r.File, i + 1, 1}, len(line), "save the file as UTF-8",
				"the text is neither UTF-8 nor UTF-16 with a byte-order mark")
			return nil, false
		}
	}
	return text, true
}

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// failSyntax reports a YAML error. The library gives a line at best, so the caret marks its start.
func (r *Reader) failSyntax(err error, text []byte) {
	line, message := 1, err.Error()
	if m := syntaxError.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = m[2]
	}
	hint := cmp.Or(Suspect(text), "check the indentation and quotes from here on")
	switch anchor := unknownAnchor.FindStringSubmatch(message); {
	case anchor != nil: // the library quotes it, and it may be a secret
		line = 1 + slices.IndexFunc(r.lines, func(l string) bool { return strings.Contains(l, "*"+anchor[1]) })
		message, hint = "a value starts with * and names no anchor", "put quotes around it"
	case strings.HasPrefix(message, "did not find expected ','"):
		line++ // for a { or [ that is not closed, the library counts lines from 0
	case strings.Contains(message, "exceeded max depth"):
		message, hint = tooDeep, ""
	}
	line = min(max(line, 1), len(r.lines))
	source := r.lines[line-1]
	if strings.Contains(source, "${") {
		hint = `inside { } or [ ], put quotes around "${{ ... }}"`
	}
	indent := len(source) - len(strings.TrimLeft(source, " "))
	r.FailAt(Position{r.File, line, indent + 1}, 1, hint, "not valid YAML: %s", message)
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

// Suspect names a likely cause of a syntax error that YAML's own messages do not. It may be empty.
func Suspect(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("```")) || bytes.Contains(text, []byte("\n```")):
		return "remove the Markdown fence"
	case tabIndent.Match(text):
		return "indent with spaces, not tabs"
	case bytes.Contains(text, []byte("\u00a0")):
		return "the file holds a no-break space; type a plain one"
	}
	return ""
}

const tooDeep = "nesting is deeper than the limit of 64"

// withinLimits walks a document as the reader will, through its aliases, and
// stops at the first limit. A cycle of aliases ends at the nesting limit.
func (r *Reader) withinLimits(n *yaml.Node, depth int, aliased bool) bool {
	target := Resolve(n)
	r.Expanded += len(target.Value) + 2 // with a separator, so that empty values cost too
	if aliased = aliased || n != target; aliased {
		r.Expanded += 30 // a copy takes more memory than its text
	}
	switch {
	case r.Expanded > MaxExpanded:
		r.Fail(n, "", "YAML alias expansion is larger than the limit of 16 MiB")
		return false
	case depth > maxNesting && target.Kind != yaml.ScalarNode:
		r.Fail(n, "", tooDeep)
		return false
	}
	for _, child := range target.Content {
		if !r.withinLimits(child, depth+1, aliased) {
			return false
		}
	}
	return true
}
