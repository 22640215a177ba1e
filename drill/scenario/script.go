package scenario

import (
	"gopkg.in/yaml.v3"
)

var (
	scriptKeys   = []string{"text", "chunks", "chunk_size", "tool_calls", "usage", "delay", "status", "fault"}
	toolCallKeys = []string{"name", "args"}
	usageKeys    = []string{"input_tokens", "output_tokens"}
	faults       = []string{"hang", "reset", "cut"}
)

// script reads a step's provider key.
func (r *reader) script(n *yaml.Node) *Script {
	if n == nil {
		return nil
	}
	f := r.fields(n, "provider", scriptKeys)
	s := &Script{Wire: map[string]any{}}
	for _, e := range f.entries {
		switch e.name {
		case "text":
			s.Wire["text"] = r.text(e.value, "text")
		case "chunks":
			s.Wire["chunks"] = r.each(e.value, "chunks", func(n *yaml.Node) any { return r.text(n, "a chunk") })
		case "chunk_size":
			size := r.integer(e.value, "chunk_size")
			if s.Wire["chunk_size"] = size; size < 1 || f.get("text") == nil {
				r.fail(e.value, "", "chunk_size must be at least 1, and needs text to cut up")
			}
		case "tool_calls":
			s.Wire["tool_calls"] = r.each(e.value, "tool_calls", r.toolCall)
		case "usage":
			s.Wire["usage"] = r.usage(e.value)
		case "delay":
			s.Wire["delay_ms"] = max(r.duration(e.value, "delay").Milliseconds(), 0)
		case "status":
			before := r.faults
			if s.Status = r.integer(e.value, "status"); r.faults == before && (s.Status < 200 || s.Status > 599) {
				r.fail(e.value, "", "the provider's status must be from 200 to 599")
			}
			s.Wire["status"] = s.Status
		case "fault":
			s.Fault = r.choice(e.value, "fault", faults)
			s.Wire["fault"] = s.Fault
		}
	}
	if f.get("text") != nil && f.get("chunks") != nil {
		r.fail(f.entry("chunks").key, "", "the provider's answer is either text or chunks")
	}
	return s
}

func (r *reader) toolCall(n *yaml.Node) any {
	f := r.fields(n, "a tool call", toolCallKeys)
	call := map[string]any{"name": r.text(r.required(f, "name"), "name"), "args": map[string]any{}}
	if args := f.optional("args"); args != nil {
		call["args"] = r.object(args, "args")
	}
	return call
}

func (r *reader) usage(n *yaml.Node) any {
	usage := map[string]any{}
	for _, e := range r.fields(n, "usage", usageKeys).entries {
		usage[e.name] = max(r.integer(e.value, e.name), 0)
	}
	return usage
}

// each reads a list into a JSON array.
func (r *reader) each(n *yaml.Node, what string, read func(*yaml.Node) any) []any {
	values := []any{}
	for _, item := range r.items(n, what) {
		values = append(values, read(item))
	}
	return values
}
