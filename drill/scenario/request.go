package scenario

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/internal/nearmiss"
	"mockryx/internal/strictyaml"
)

// A request is open to any field of the API. These are the keys that the
// loader knows, and whose near misses it takes for typing errors.
var (
	requestKeys = []string{"model", "max_tokens", "messages", "tools", "system", "stream"}
	messageKeys = []string{"role", "content"}
	toolKeys    = []string{"name", "description", "input_schema", "type"}
	blockKeys   = []string{"type", "text", "id", "name", "input", "tool_use_id", "content", "is_error"}

	// apiKeys are real fields that merely look like one of the above.
	apiKeys = []string{"mode", "models", "context", "title", "data", "file", "code", "url", "store", "strict"}
	// strayKeys belong to the step, and land in the request by one wrong indent.
	strayKeys = []string{"expect", "headers", "repeat", "burst", "payload", "capture", "control"}

	blockNeeds = map[string][]string{"text": nil, "tool_use": {"id", "name"}, "tool_result": {"tool_use_id"}}
)

// open reads a mapping that may hold any key. It returns the known keys, and
// the others as a JSON object.
func (r *reader) open(n *yaml.Node, what string, known []string) (strictyaml.Fields, map[string]any) {
	f, rest := strictyaml.Fields{Node: n, What: what}, map[string]any{}
	for _, e := range r.Entries(n, what) {
		e.Name = r.Fold(e.Name, known)
		_, misspelt := nearmiss.Nearest(e.Name, known)
		stray, misplaced := nearmiss.Nearest(e.Name, strayKeys)
		switch {
		case slices.Contains(known, e.Name):
			f.Entries = append(f.Entries, e)
		// OpenRouter has a provider field of its own, so only its keys tell that this one is ours.
		case e.Name == "provider" && len(e.Value.Content) > 0 && slices.Contains(scriptKeys, e.Value.Content[0].Value):
			r.Fail(e.Key, "the provider's script belongs to the step: indent it as far as request", "unknown key %q in %s", e.Name, what)
		case slices.Contains(apiKeys, e.Name) || !misspelt && !misplaced:
			rest[e.Name] = r.tree(e.Value, e.Name)
		case misspelt:
			r.Fail(e.Key, strictyaml.Suggest(e.Name, known), "unknown key %q in %s", e.Name, what)
		default:
			r.Fail(e.Key, stray+" belongs to the step: indent it as far as request", "unknown key %q in %s", e.Name, what)
		}
	}
	return f, rest
}

// copyText reads fields that the API defines as strings, so that a bare 1.00 is sent as "1.00".
func (r *reader) copyText(f strictyaml.Fields, into map[string]any, keys ...string) {
	for _, key := range keys {
		if n := f.Optional(key); n != nil {
			into[key] = r.text(n, key)
		}
	}
}

func (r *reader) request(n *yaml.Node, s *Step) {
	f, request := r.open(n, "request", requestKeys)
	request["model"] = r.text(r.Required(f, "model"), "model")
	if tokens := r.integer(f.Optional("max_tokens"), "max_tokens"); tokens != 0 {
		request["max_tokens"] = tokens
	}
	if stream := f.Optional("stream"); stream != nil {
		request["stream"] = r.boolean(stream, "stream")
	}
	if system := f.Optional("system"); system != nil {
		request["system"] = r.content(system)
	}
	if tools := r.each(f.Optional("tools"), "tools", r.tool); len(tools) > 0 {
		request["tools"] = tools
	}
	messages := r.Required(f, "messages")
	request["messages"] = r.each(messages, "messages", func(n *yaml.Node) any {
		f, message := r.open(n, "a message", messageKeys)
		r.copyText(f, message, "role")
		message["content"] = r.content(f.Optional("content"))
		return message
	})
	if messages != nil && messages.Kind == yaml.SequenceNode && len(messages.Content) == 0 {
		r.Fail(messages, "to send an empty list, use an http step", "a request needs at least one message")
	}
	for _, d := range r.translated() {
		for _, key := range d.Drops {
			if holdsText(request[key]) {
				r.failUntranslated(n, d, key)
			}
		}
	}
	s.Request = request
}

// translated lists the drill's APIs for which a request changes its form.
func (r *reader) translated() (all []*dialect.Dialect) {
	for _, name := range r.varied["api"].values {
		if d := dialect.Named(name); d.Translates() {
			all = append(all, d)
		}
	}
	return all
}

func (r *reader) failUntranslated(n *yaml.Node, d *dialect.Dialect, what string) {
	r.Fail(n, "remove "+d.Name+" from vary.api", "%s has no %s form", what, d.Title)
}

// refuseUntranslated fails on further keys that a translation would drop, perhaps with the very text that is drilled.
func (r *reader) refuseUntranslated(f strictyaml.Fields, further map[string]any) {
	to := r.translated()
	for _, key := range slices.Sorted(maps.Keys(further)) {
		source, _ := further[key].(map[string]any)
		switch {
		case len(to) == 0 || key == "cache_control" || !holdsText(further[key]):
		case key != "source":
			r.failUntranslated(f.Node, to[0], key+" of "+f.What)
		case source["data"] == nil && source["url"] == nil:
			r.failUntranslated(f.Node, to[0], "a source without data or url")
		}
	}
}

func holdsText(tree any) bool {
	switch node := tree.(type) {
	case []any:
		return slices.ContainsFunc(node, holdsText)
	case map[string]any:
		return len(node) > 0
	default:
		_, isText := tree.(template.Text)
		return isText
	}
}

func (r *reader) tool(n *yaml.Node) any {
	f, tool := r.open(n, "a tool", toolKeys)
	// A tool without a name is in chat form already, and is sent as it is.
	if f.Optional("name") != nil {
		r.refuseUntranslated(f, tool)
	}
	r.copyText(f, tool, "name", "description", "type")
	if schema := f.Optional("input_schema"); schema != nil {
		tool["input_schema"] = r.tree(schema, "input_schema")
	}
	return tool
}

// content reads text or a list of blocks. Nothing, or an empty list, is empty text.
func (r *reader) content(n *yaml.Node) any {
	switch {
	case n == nil || n.Kind != yaml.SequenceNode:
		return r.text(n, "content")
	case len(n.Content) == 0:
		return ""
	}
	return r.each(n, "content", r.block)
}

func (r *reader) block(n *yaml.Node) any {
	f, block := r.open(n, "a content block", blockKeys)
	kind := r.word(r.Required(f, "type"), "type")
	needs, ours := blockNeeds[kind]
	if _, misspelt := nearmiss.Nearest(kind, dialect.Blocks); kind != "" && !slices.Contains(dialect.Blocks, kind) {
		if misspelt {
			r.Fail(f.Get("type"), strictyaml.Suggest(kind, dialect.Blocks), "unknown block type %q", kind)
		} else if to := r.translated(); len(to) > 0 {
			r.failUntranslated(f.Get("type"), to[0], "a "+kind+" block")
		}
	} else {
		r.refuseUntranslated(f, block)
	}
	for _, key := range needs {
		r.Required(f, key)
	}
	r.copyText(f, block, "type", "text", "id", "name", "tool_use_id")
	if kind == "tool_use" {
		block["input"] = map[string]any{}
	}
	if input := f.Optional("input"); input != nil {
		block["input"] = r.tree(input, "input")
	}
	if content := f.Optional("content"); kind == "tool_result" {
		block["content"] = r.content(content)
	} else if content != nil && !ours {
		block["content"] = r.tree(content, "content")
	} else if content != nil {
		r.Fail(f.Entry("content").Key, "", "a %s block has no content", kind)
	}
	if r.boolean(f.Optional("is_error"), "is_error") {
		block["is_error"] = true
	}
	return block
}
