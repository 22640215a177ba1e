package scenario

import (
	"bytes"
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

// documents yields each document of a file that is not empty and is within the limits.
func (r *reader) documents(raw []byte) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		text, ok := r.decode(raw)
		if !ok {
			return
		}
		if r.json {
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
					r.failSyntax(err)
				}
				return
			}
			root := document.Content[0]
			if !r.withinLimits(root, 1) || !isNull(root) && !yield(root) {
				return
			}
		}
	}
}

// decode returns the file as UTF-8, whatever byte-order mark it starts with.
func (r *reader) decode(raw []byte) ([]byte, bool) {
	text := decode.Text(raw)
	r.lines = strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range r.lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			r.failAt(Position{r.file, i + 1, 1}, len(line), "save the file as UTF-8", "the text is neither UTF-8 nor UTF-16 with a byte-order mark")
			return nil, false
		}
	}
	return text, true
}

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

// failSyntax reports a YAML error. The library gives a line at best, so the caret marks its start.
func (r *reader) failSyntax(err error) {
	line, message := 1, err.Error()
	if m := syntaxError.FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		if strings.HasPrefix(m[2], "did not find expected ','") {
			line++ // for a { or [ that is not closed, the library counts lines from 0
		}
		line, message = min(max(line, 1), len(r.lines)), m[2]
	}
	if strings.Contains(message, "exceeded max depth") {
		r.failAt(Position{r.file, line, 1}, 1, "", tooDeep)
		return
	}
	source := r.lines[line-1]
	indent := len(source) - len(strings.TrimLeft(source, " "))
	hint := "check the indentation and quotes from here on"
	switch {
	case strings.HasPrefix(source[indent:], "\t") || strings.Contains(message, "tab character"):
		hint = "indent with spaces, not tabs"
	case strings.HasPrefix(source, "```"):
		hint = "remove the Markdown fence"
	case slices.ContainsFunc(r.lines, func(l string) bool { return strings.Contains(l, ":\u00a0") }):
		hint = "a colon in this file is followed by a no-break space; type a plain one"
	case strings.Contains(source, "${{"):
		hint = `inside { } or [ ], put quotes around "${{ ... }}"`
	}
	r.failAt(Position{r.file, line, indent + 1}, 1, hint, "not valid YAML: %s", message)
}

const tooDeep = "nesting is deeper than the limit of 64"

// withinLimits walks a document as the reader will, through its aliases, and
// stops at the first limit. A cycle of aliases ends at the nesting limit.
func (r *reader) withinLimits(n *yaml.Node, depth int) bool {
	target := resolve(n)
	r.expanded += len(target.Value) + 2 // with a separator, so that empty values cost too
	if n != target {
		r.aliased++
		defer func() { r.aliased-- }()
	}
	if r.aliased > 0 {
		r.expanded += 30 // a copy takes more memory than its text
	}
	switch {
	case r.expanded > maxExpandedBytes:
		r.fail(n, "", "YAML alias expansion is larger than the limit of 16 MiB")
		return false
	case depth > maxNesting && target.Kind != yaml.ScalarNode:
		r.fail(n, "", tooDeep)
		return false
	}
	for _, child := range target.Content {
		if !r.withinLimits(child, depth+1) {
			return false
		}
	}
	return true
}
