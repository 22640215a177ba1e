package match

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Value is something observed, ready to be matched.
type Value struct {
	present bool
	// blankIfAbsent lets an absent value count as empty text. It is off for
	// JSON paths, where a misspelt path must not satisfy not_contains.
	blankIfAbsent bool
	number, null  bool
	text          string // what equality and bounds see
	searched      string // what contains and matches see
	delivered     string // what not_contains sees
}

// Count is a status or a number of things.
func Count(n int) Value {
	v := plain(strconv.Itoa(n))
	v.number = true
	return v
}

// Header is an HTTP header. Equality reads its first value, a search all of them.
func Header(values []string) Value {
	if len(values) == 0 {
		return Value{blankIfAbsent: true}
	}
	v := plain(strings.Join(values, ", "))
	v.text = values[0]
	return v
}

// JSON is the value at a dotted path of a valid JSON document.
func JSON(document []byte, path string) Value {
	result := gjson.GetBytes(document, path)
	switch {
	// A path through a list gives an empty list where it fits no item.
	case !result.Exists(), result.Raw == "[]" && strings.Contains(path, "#"):
		return Value{}
	case result.Type == gjson.String:
		return plain(result.Str)
	}
	v := plain(result.Raw)
	v.number, v.null = result.Type == gjson.Number, result.Type == gjson.Null
	if result.Type == gjson.JSON {
		// Escapes must not hide text that stands inside an object or a list.
		v.searched += "\n" + strings.Join(Strings(result.Raw), "\n")
		v.delivered = v.searched
	}
	return v
}

// Reply is a model's answer: its text, its tool arguments, and any other text
// that reached the caller, such as an error that quotes what was blocked.
func Reply(text string, arguments, other []string) Value {
	v := plain(strings.Join(append([]string{text}, arguments...), "\n"))
	v.text, v.present, v.blankIfAbsent = text, text != "", true
	v.delivered = strings.Join(append([]string{v.searched}, other...), "\n")
	return v
}

func plain(text string) Value {
	return Value{present: true, text: text, searched: text, delivered: text}
}

// Present reports whether anything was observed.
func (v Value) Present() bool { return v.present }

// Text is the value as a capture takes it. Null has none.
func (v Value) Text() string {
	if v.null {
		return ""
	}
	return v.text
}

// Strings returns every string value in a JSON document, decoded, and those in
// JSON that is itself held in a string. Duplicate keys are all read.
func Strings(document string) []string {
	var found []string
	var walk func(node gjson.Result, depth int)
	walk = func(node gjson.Result, depth int) {
		switch {
		case depth > maxDepth:
			found = append(found, node.Raw)
		case node.Type == gjson.JSON:
			node.ForEach(func(_, child gjson.Result) bool {
				walk(child, depth+1)
				return true
			})
		case node.Type == gjson.String:
			found = append(found, node.Str)
			if nested := gjson.Parse(node.Str); nested.Type == gjson.JSON {
				walk(nested, depth+1)
			}
		}
	}
	walk(gjson.Parse(document), 0)
	return found
}

// maxDepth keeps a deeply nested answer from costing quadratic time.
const maxDepth = 100
