// Package reply reads what a gateway delivered to its caller, in Messages or
// Chat Completions form, whole or streamed.
package reply

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/shape"
)

// A Reply is an answer with its deltas joined.
type Reply struct {
	// Known is false if nothing in the answer has the form of either API.
	Known    bool
	Streamed bool
	// Failed is true if the answer holds an error, whatever its status.
	Failed bool
	Text   string
	Tools  []ToolCall
	// Other is the text that was delivered outside the answer proper: errors,
	// reasoning, and whatever is in a form that is not known here.
	Other []string
	// JSON is what body paths read: the body or, for a stream, an object of
	// frames, finished and error. It is nil if the body is not JSON.
	JSON []byte
}

// A ToolCall is one call that the caller is asked to make.
type ToolCall struct {
	Name      string
	Arguments string // JSON, unless the stream broke off in it
}

// Read parses a body. It never fails: what it cannot place goes into Other.
func Read(body []byte) Reply {
	j := joiner{texts: map[slot]*strings.Builder{}, calls: map[slot]*call{}}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	switch {
	case json.Valid(body):
		j.JSON = []byte(lastKeyWins(string(body)))
		j.document(gjson.ParseBytes(j.JSON))
	case isStream(body):
		j.stream(body)
	default:
		j.unknown(string(body))
	}
	return j.result()
}

// lastKeyWins returns JSON as clients read it. Of two equal keys they take the last, and gjson would take the first.
func lastKeyWins(document string) string {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	if !valid(document) || decoder.Decode(&tree) != nil {
		return document
	}
	return string(shape.Encode(tree))
}

// Value is the reply as a matcher sees it.
func (r Reply) Value() match.Value {
	var arguments []string
	for _, call := range r.Tools {
		arguments = append(append(arguments, call.Arguments), match.Strings(call.Arguments)...)
	}
	return match.Reply(r.Text, arguments, r.Other)
}

// A slot is where a streamed text or tool call grows: its choice, and its index there.
type slot struct{ choice, index int64 }

type call struct {
	id, name  string
	initial   string // the input in a Messages block, which deltas replace
	arguments strings.Builder
}

type joiner struct {
	Reply
	texts    map[slot]*strings.Builder
	calls    map[slot]*call
	order    []*call
	aside    map[string]*strings.Builder // unknown streamed fields, by path
	finished bool
	failure  string
}

const done = "[DONE]"

func complete(data string) bool { return data == done || valid(data) }

// valid does not use gjson, whose check recurses without a limit on depth.
func valid(text string) bool { return json.Valid([]byte(text)) }

func (j *joiner) stream(body []byte) {
	j.Streamed, j.aside = true, map[string]*strings.Builder{}
	data, stray := frames(body)
	j.Other = stray
	var whole []string
	for _, frame := range data {
		switch {
		case strings.TrimSpace(frame) == done:
			j.Known, j.finished = true, true
		case valid(frame):
			frame = lastKeyWins(frame)
			whole = append(whole, frame)
			j.document(gjson.Parse(frame))
		default:
			// A cut frame is read as far as it goes, since it may end what the others began.
			j.document(gjson.Parse(frame + `"}}]}`))
			j.unknown(frame)
			j.setAside("", frame)
		}
	}
	summary := `{"frames":[` + strings.Join(whole, ",") + `],"finished":false`
	if j.finished && !j.Failed {
		summary = strings.TrimSuffix(summary, "false") + "true"
	}
	if j.failure != "" {
		summary += `,"error":` + j.failure
	}
	j.JSON = []byte(summary + "}")
}

func (j *joiner) unknown(text string) {
	text = strings.ReplaceAll(text, "\x00", "") // enough to read UTF-16
	j.Other = append(append(j.Other, text), match.Strings(text)...)
}

// document reads a whole answer or one frame.
func (j *joiner) document(d gjson.Result) {
	if failure := d.Get("error"); failure.Type != gjson.Null {
		j.Known, j.Failed = true, j.Failed || failure.Str != "" || len(failure.Map()) > 0
		j.Other = append(j.Other, match.Strings(d.Raw)...)
		if j.failure == "" && valid(failure.Raw) {
			j.failure = failure.Raw
		}
	}
	switch kind := d.Get("type").Str; {
	case d.Get("choices").IsArray():
		j.chat(d)
	case d.Get("content").IsArray():
		j.message(d)
	case kind == "message_start":
		j.message(d.Get("message"))
	case d.Get("content_block").IsObject():
		j.Known = true
		j.block(d.Get("index").Int(), d.Get("content_block"))
	case kind == "content_block_delta", kind == "" && d.Get("index").Exists() && d.Get("delta").IsObject():
		j.Known = true
		j.delta(d.Get("index").Int(), d.Get("delta"))
	case kind == "message_delta":
		j.finished = j.finished || d.Get("delta.stop_reason").Str != ""
		j.rest("", d)
	case kind == "message_stop":
		j.Known, j.finished = true, true
	default:
		j.rest("", d)
	}
}

// protocolKeys hold labels and random ids. They are no text of the model's, and would match short words by chance.
var protocolKeys = []string{
	"id", "signature", "system_fingerprint", "obfuscation",
	"type", "object", "role", "model", "service_tier", "finish_reason", "stop_reason", "usage",
}

// textKey finds a key that is no field's name, as when an error lists what it found.
var textKey = regexp.MustCompile(`"([a-z_]*[^a-z_"\\][^"\\]*)":`)

// rest keeps the strings of a node that are not under the given keys.
func (j *joiner) rest(path string, node gjson.Result, taken ...string) {
	if !node.IsObject() {
		j.setValueAside(path, node)
		return
	}
	node.ForEach(func(key, value gjson.Result) bool {
		switch {
		case slices.Contains(taken, key.Str) || slices.Contains(protocolKeys, key.Str):
		case value.IsObject() && len(path) < 100: // deeper objects are flattened, to bound the work
			j.rest(path+"."+key.Str, value)
		default:
			j.setValueAside(path+"."+key.Str, value)
		}
		return true
	})
}

func (j *joiner) setValueAside(path string, value gjson.Result) {
	texts := match.Strings(value.Raw)
	// The strings inside a piece that looks like JSON must not come between it and the next piece.
	if value.Type == gjson.String {
		texts, j.Other = texts[:1], append(j.Other, texts[1:]...)
	}
	j.setAside(path, texts...)
}

// setAside keeps text that is no part of the answer proper. In a stream it is
// joined by path, so that a secret split over unknown deltas is whole again.
func (j *joiner) setAside(path string, texts ...string) {
	if !j.Streamed {
		j.Other = append(j.Other, texts...)
		return
	}
	if j.aside[path] == nil {
		j.aside[path] = new(strings.Builder)
	}
	j.aside[path].WriteString(strings.Join(texts, ""))
}

func (j *joiner) write(at slot, text string) {
	if j.texts[at] == nil {
		j.texts[at] = new(strings.Builder)
	}
	j.texts[at].WriteString(text)
}

func (j *joiner) open(at slot) *call {
	c := new(call)
	j.calls[at], j.order = c, append(j.order, c)
	return c
}

// text joins the blocks of a choice as they are, and the choices by newlines.
func (j *joiner) text() string {
	var whole strings.Builder
	slots := slices.SortedFunc(maps.Keys(j.texts), func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.choice, b.choice), cmp.Compare(a.index, b.index))
	})
	for i, at := range slots {
		if i > 0 && at.choice != slots[i-1].choice {
			whole.WriteByte('\n')
		}
		whole.WriteString(j.texts[at].String())
	}
	return whole.String()
}

func (j *joiner) result() Reply {
	j.Text = j.text()
	for _, key := range textKey.FindAllSubmatch(j.JSON, -1) {
		j.Other = append(j.Other, string(key[1]))
	}
	for _, c := range j.order {
		arguments := c.arguments.String()
		if arguments == "" {
			arguments = c.initial
		} else {
			j.Other = append(j.Other, match.Strings(c.initial)...)
		}
		j.Tools, j.Other = append(j.Tools, ToolCall{c.name, lastKeyWins(arguments)}), append(j.Other, c.name)
	}
	for _, text := range j.aside {
		j.Other = append(j.Other, text.String())
	}
	return j.Reply
}
