package template

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// RenderJSON returns a copy of a JSON tree in which every Text is a string.
func RenderJSON(tree any, values Values) any {
	return MapLeaves(tree, func(t Text) any { return t.Render(values) })
}

// MapLeaves returns a copy of a JSON tree in which each leaf of one type is replaced.
func MapLeaves[Leaf any](tree any, replace func(Leaf) any) any {
	switch node := tree.(type) {
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = MapLeaves(item, replace)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(node))
		for key, member := range node {
			members[key] = MapLeaves(member, replace)
		}
		return members
	case Leaf:
		return replace(node)
	}
	return tree
}

// Encode returns a rendered tree as compact JSON. Text is not escaped beyond need.
func Encode(tree any) []byte { return Values(nil).Encode(tree) }

// Encode renders a tree and encodes it, in one pass and with no copy.
func (v Values) Encode(tree any) []byte { return v.appendJSON(make([]byte, 0, 128), tree) }

func (v Values) appendJSON(out []byte, tree any) []byte {
	switch node := tree.(type) {
	case Text:
		return appendString(out, node.Render(v))
	case string:
		return appendString(out, node)
	case []any:
		if len(node) == 0 {
			break
		}
		before := byte('[')
		for _, item := range node {
			out, before = v.appendJSON(append(out, before), item), ','
		}
		return append(out, ']')
	case map[string]any:
		if len(node) == 0 {
			break
		}
		keys, before := make([]string, 0, 8), byte('{')
		for key := range node {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			out, before = v.appendJSON(append(appendString(append(out, before), key), ':'), node[key]), ','
		}
		return append(out, '}')
	}
	return appendByLibrary(out, tree)
}

// appendString needs no encoder for a text with nothing to escape, as most are.
func appendString(out []byte, s string) []byte {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return appendByLibrary(out, s)
	}
	return append(append(append(out, '"'), s...), '"')
}

// Escape returns a text as it stands between the quotes of a JSON string.
func Escape(s string) string {
	quoted := Encode(s)
	return string(quoted[1 : len(quoted)-1])
}

func appendByLibrary(out []byte, value any) []byte {
	buf := bytes.NewBuffer(out)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		panic("template: the loader let through a value that is not JSON: " + err.Error())
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
