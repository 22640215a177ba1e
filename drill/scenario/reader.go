package scenario

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"mockryx/internal/yamlwalk"
)

const maxErrorsPerFile = 50

// A reader turns the nodes of one file into drills. Its methods note a fault
// and return a zero value, so that one pass finds every fault. A nil node is
// an absent key.
type reader struct {
	file      string
	json      bool
	lines     []string
	overrides map[string]string
	errs      Errors
	faults    int // counts past maxErrorsPerFile
	expanded  int // the file's size so far, with its aliases and placeholders written out
	aliased   int // how many aliases lead to the node being measured
	scope
}

func (r *reader) position(n *yaml.Node) Position { return Position{r.file, n.Line, n.Column} }

func (r *reader) fail(n *yaml.Node, hint, format string, args ...any) {
	width := utf8.RuneCountInString(n.Value)
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		width += 2
	}
	r.failAt(r.position(n), width, hint, format, args...)
}

func (r *reader) failAt(at Position, width int, hint, format string, args ...any) {
	r.faults++
	if len(r.errs) >= maxErrorsPerFile {
		return
	}
	e := &Error{At: at, Message: fmt.Sprintf(format, args...), Hint: hint, width: width}
	if at.Line >= 1 && at.Line <= len(r.lines) {
		e.line = r.lines[at.Line-1]
	}
	// An alias makes the reader pass the same place again.
	if !slices.ContainsFunc(r.errs, func(old *Error) bool { return *old == *e }) {
		r.errs = append(r.errs, e)
	}
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// entries returns a mapping's keys in order, with << merged in.
func (r *reader) entries(n *yaml.Node, what string) []entry {
	fail := func(n *yaml.Node, format string, args ...any) { r.fail(n, "", format, args...) }
	var all []entry
	for _, e := range slices.Concat(yamlwalk.Mappings(n, what, fail)...) {
		all = append(all, entry{e.Key.Value, e.Key, e.Value})
	}
	return all
}

// fields is a mapping whose keys are known.
type fields struct {
	node    *yaml.Node
	what    string
	entries []entry
}

func (r *reader) fields(n *yaml.Node, what string, known []string) fields {
	f := fields{node: resolve(n), what: what}
	for _, e := range r.entries(n, what) {
		e.name = r.fold(e.name, known)
		switch {
		// FAIL-CLOSED loader-unknown-key
		case !slices.Contains(known, e.name):
			r.fail(e.key, suggest(e.name, known), "unknown key %q in %s", e.name, what)
		// END-FAIL-CLOSED
		case f.get(e.name) != nil:
			r.fail(e.key, "", "duplicate key %q in %s", e.name, what)
		default:
			f.entries = append(f.entries, e)
		}
	}
	return f
}

// fold lets a JSON file write a known key in any case, as the original Mockryx does.
func (r *reader) fold(key string, known []string) string {
	if r.json && slices.Contains(known, strings.ToLower(key)) {
		return strings.ToLower(key)
	}
	return key
}

func (f fields) entry(name string) entry {
	for _, e := range f.entries {
		if e.name == name {
			return e
		}
	}
	return entry{}
}

func (f fields) get(name string) *yaml.Node { return f.entry(name).value }

// optional is get for a key that may be left empty. No check may: it would vanish unnoticed.
func (f fields) optional(name string) *yaml.Node {
	if n := f.get(name); !isNull(n) {
		return n
	}
	return nil
}

func (r *reader) required(f fields, name string) *yaml.Node {
	n := f.optional(name)
	if n != nil && (n.Kind != yaml.ScalarNode || strings.TrimSpace(n.Value) != "") {
		return n
	}
	// A misspelt key has been reported already.
	if f.node != nil && f.node.Kind == yaml.MappingNode && (len(f.entries)*2 >= len(f.node.Content) || r.faults == 0) {
		r.fail(f.node, "", "%s needs %q", f.what, name)
	}
	return nil
}

func (r *reader) items(n *yaml.Node, what string) []*yaml.Node {
	if n != nil && n.Kind != yaml.SequenceNode {
		r.fail(n, "", "%s must be a list", what)
		return nil
	}
	return r.oneOrMany(n)
}

func (r *reader) oneOrMany(n *yaml.Node) []*yaml.Node { return yamlwalk.OneOrMany(n) }

func resolve(n *yaml.Node) *yaml.Node { return yamlwalk.Resolve(n) }

func isNull(n *yaml.Node) bool { return yamlwalk.IsNull(n) }
