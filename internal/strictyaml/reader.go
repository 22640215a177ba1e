// Package strictyaml reads the YAML and JSON files that people write by hand: drills, settings and fixtures.
// Unknown and doubled keys are faults, aliases and nesting have limits, and each fault shows its place.
package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// MaxErrors is how many faults of one file are reported.
const MaxErrors = 50

// A Reader reads one file. Its methods note a fault and return a zero value,
// so that one pass finds every fault. A nil node is an absent key.
type Reader struct {
	File    string
	JSON    bool // the file is JSON, where a known key may be in any case
	Private bool // any value may be a secret, so the lines that errors quote show only their keys

	Faults   int // so far; it counts past MaxErrors
	Expanded int // the file's size so far, with its aliases written out

	lines  []string
	errs   Errors
	spoilt map[*yaml.Node]bool // the values that have a fault
}

// Errors returns the faults so far, in the order of their lines.
func (r *Reader) Errors() Errors {
	slices.SortStableFunc(r.errs, func(a, b *Error) int { return a.At.Line - b.At.Line })
	return r.errs
}

// Err is [Reader.Errors], or nil if there are none.
func (r *Reader) Err() error {
	if r.Faults == 0 {
		return nil
	}
	return r.Errors()
}

// Position returns where n starts.
func (r *Reader) Position(n *yaml.Node) Position { return Position{r.File, n.Line, n.Column} }

// Fail notes a fault in n. The hint, which may be empty, says what to try.
// A single value shows only its first fault, since the others follow from that.
func (r *Reader) Fail(n *yaml.Node, hint, format string, args ...any) {
	if r.spoilt[n] {
		r.Faults++
		return
	}
	if r.spoilt == nil {
		r.spoilt = map[*yaml.Node]bool{}
	}
	r.spoilt[n] = n.Kind == yaml.ScalarNode
	width := utf8.RuneCountInString(n.Value)
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		width += 2
	}
	r.FailAt(r.Position(n), width, hint, format, args...)
}

// FailAt notes a fault that is so many columns wide.
func (r *Reader) FailAt(at Position, width int, hint, format string, args ...any) {
	r.Faults++
	if len(r.errs) >= MaxErrors {
		return
	}
	e := &Error{At: at, Message: fmt.Sprintf(format, args...), Hint: hint, width: width, private: r.Private}
	if at.Line >= 1 && at.Line <= len(r.lines) {
		e.line = r.lines[at.Line-1]
	}
	// An alias makes the reader pass the same place again.
	if !slices.ContainsFunc(r.errs, func(old *Error) bool { return *old == *e }) {
		r.errs = append(r.errs, e)
	}
}

// An Entry is one key of a mapping and its value. Neither is an alias.
type Entry struct {
	Name       string
	Key, Value *yaml.Node
	Merged     bool // << brought it in
}

// Entries returns a mapping's own keys in order, and then the others that << brings in. Errors call n what.
func (r *Reader) Entries(n *yaml.Node, what string) []Entry {
	if n = Resolve(n); n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.Fail(n, "", "%s must be a mapping of keys to values", what)
		return nil
	}
	var own, merged []Entry
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
		switch {
		case key.Kind != yaml.ScalarNode:
			r.Fail(key, "", "a key in %s must be text", what)
		case key.Tag == "!!merge":
			for _, source := range OneOrMany(value) {
				merged = append(merged, r.Entries(source, "<<")...)
			}
		// FAIL-CLOSED loader-duplicate-key
		case seen[key.Value]:
			r.Fail(key, "", "duplicate key %q in %s", key.Value, what)
		// END-FAIL-CLOSED
		default:
			seen[key.Value] = true
			own = append(own, Entry{Name: key.Value, Key: key, Value: value})
		}
	}
	for _, e := range merged {
		if !seen[e.Name] {
			seen[e.Name], e.Merged = true, true
			own = append(own, e)
		}
	}
	return own
}

// Fields is a mapping whose keys are known.
type Fields struct {
	Node    *yaml.Node
	What    string
	Entries []Entry
}

// Fields reads a mapping that may have only the known keys.
func (r *Reader) Fields(n *yaml.Node, what string, known []string) Fields {
	f := Fields{Node: Resolve(n), What: what}
	for _, e := range r.Entries(n, what) {
		e.Name = r.Fold(e.Name, known)
		switch {
		// FAIL-CLOSED loader-unknown-key
		case !slices.Contains(known, e.Name):
			r.failUnknown(e, what, known)
		// END-FAIL-CLOSED
		case f.Get(e.Name) != nil:
			r.Fail(e.Key, "", "duplicate key %q in %s", e.Name, what)
		default:
			f.Entries = append(f.Entries, e)
		}
	}
	return f
}

func (r *Reader) failUnknown(e Entry, what string, known []string) {
	// In {key:value} the value is a part of the key, and may be a secret.
	if at := strings.IndexAny(e.Name, ":= "); at > 0 && IsNull(e.Value) {
		r.Fail(e.Key, "", "%q in %s needs a colon and a space after it", e.Name[:at], what)
		return
	}
	r.Fail(e.Key, Suggest(strings.ReplaceAll(e.Name, "-", "_"), known), "unknown key %q in %s", e.Name, what)
}

// Fold lets a JSON file write a known key in any case, as the original Mockryx does.
func (r *Reader) Fold(key string, known []string) string {
	if r.JSON && slices.Contains(known, strings.ToLower(key)) {
		return strings.ToLower(key)
	}
	return key
}

// Entry returns the zero value for an absent key.
func (f Fields) Entry(name string) Entry {
	for _, e := range f.Entries {
		if e.Name == name {
			return e
		}
	}
	return Entry{}
}

// Get returns a key's value.
func (f Fields) Get(name string) *yaml.Node { return f.Entry(name).Value }

// Optional is Get for a key that may be left empty. No check may: it would vanish unnoticed.
func (f Fields) Optional(name string) *yaml.Node { return OrNil(f.Get(name)) }

// Required is Get for a key that must have a value.
func (r *Reader) Required(f Fields, name string) *yaml.Node {
	n := f.Optional(name)
	if n != nil && (n.Kind != yaml.ScalarNode || strings.TrimSpace(n.Value) != "") {
		return n
	}
	// A misspelt key has been reported already.
	if f.Node != nil && f.Node.Kind == yaml.MappingNode && (len(f.Entries)*2 >= len(f.Node.Content) || r.Faults == 0) {
		r.Fail(f.Node, "", "%s needs %q", f.What, name)
	}
	return nil
}

// Raw reads a scalar as it is written, so that 1.00 stays 1.00.
func (r *Reader) Raw(n *yaml.Node, what string) (text string) {
	switch {
	case n == nil:
	case n.Kind != yaml.ScalarNode:
		r.Fail(n, "", "%s must be text, not a list or a mapping", what)
		r.spoilt[n] = true
	case IsNull(n):
		r.Fail(n, "", "%s has no value", what)
	case n.Tag == "!!binary":
		if err := n.Decode(&text); err != nil {
			r.Fail(n, "", "%s is not valid base64", what)
		}
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
		r.Fail(n, "put quotes around text that starts with !", "%s has an unknown YAML tag", what)
	default:
		return n.Value
	}
	return text
}

// Items reads a list.
func (r *Reader) Items(n *yaml.Node, what string) []*yaml.Node {
	if n != nil && n.Kind != yaml.SequenceNode {
		r.Fail(n, "", "%s must be a list", what)
		return nil
	}
	return OneOrMany(n)
}

// OneOrMany reads a list, or a single value as a list of one.
func OneOrMany(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind != yaml.SequenceNode:
		return []*yaml.Node{n}
	}
	items := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		items[i] = Resolve(item)
	}
	return items
}

// Resolve returns the node that an alias names, and any other node as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n == nil {
		return nil
	}
	return cmp.Or(n.Alias, n)
}

// IsNull reports whether a value is absent, left empty or written as null.
func IsNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// OrNil takes a null value for an absent one.
func OrNil(n *yaml.Node) *yaml.Node {
	if IsNull(n) {
		return nil
	}
	return n
}
