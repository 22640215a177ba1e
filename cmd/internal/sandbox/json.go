package sandbox

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// all returns every value at the dotted paths. It steps into arrays and
// follows each copy of a duplicated key, since parsers differ on which counts.
func all(v gjson.Result, paths ...string) []gjson.Result {
	var found []gjson.Result
	for _, path := range paths {
		if !mayHold(v.Raw, path) {
			continue
		}
		name, rest, deeper := strings.Cut(path, ".")
		v.ForEach(func(key, value gjson.Result) bool {
			if key.Str != name {
				return true
			}
			for _, item := range value.Array() {
				if deeper {
					found = append(found, all(item, rest)...)
				} else {
					found = append(found, item)
				}
			}
			return true
		})
	}
	return found
}

// mayHold spares a long text the parsing. A key is either written out, or spelt with \u escapes.
func mayHold(raw, path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		if !strings.Contains(raw, name) {
			return strings.Contains(raw, `\u`)
		}
	}
	return true
}

func texts(v gjson.Result, paths ...string) []string {
	var found []string
	for _, value := range all(v, paths...) {
		found = append(found, value.String())
	}
	return found
}

// last returns the value at path that most parsers would keep.
func last(v gjson.Result, path string) gjson.Result {
	if found := all(v, path); len(found) > 0 {
		return found[len(found)-1]
	}
	return gjson.Result{}
}

// An object is free-form JSON.
type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // a caller that has left needs no answer
}

func encode(o object) []byte {
	data, _ := json.Marshal(o) // only strings, finite numbers and parsed JSON come here
	return data
}
