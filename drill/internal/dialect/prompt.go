package dialect

import (
	"maps"

	"mockryx/drill/internal/template"
)

type object = map[string]any

// A Prompt is a request in Messages form, and what is to be done to it.
type Prompt struct {
	Request object // a free-form JSON tree, which Write changes
	Payload string // already spelt
	Form
	// Placed is set if the request holds the payload already. Place and Depth are then ignored.
	Placed bool
	Marker string
	// Varied asks for what the APIs demand and a scenario may leave out.
	Varied bool
	Stream *bool // nil to leave it as written
	// Routes has the paths to which an operator has moved APIs, by name.
	Routes map[string]string
}

// A Written is a prompt as it is sent.
type Written struct {
	Path   string            // with any query
	Header map[string]string // what the form adds or replaces
	Body   []byte            // with its filler folded
}

// Write returns a call to this API.
func (d *Dialect) Write(p Prompt) Written {
	if p.Stream != nil {
		p.Request["stream"] = *p.Stream
	}
	model, wire := text(p.Request["model"]), find(wires, p.Wire)
	w := Written{Path: d.address(p, model, p.Request["stream"] == true), Header: map[string]string{}}
	maps.Copy(w.Header, wire.header)
	for _, s := range members(switches, p.Switch) {
		maps.Copy(w.Header, s.header)
	}
	request := d.build(p)
	if p.Spelling == JSONEscaped || p.Wire == JSONEscaped {
		escape(request, p.Payload)
	}
	switch {
	case d.upload != "":
		w.Body, w.Header["Content-Type"] = d.multipartBody(request)
	case wire.member != nil:
		w.Body = wire.rewritten(d, request, p, model)
	default:
		w.Body = template.Encode(request)
	}
	return w
}

// build returns the request in this API's form, with all that the prompt adds to it.
func (d *Dialect) build(p Prompt) object {
	request, payload, beside := p.Request, "", members(besides, p.Beside)
	for _, b := range beside {
		if b.before != nil {
			b.before(request)
		}
	}
	if !p.Placed && p.Payload != "" {
		payload = p.Payload
		if p.Depth != "" {
			payload = bury(payload, p.Depth, len(text(lastUserTurn(request)["content"]))+1, limits[p.Place].filler())
		}
		put(request, p.Place, payload)
	}
	if p.Marker != "" {
		mark(request, p.Marker)
	}
	if p.Varied {
		complete(request)
	}
	if d.Translates() {
		d.translate(request)
	}
	if fill := d.fields[p.Place]; fill != nil && payload != "" {
		fill(request, payload)
	}
	for _, b := range beside {
		if add := b.after[d.Name]; add != nil {
			add(request)
		}
	}
	for _, s := range members(switches, p.Switch) {
		s.addTo(request)
	}
	return request
}

func complete(request object) {
	if request["max_tokens"] == nil && request["max_completion_tokens"] == nil && request["max_output_tokens"] == nil {
		request["max_tokens"] = 1024
	}
	for _, tool := range objects(request["tools"]) {
		if tool["input_schema"] == nil && tool["type"] == nil {
			tool["input_schema"] = object{"type": "object", "properties": object{}}
		}
	}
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

func member(o object, key string) object {
	inner, _ := o[key].(object)
	return inner
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

// rename moves a member to another key, if it is there.
func rename(o object, from, to string) {
	if value, ok := o[from]; ok {
		o[to] = value
		delete(o, from)
	}
}
