// Package shape turns a request that is written once, in Messages form, into
// its variants: another API, a stream, the payload in another place or spelling.
//
// A request is a free-form JSON tree, and the functions here change it in place.
package shape

import (
	"bytes"
	"encoding/json"
)

// The APIs that a request can be sent to.
const (
	Messages = "messages"
	Chat     = "chat"
)

type object = map[string]any

// Path returns the route of an API.
func Path(api string) string {
	if api == Chat {
		return "/v1/chat/completions"
	}
	return "/v1/messages"
}

// Complete adds what the APIs demand and a scenario may leave out.
func Complete(request object) {
	if request["max_tokens"] == nil {
		request["max_tokens"] = 1024
	}
	for _, tool := range objects(request["tools"]) {
		if tool["input_schema"] == nil && tool["type"] == nil {
			tool["input_schema"] = object{"type": "object", "properties": object{}}
		}
	}
}

// Encode returns a tree as compact JSON. Text is not escaped beyond need.
func Encode(tree any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(tree); err != nil {
		panic("shape: the loader let through a value that is not JSON: " + err.Error())
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}

func list(v any) []any {
	items, _ := v.([]any)
	return items
}

func objects(v any) []object {
	var found []object
	for _, item := range list(v) {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

func text(v any) string {
	s, _ := v.(string)
	return s
}
