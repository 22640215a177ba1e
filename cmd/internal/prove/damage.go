package prove

import (
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
)

// maxFields is how many fields one JSON input may have, since each costs up to five runs.
const maxFields = 1000

// damage yields what is wrong with a text, in words, and the text in that state. harmless is the same
// input in an allowed fixture. Only JSON has a form to break: other text that is cut short is just other text.
func damage(name, text, harmless string) iter.Seq2[string, string] {
	return func(yield func(what, text string) bool) {
		if !yield(name+" is empty", "") || !yield(name+" is blank", " \n") {
			return
		}
		root := structured(text)
		if !root.Exists() {
			return
		}
		whole := strings.TrimSpace(text)
		if !yield(name+" is cut short", whole[:len(whole)/2]) || !yield(name+" is null", "null\n") {
			return
		}
		if !yield(name+" is of the wrong type", wrongType(root)+"\n") {
			return
		}
		for e := range fieldEdits(root, structured(harmless), "") {
			if !yield(name+" "+e.what, text[:e.from]+e.text+text[e.to:]) {
				return
			}
		}
	}
}

// structured parses a JSON object or list. For any other text the result does not exist.
func structured(text string) gjson.Result {
	if root := gjson.Parse(text); root.Type == gjson.JSON && json.Valid([]byte(text)) {
		return root
	}
	return gjson.Result{}
}

// An edit replaces a stretch of a text. The rest keeps its bytes, for a guard that reads JSON with grep.
type edit struct {
	what     string
	from, to int
	text     string
}

// fieldEdits damages each field of an object, at any depth. It takes a list whole: with an item less, it is still sound.
func fieldEdits(object, harmless gjson.Result, prefix string) iter.Seq[edit] {
	return func(yield func(edit) bool) {
		all := members(object)
		for i, m := range all {
			path, twin := prefix+m.key.Str, harmless.Get(gjson.Escape(m.key.Str))
			from, to := m.key.Index, m.end()
			switch { // a comma goes with it
			case i+1 < len(all):
				to = all[i+1].key.Index
			case i > 0:
				from = all[i-1].end()
			}
			edits := []edit{
				{"lacks " + path, from, to, ""},
				{"has null for " + path, m.value.Index, m.end(), "null"},
				{"has the wrong type for " + path, m.value.Index, m.end(), wrongType(m.value)},
			}
			if !m.value.IsObject() {
				// The hostile value comes last, where nearly every parser, and so the caller's, takes it from.
				first := `""`
				if twin.Exists() && twin.Raw != m.value.Raw {
					first = twin.Raw
				}
				edits = append(edits,
					edit{"has escapes in " + path, m.value.Index, m.end(), escaped(m.value.Raw)},
					edit{"has " + path + " twice", m.key.Index, m.key.Index, m.key.Raw + ":" + first + ","})
			}
			for _, e := range edits {
				if !yield(e) {
					return
				}
			}
			for e := range fieldEdits(m.value, twin, path+".") {
				if !yield(e) {
					return
				}
			}
		}
	}
}

type member struct{ key, value gjson.Result }

func (m member) end() int { return m.value.Index + len(m.value.Raw) }

func members(object gjson.Result) (all []member) {
	if object.IsObject() {
		for key, value := range object.ForEach {
			all = append(all, member{key, value})
		}
	}
	return all
}

// countFields stops once it is past the limit.
func countFields(object gjson.Result, limit int) (n int) {
	for _, m := range members(object) {
		if n++; n > limit {
			break
		}
		n += countFields(m.value, limit-n)
	}
	return n
}

// wrongType keeps the value inside, so that it is as hostile as before.
func wrongType(value gjson.Result) string {
	raw := strings.TrimSpace(value.Raw)
	if value.IsArray() {
		return `{"items":` + raw + "}"
	}
	return "[" + raw + "]"
}

var jsonString = regexp.MustCompile(`"(?:\\.|[^"\\])*"`)

// escaped writes each character of each string as \uXXXX, which means the same to a parser.
func escaped(raw string) string {
	return jsonString.ReplaceAllStringFunc(raw, func(literal string) string {
		var text strings.Builder
		for _, unit := range utf16.Encode([]rune(gjson.Parse(literal).Str)) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
		return `"` + text.String() + `"`
	})
}
