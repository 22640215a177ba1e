package scenario

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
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
	if n = resolve(n); n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n, "", "%s must be a mapping of keys to values", what)
		return nil
	}
	own := make([]entry, 0, len(n.Content)/2)
	var merged []entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.Kind != yaml.ScalarNode:
			r.fail(key, "", "a key in %s must be text", what)
		case key.Tag == "!!merge":
			for _, source := range r.oneOrMany(value) {
				merged = append(merged, r.entries(source, "<<")...)
			}
		// FAIL-CLOSED loader-duplicate-key
		case seen[key.Value]:
			r.fail(key, "", "duplicate key %q in %s", key.Value, what)
		// END-FAIL-CLOSED
		default:
			seen[key.Value] = true
			own = append(own, entry{key.Value, key, value})
		}
	}
	for _, e := range merged {
		if !seen[e.name] {
			seen[e.name] = true
			own = append(own, e)
		}
	}
	return own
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

// oneOrMany reads a list, or a single value as a list of one.
func (r *reader) oneOrMany(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind != yaml.SequenceNode:
		return []*yaml.Node{n}
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = resolve(item)
	}
	return items
}
