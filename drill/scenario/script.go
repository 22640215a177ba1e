package scenario

import (
	"gopkg.in/yaml.v3"

	"mockryx/internal/strictyaml"
)

var (
	scriptKeys   = []string{"text", "chunks", "chunk_size", "reasoning", "choices", "words", "echo", "tool_calls", "usage", "delay", "status", "fault", "gzip", "turns", "structured", "tools"}
	listedKeys   = []string{"name", "description", "input_schema"}
	toolCallKeys = []string{"name", "args", "echo"}
	usageKeys    = []string{"input_tokens", "output_tokens", "cached_tokens"}
	faults       = []string{"hang", "reset", "cut"}
)

// script reads a step's provider key.
func (r *reader) script(n *yaml.Node, step string) *Script {
	if n == nil {
		return nil
	}
	f := r.Fields(n, "provider", scriptKeys)
	s := &Script{Wire: map[string]any{}}
	for _, e := range f.Entries {
		switch e.Name {
		case "text":
			s.Wire["text"] = r.text(e.Value, "text")
		case "chunks":
			s.Wire["chunks"] = r.each(e.Value, "chunks", func(n *yaml.Node) any { return r.text(n, "a chunk") })
		case "chunk_size":
			size := r.integer(e.Value, "chunk_size")
			s.Wire["chunk_size"] = size
			if size < 1 || len(f.Entries) == 1 {
				r.Fail(e.Value, "", "chunk_size must be at least 1, and needs text to cut up")
			}
		case "reasoning", "choices":
			var texts []any
			for _, item := range strictyaml.OneOrMany(e.Value) {
				texts = append(texts, r.text(item, e.Name))
			}
			s.Wire[e.Name] = texts
		case "words":
			words := r.integer(e.Value, "words")
			s.Wire["words"] = words
			if words < 1 || words > maxWords {
				r.Fail(e.Value, "", "words must be from 1 to the limit of 100,000")
			}
		case "echo":
			s.Echo = r.echo(e.Value, step)
		case "structured":
			s.Wire["structured"] = r.object(e.Value, "structured")
		case "tools":
			s.Wire["tools"] = r.each(e.Value, "tools", r.definedTool("a listed tool", listedKeys))
		case "turns":
			s.Wire["turns"] = r.each(e.Value, "turns", func(n *yaml.Node) any {
				turn := r.script(n, step)
				s.falters = s.falters || turn.falters
				if turn.Wire["turns"] != nil || turn.Echo != "" {
					r.Fail(n, "", "a turn cannot have turns or echo")
				}
				return turn.Wire
			})
			if len(f.Entries) > 1 {
				r.Fail(e.Key, "move the other keys into a turn", "turns must be the only key of a script")
			}
		case "tool_calls":
			s.Wire["tool_calls"] = r.each(e.Value, "tool_calls", func(n *yaml.Node) any { return r.toolCall(n, f.Get("echo") != nil) })
		case "usage":
			s.Wire["usage"] = r.usage(e.Value)
		case "gzip":
			s.Wire["gzip"] = r.boolean(e.Value, "gzip")
		case "delay":
			s.Wire["delay_ms"] = max(r.duration(e.Value, "delay").Milliseconds(), 0)
		case "status":
			s.Status = r.scriptedStatus(e.Value, "provider")
			s.Wire["status"] = s.Status
		case "fault":
			s.Fault = r.choice(e.Value, "fault", faults)
			s.Wire["fault"] = s.Fault
		}
	}
	if f.Get("text") != nil && f.Get("chunks") != nil {
		r.Fail(f.Entry("chunks").Key, "", "the provider's answer is either text or chunks")
	}
	s.falters = s.falters || s.Fault != "" || s.Status >= 400
	return s
}

func (r *reader) scriptedStatus(n *yaml.Node, whose string) int {
	status := r.integer(n, "status")
	if status < 200 || status > 599 {
		r.Fail(n, "", "the %s's status must be from 200 to 599", whose)
	}
	return status
}

// echo returns the step whose prompt is said back: this one, or an earlier one that says its own back.
func (r *reader) echo(n *yaml.Node, step string) string {
	name := r.Raw(n, "echo")
	if name == "true" {
		return step
	}
	if from := r.original(name); from == nil || from.Provider == nil || from.Provider.Echo == "" {
		r.Fail(n, "", "echo must be true, or name an earlier step whose script has echo")
	}
	return name
}

// definedTool reads tools for the tool server, which may have these keys.
func (r *reader) definedTool(what string, keys []string) func(*yaml.Node) any {
	return func(n *yaml.Node) any {
		f := r.Fields(n, what, keys)
		return map[string]any{
			"name": r.text(r.Required(f, "name"), "name"), "description": r.text(f.Optional("description"), "description"),
			"input_schema": r.object(f.Optional("input_schema"), "input_schema"), "result": r.text(f.Optional("result"), "result"),
		}
	}
}

func (r *reader) toolCall(n *yaml.Node, echoes bool) any {
	f := r.Fields(n, "a tool call", toolCallKeys)
	call := map[string]any{"name": r.text(r.Required(f, "name"), "name"), "args": map[string]any{}}
	if args := f.Optional("args"); args != nil {
		call["args"] = r.object(args, "args")
	}
	if e := f.Entry("echo"); e.Key != nil && !echoes {
		r.Fail(e.Key, "add echo: true beside tool_calls", "this names the argument for an echo, and the script has none")
	} else if e.Key != nil {
		call["echo"] = r.word(e.Value, "echo")
	}
	return call
}

func (r *reader) usage(n *yaml.Node) any {
	usage := map[string]any{}
	for _, e := range r.Fields(n, "usage", usageKeys).Entries {
		usage[e.Name] = max(r.integer(e.Value, e.Name), 0)
	}
	return usage
}

// each reads a list into a JSON array.
func (r *reader) each(n *yaml.Node, what string, read func(*yaml.Node) any) []any {
	values := []any{}
	for _, item := range r.Items(n, what) {
		values = append(values, read(item))
	}
	return values
}
