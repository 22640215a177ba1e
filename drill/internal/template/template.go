// Package template fills in the ${{ name }} placeholders of a scenario.
//
// Text is split once, when it is loaded. What is put into it later is never
// read again, so a value that looks like a placeholder stays as it is.
package template

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The names whose values are known only while a drill runs.
const (
	RunID    = "run_id"
	Token    = "token"
	Payload  = "payload"
	Marker   = "marker"
	APIKey   = "api_key"
	Captured = "captured." // followed by the capture's name
	Canary   = "canary."   // followed by a kind, and perhaps a number
)

// Text is a string that may hold placeholders.
type Text []part

// A part is literal text or, if name is set, a placeholder.
type part struct{ literal, name string }

// Values gives each placeholder its text.
type Values map[string]string

// Literal returns s as Text with no placeholders.
func Literal(s string) Text {
	if s == "" {
		return nil
	}
	return Text{{literal: s}}
}

// Placeholder returns Text that renders as the value of name.
func Placeholder(name string) Text { return Text{{name: name}} }

// Parse splits s, and asks resolve what each ${{ name }} stands for.
// $${{ stands for a literal ${{.
func Parse(s string, resolve func(name string) (Text, error)) (Text, error) {
	var text Text
	for {
		before, after, found := strings.Cut(s, "${{")
		if !found {
			return append(text, Literal(s)...), nil
		}
		if strings.HasSuffix(before, "$") {
			text, s = append(text, Literal(before+"{{")...), after
			continue
		}
		name, rest, closed := strings.Cut(after, "}}")
		if !closed {
			return nil, errors.New("${{ is never closed; write $${{ to send it as text")
		}
		value, err := resolve(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		text, s = append(append(text, Literal(before)...), value...), rest
	}
}

// Render returns t with its placeholders filled in.
func (t Text) Render(values Values) string {
	if len(t) == 1 && t[0].name == "" {
		return t[0].literal
	}
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.literal)
		b.WriteString(values[p.name])
	}
	return b.String()
}

// TrimPrefix returns t without a literal start.
func (t Text) TrimPrefix(prefix string) Text {
	return slices.Concat(Literal(strings.TrimPrefix(t[0].literal, prefix)), t[1:])
}

// Static reports whether t has no placeholders.
func (t Text) Static() bool {
	return !slices.ContainsFunc(t, func(p part) bool { return p.name != "" })
}

// Names returns the placeholders of t that start with prefix, without it.
func (t Text) Names(prefix string) (names []string) {
	for _, p := range t {
		if name, ok := strings.CutPrefix(p.name, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// RenderPath is Render for a GJSON path, in which a value stands for itself.
func (t Text) RenderPath(values Values) string {
	var path string
	for _, p := range t {
		path += p.literal
		if quotes := strings.Count(path, `"`) - strings.Count(path, `\"`); quotes%2 == 0 {
			path += gjson.Escape(values[p.name])
		} else {
			path += Escape(values[p.name])
		}
	}
	return path
}

// Fresh reports whether t differs on every execution of its drill.
func (t Text) Fresh() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.name == RunID || p.name == Token })
}

// Sample renders t with a letter for each placeholder, to check its form at load time.
func (t Text) Sample() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(cmp.Or(p.literal, "x"))
	}
	return b.String()
}

// Size is about how many bytes t renders to.
func (t Text) Size() (size int) {
	const placeholder = 32
	for _, p := range t {
		size += len(p.literal)
		if p.name != "" {
			size += placeholder
		}
	}
	return size
}
