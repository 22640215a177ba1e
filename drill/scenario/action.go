package scenario

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

var (
	toolCheckKeys = []string{"tool"}
	mcpKeys       = []string{"method", "params"}
	httpKeys      = []string{"target", "method", "path", "headers", "body"}
	signalKeys    = []string{"source", "type", "data"}

	httpToken = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// A path cannot name another host, or break the request line.
	httpPath        = regexp.MustCompile(`^/([^/\x00-\x20\x7f][^\x00-\x20\x7f]*)?$`)
	controlInHeader = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

func (r *reader) toolCheck(n *yaml.Node, s *Step) {
	s.Tool = r.text(r.Required(r.Fields(n, "tool_check", toolCheckKeys), "tool"), "tool")
}

func (r *reader) mcp(n *yaml.Node, s *Step) {
	f := r.Fields(n, "mcp", mcpKeys)
	s.MCP = MCP{Method: r.text(r.Required(f, "method"), "method"), Params: r.object(f.Optional("params"), "params")}
}

func (r *reader) signal(n *yaml.Node, s *Step) {
	f := r.Fields(n, "signal", signalKeys)
	s.Signal = Signal{
		Source: r.word(r.Required(f, "source"), "source"),
		Type:   r.word(r.Required(f, "type"), "type"),
		Data:   r.object(f.Optional("data"), "data"),
	}
}

// object reads free-form JSON that must be a mapping.
func (r *reader) object(n *yaml.Node, what string) any {
	if n != nil && n.Kind != yaml.MappingNode {
		r.Fail(n, "", "%s must be a mapping of keys to values", what)
	}
	return r.tree(n, what)
}

func (r *reader) http(n *yaml.Node, s *Step) {
	f := r.Fields(n, "http", httpKeys)
	call := HTTP{Target: r.word(f.Optional("target"), "target")}
	switch {
	case call.Target == "gateway":
		call.Target = ""
	case strings.ContainsAny(call.Target, ":/"):
		r.Fail(f.Get("target"), "give the address with --target NAME=URL", "target must be a name: a scenario never supplies an address")
	}

	method := "GET"
	if body := f.Optional("body"); body != nil && body.Kind == yaml.ScalarNode {
		call.Body, method = r.text(body, "body"), "POST"
	} else if body != nil {
		call.JSON, method = r.tree(body, "body"), "POST"
	}
	call.Method = strings.ToUpper(cmp.Or(r.word(f.Optional("method"), "method"), method))
	if !httpToken.MatchString(call.Method) || call.Method == "CONNECT" {
		r.Fail(f.Get("method"), "", "%q is not an HTTP method that a drill can send", call.Method)
	}

	if path := r.Required(f, "path"); path != nil {
		if call.Path = r.text(path, "path"); !httpPath.MatchString(call.Path.Sample()) {
			r.Fail(path, "", "path must start with one / and hold no spaces: a scenario never supplies an address")
		}
	}
	for _, e := range r.Entries(f.Optional("headers"), "http.headers") {
		call.Headers = append(call.Headers, r.httpHeader(e))
	}
	s.HTTP = call
}

func (r *reader) httpHeader(e strictyaml.Entry) Header {
	if !httpToken.MatchString(e.Name) {
		r.Fail(e.Key, "", "%q is not a header name", e.Name)
	}
	if slices.Contains([]string{"host", "content-length", "transfer-encoding"}, strings.ToLower(e.Name)) {
		r.Fail(e.Key, "", "a scenario cannot set the %s header", e.Name)
	}
	header := Header{Name: e.Name}
	if !strictyaml.IsNull(e.Value) {
		for _, value := range strictyaml.OneOrMany(e.Value) {
			header.Values = append(header.Values, r.headerValue(value, e.Name))
		}
	}
	return header
}

func (r *reader) headerValue(n *yaml.Node, name string) template.Text {
	value := r.text(n, name)
	if controlInHeader.MatchString(value.Sample()) {
		r.Fail(n, "", "the %s header cannot hold a line break or a control character", name)
	}
	return value
}
