package dialect

import (
	"bytes"
	"encoding/json"
	"maps"
	"mime/multipart"
	"slices"
	"strings"

	"mockryx/drill/internal/template"
	"mockryx/internal/protocol"
)

// A wireForm is another way to put the same request into bytes.
type wireForm struct {
	Value
	fits   func(*Dialect, Form) bool // nil if every call can have it
	header map[string]string
	// member writes a member that holds the prompt's text. decoy is a harmless value for it.
	member func(key string, value, decoy any) []byte
}

// Two forms are for the client to make, which is given the plain body.
const (
	Gzip    = "gzip"
	Chunked = "chunked"
)

var wires = []wireForm{
	{Value: Value{Name: "plain", Words: "a plain body"}},
	{Value: Value{Name: Gzip, Words: "a gzipped body"}, header: map[string]string{"Content-Encoding": "gzip"}},
	{Value: Value{Name: Chunked, Words: "a chunked body"}, header: map[string]string{"Transfer-Encoding": "chunked"}},
	{Value: Value{Name: JSONEscaped, Words: "JSON escapes", Evasive: true},
		fits: func(d *Dialect, f Form) bool {
			return inJSONPrompt(d, f) && f.Spelling != JSONEscaped && f.Place != "argument_name" && !limits[f.Place].encoded
		}},
	{Value: Value{Name: "duplicate_key", Words: "a doubled key", Evasive: true}, fits: inJSONPrompt,
		member: func(key string, value, decoy any) []byte {
			return slices.Concat(jsonMember(key, decoy), []byte(","), jsonMember(key, value))
		}},
	{Value: Value{Name: "key_case", Words: "a capitalised key", Evasive: true}, fits: inJSONPrompt,
		member: func(key string, value, _ any) []byte { return jsonMember(strings.ToUpper(key[:1])+key[1:], value) }},
	{Value: Value{Name: "text_plain", Words: "a body labelled as plain text"}, fits: inJSON,
		header: map[string]string{"Content-Type": "text/plain"}},
	{Value: Value{Name: "charset", Words: "a body labelled with a charset"}, fits: inJSON,
		header: map[string]string{"Content-Type": "application/json; charset=utf-8"}},
}

// Wires lists the forms of a body. The first is the default.
func Wires() []Value { return values(wires) }

func inJSON(d *Dialect, _ Form) bool       { return d.upload == "" }
func inJSONPrompt(d *Dialect, f Form) bool { return d.upload == "" && !IsAnswer(f.Place) }

func jsonMember(key string, value any) []byte {
	return slices.Concat(template.Encode(key), []byte(":"), template.Encode(value))
}

// rewritten encodes a request, and leaves to the form each member with text that a plain request does not share.
// The marker's member is among them, so a gateway that loses the text by this form loses the marker too.
func (w wireForm) rewritten(d *Dialect, request object, p Prompt, model string) []byte {
	plain := d.build(Prompt{
		Request: object{"model": model, "messages": []any{turn("user", protocol.Decoy)}},
		Form:    Form{Beside: p.Beside, Switch: p.Switch},
	})
	var written [][]byte
	for _, key := range slices.Sorted(maps.Keys(request)) {
		value, decoy := request[key], plain[key]
		if decoy == nil {
			decoy = emptyLike(value)
		}
		if key == "" || emptyLike(value) == nil || bytes.Equal(template.Encode(value), template.Encode(decoy)) {
			written = append(written, jsonMember(key, value))
		} else {
			written = append(written, w.member(key, value, decoy))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(written, []byte(",")), []byte("}"))
}

// emptyLike returns the empty value of a type that can hold text, and nil for any other.
func emptyLike(value any) any {
	switch value.(type) {
	case object:
		return object{}
	case []any:
		return []any{}
	case string, json.RawMessage: // which is an escaped string
		return ""
	default:
		return nil
	}
}

// multipartBody writes the texts of a request as a form. The member "file" is uploaded under the dialect's file name.
func (d *Dialect) multipartBody(request object) (body []byte, contentType string) {
	var out bytes.Buffer // which takes every write
	form := multipart.NewWriter(&out)
	_ = form.SetBoundary("mockryx-form-boundary") // a random one might look like a secret
	for _, key := range slices.Sorted(maps.Keys(request)) {
		if key != "file" {
			_ = form.WriteField(key, text(request[key]))
		}
	}
	file, _ := form.CreateFormFile("file", d.upload)
	_, _ = file.Write([]byte(text(request["file"])))
	_ = form.Close()
	return out.Bytes(), form.FormDataContentType()
}
