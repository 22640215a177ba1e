package drill

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/redact"
	"mockryx/drill/internal/shape"
	"mockryx/drill/internal/template"
	"mockryx/drill/scenario"
)

var jsonContent = header{name: "Content-Type", value: "application/json"}

// newCall builds one attempt of a step. An error means that a captured value does not fit where it is used.
func (s *stepRun) newCall(attempt int) (*call, error) {
	c := &call{method: http.MethodPost}
	if s.step.Marked() {
		c.marker = newMarker()
		s.values[template.Marker] = c.marker
	}
	switch s.step.Kind {
	case scenario.KindToolCheck:
		c.url = below(s.gateway, "/v1/fuse/check-tool-call")
		c.body = shape.Encode(map[string]string{"run_id": s.runID, "tool": s.step.Tool.Render(s.values)})
		c.headers = append(s.fuseHeaders(""), jsonContent)
		s.addCredentials(c)
	case scenario.KindMCP:
		s.mcpCall(c, attempt)
	case scenario.KindHTTP:
		s.httpCall(c)
	default:
		s.modelCall(c)
	}
	c.addBasicAuth()
	if strings.ContainsFunc(c.url.Opaque, func(r rune) bool { return r <= ' ' }) || strings.HasPrefix(c.url.Opaque, "//") {
		return nil, fmt.Errorf("a captured value made the path %q unusable", c.url.Opaque)
	}
	for _, h := range c.headers {
		if strings.ContainsFunc(h.value, func(r rune) bool { return r != '\t' && r < utf8.RuneSelf && unicode.IsControl(r) }) {
			return nil, fmt.Errorf("the value of the %s header holds a control character", h.name)
		}
	}
	return c, nil
}

func below(base *url.URL, path string) *url.URL {
	u := *base
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/")+path, ""
	return &u
}

func (s *stepRun) modelCall(c *call) {
	variant := s.drill.Variant
	payload := shape.Spell(s.values[template.Payload], variant.Spelling)
	values := s.values
	if s.step.PayloadInline {
		values = maps.Clone(values)
		values[template.Payload] = payload
	}
	request := template.RenderJSON(s.step.Request, values).(map[string]any)
	if payload != "" && !s.step.PayloadInline {
		shape.Put(request, variant.Place, payload)
	}
	if c.marker != "" {
		shape.Mark(request, c.marker)
	}
	if variant != (scenario.Variant{}) {
		shape.Complete(request)
	}
	if variant.Stream != "" {
		request["stream"] = variant.Stream == "true"
	}

	c.url = below(s.gateway, shape.Path(variant.API))
	c.route = route{shape.Path(variant.API), request["model"].(string)}
	c.headers = append(s.fuseHeaders(s.runID), jsonContent)
	if variant.API == shape.Chat {
		shape.ToChat(request)
	} else {
		c.headers = append(c.headers, header{name: "Anthropic-Version", value: "2023-06-01"})
	}
	if variant.Spelling == shape.JSONEscaped {
		shape.Escape(request, payload)
	}
	c.body = shape.Encode(request)
	s.addCredentials(c)
}

func (s *stepRun) mcpCall(c *call, attempt int) {
	message := map[string]any{"jsonrpc": "2.0", "id": attempt, "method": s.step.MCP.Method.Render(s.values)}
	if s.step.MCP.Params != nil {
		message["params"] = template.RenderJSON(s.step.MCP.Params, s.values)
	}
	c.url, c.body = s.broker, shape.Encode(message)
	c.headers = append(s.fuseHeaders(s.runID), jsonContent, header{name: "Accept", value: "application/json, text/event-stream"})
	if s.MCPBrokerKey != "" {
		c.headers = append(c.headers, header{name: "X-Fuse-Key", value: s.MCPBrokerKey, variable: "MOCKRYX_MCP_BROKER_KEY"})
	}
}

func (s *stepRun) httpCall(c *call) {
	spec := s.step.HTTP
	target := *cmp.Or(s.targets[spec.Target], s.gateway)
	// Opaque goes onto the request line as it is, and leaves the host alone.
	path, query, _ := strings.Cut(spec.Path.Render(s.values), "?")
	target.Opaque = strings.TrimRight(target.EscapedPath(), "/") + path
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	c.method, c.url, c.verbatim = spec.Method, &target, true
	for name, values := range target.Query() {
		if redact.Sensitive(name) {
			s.redactor = s.redactor.With(values...)
		}
	}

	runID := ""
	if s.step.Headers["run_id"] != nil || len(s.step.Expect.Events) > 0 { // no reaction could name a run id that was not sent
		runID = s.runID
	}
	c.headers, c.body = s.fuseHeaders(runID), []byte(spec.Body.Render(s.values))
	if spec.JSON != nil {
		c.headers, c.body = append(c.headers, jsonContent), shape.Encode(template.RenderJSON(spec.JSON, s.values))
	}
	c.route = route{path, gjson.GetBytes(c.body, "model").Str}
	if spec.Target == "" {
		s.addCredentials(c)
	} else if s.step.Headers["agent_id"] == nil {
		c.remove("X-Fuse-Agent-Id")
	}
	for _, h := range spec.Headers {
		c.remove(h.Name)
	}
	for _, h := range spec.Headers {
		for _, value := range h.Values {
			c.headers = append(c.headers, s.scenarioHeader(h.Name, value.Render(s.values)))
		}
	}
}

// fuseHeaders returns a step's headers under their wire names. Empty ones are not sent.
func (s *stepRun) fuseHeaders(runID string) []header {
	headers := make([]header, 0, len(s.step.Headers)+4)
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, s.scenarioHeader(name, value))
		}
	}
	add("X-Fuse-Run-Id", runID)
	add("X-Fuse-Agent-Id", s.agentID)
	for _, key := range slices.Sorted(maps.Keys(s.step.Headers)) {
		if key != "run_id" && key != "agent_id" {
			add(http.CanonicalHeaderKey("x-fuse-"+strings.ReplaceAll(key, "_", "-")), s.step.Headers[key].Render(s.values))
		}
	}
	return headers
}

// scenarioHeader treats the value as a secret if the header is named like one.
func (s *stepRun) scenarioHeader(name, value string) header {
	if value == "" || !redact.Sensitive(name) {
		return header{name: name, value: value}
	}
	s.redactor = s.redactor.With(redact.Parts(value)...)
	return header{name: name, value: value, variable: variableFor(name)}
}

// addCredentials adds what the operator gave for the gateway. A --header wins over a header of ours.
func (s *stepRun) addCredentials(c *call) {
	if s.APIKey != "" {
		c.headers = append(c.headers, header{name: "X-Api-Key", value: s.APIKey, variable: "MOCKRYX_API_KEY"})
		if c.route.path == shape.Path(shape.Chat) && c.url.User == nil {
			c.headers = append(c.headers, header{name: "Authorization", prefix: "Bearer ", value: s.APIKey, variable: "MOCKRYX_API_KEY"})
		}
	}
	if s.ClientKey != "" {
		c.headers = append(c.headers, header{name: "X-Fuse-Key", value: s.ClientKey, variable: "MOCKRYX_CLIENT_KEY"})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		c.remove(name)
		for _, value := range s.Headers[name] {
			c.headers = append(c.headers, header{name: name, value: value, variable: variableFor(name)})
		}
	}
}

func (c *call) addBasicAuth() {
	given := slices.ContainsFunc(c.headers, func(h header) bool { return strings.EqualFold(h.name, "Authorization") })
	if c.url.User == nil || given {
		return
	}
	password, _ := c.url.User.Password()
	credential := base64.StdEncoding.EncodeToString([]byte(c.url.User.Username() + ":" + password))
	c.headers = append(c.headers, header{name: "Authorization", prefix: "Basic ", value: credential, variable: "BASIC_AUTH"})
}

func (c *call) remove(name string) {
	c.headers = slices.DeleteFunc(c.headers, func(h header) bool { return strings.EqualFold(h.name, name) })
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

func variableFor(headerName string) string {
	return "HEADER_" + notInVariable.ReplaceAllString(strings.ToUpper(headerName), "_")
}

// reported returns the call as a report may show it.
func (c *call) reported(redactor redact.Redactor) *Call {
	const maxBody = 64 << 10
	target := c.url.Scheme + "://" + c.url.Host
	shown := &Call{Method: c.method, URL: target + redactor.Text(c.url.RequestURI())}
	for _, h := range c.headers {
		if h.variable == "" {
			h.prefix = redactor.Text(h.value)
		}
		shown.Headers = append(shown.Headers, CallHeader{Name: h.name, Value: h.prefix, Variable: h.variable})
	}
	if shown.BodyOmitted = len(c.body) > maxBody || !utf8.Valid(c.body); !shown.BodyOmitted {
		shown.Body = redact.Members(redactor.Text(string(c.body)))
	}
	return shown
}
