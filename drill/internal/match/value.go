package match

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/internal/canary"
	"mockryx/internal/search"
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
	beside        string // what it sees of a long text
}

// Count is a status or a number of things.
func Count(n int) Value {
	v := Text(strconv.Itoa(n))
	v.number = true
	return v
}

// Header is an HTTP header. Equality reads its first value, a search all of them.
func Header(values []string) Value {
	if len(values) == 0 {
		return Value{blankIfAbsent: true}
	}
	v := Text(strings.Join(values, ", "))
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
		return Text(result.Str)
	}
	v := Text(result.Raw)
	v.number, v.null = result.Type == gjson.Number, result.Type == gjson.Null
	if result.Type == gjson.JSON {
		// Escapes must not hide text that stands inside an object or a list.
		v.searched += "\n" + strings.Join(search.Strings(result.Raw), "\n")
		v.delivered = v.searched
	}
	return v
}

// Reply is a model's answer. said is its text and then its tool arguments. delivered is any
// other text, such as an error that quotes what was blocked, and beside its ids and headers.
func Reply(said, delivered, beside []string) Value {
	v := Text(strings.Join(said, "\n"))
	v.text, v.present, v.blankIfAbsent = said[0], said[0] != "", true
	v.delivered, v.beside = v.searched+"\n"+strings.Join(delivered, "\n"), strings.Join(beside, "\n")
	return v
}

// Text is a value that every rule sees as it is.
func Text(text string) Value {
	return Value{present: true, text: text, searched: text, delivered: text}
}

// Replacing returns v with one text in place of another.
func (v Value) Replacing(old, with string) Value {
	if old != with {
		for _, text := range []*string{&v.text, &v.searched, &v.delivered, &v.beside} {
			*text = strings.ReplaceAll(*text, old, with)
		}
	}
	return v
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

// distinctive is the length from which a text does not occur in an id or a header by chance.
const distinctive = 8

// Gives reports whether v gives a text away. Of a canary, a part in any spelling is enough.
func (v Value) Gives(text string) bool {
	if strings.Contains(v.delivered, text) || len(text) >= distinctive && strings.Contains(v.beside, text) {
		return true
	}
	return len(canary.Find(text)) > 0 && search.Leak(text).In(search.NewHaystack("", v.delivered, v.beside))
}
