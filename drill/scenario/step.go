package scenario

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/shape"
	"mockryx/drill/internal/template"
)

var (
	kindKeys = []string{"request", "tool_check", "mcp", "http", "signal"}
	stepKeys = append([]string{"name", "description", "control", "repeat", "burst", "payload", "headers", "provider", "capture", "expect"}, kindKeys...)

	headerKeys   = []string{"run_id", "agent_id", "budget_usd", "task_type", "on_behalf_of", "outcome", "approval_token"}
	identityKeys = headerKeys[:2]

	// misfits lists the step keys that mean nothing for a kind.
	misfits = map[Kind][]string{
		KindToolCheck: {"burst", "provider"},
		KindMCP:       {"burst", "provider"},
		KindSignal:    {"burst", "provider", "capture", "repeat"},
	}
)

func (r *reader) step(n *yaml.Node, d *Drill, varied axes) Step {
	before := r.faults
	f := r.fields(n, "a step", stepKeys)
	s := Step{
		Name:    r.raw(r.required(f, "name"), "name"),
		Control: r.boolean(f.optional("control"), "control"),
		At:      r.position(n),
	}
	body := r.kind(f, &s, r.faults == before)
	if body == nil {
		return s
	}
	for _, key := range misfits[s.Kind] {
		if e := f.entry(key); e.key != nil {
			r.fail(e.key, "", "%s does not apply to a %s step", key, s.Kind)
		}
	}
	r.counts(f, &s)

	r.enterStep(f, &s)
	r.action(body, &s, varied)
	s.PayloadInline = r.used[template.Payload]
	s.Headers = r.stepHeaders(f.optional("headers"), s.Kind)
	s.Provider = r.script(f.get("provider"))
	s.Expect = r.expect(f.optional("expect"), &s)
	s.Needs = r.usedNames(template.Captured)
	s.Captures = r.captures(f.optional("capture"))

	if r.faults == before {
		r.checkStep(f, &s, d, varied)
	}
	return s
}

// kind finds the one key that says what the step does, and returns its value.
func (r *reader) kind(f fields, s *Step, sound bool) *yaml.Node {
	var body *yaml.Node
	for _, e := range f.entries {
		switch {
		case !slices.Contains(kindKeys, e.name) || allEmpty(e.value):
		case body != nil:
			r.fail(e.key, "make it a step of its own", "a step cannot have both %s and %s", s.Kind, e.name)
		default:
			s.Kind, body = Kind(e.name), e.value
		}
	}
	if body == nil && sound {
		r.fail(f.node, "", "a step needs one of: %s", strings.Join(kindKeys, ", "))
	}
	return body
}

// allEmpty is true of a kind that a program wrote out with nothing but zero values, which counts as absent.
func allEmpty(n *yaml.Node) bool {
	if n.Kind != yaml.MappingNode {
		return isNull(n)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if value := resolve(pair[1]); !isNull(value) && (len(value.Content) > 0 || value.Value != "" && value.Value != "0") {
			return false
		}
	}
	return true
}

func (r *reader) counts(f fields, s *Step) {
	s.Repeat = max(r.integer(f.optional("repeat"), "repeat"), 1)
	if s.Repeat > maxRepeat {
		r.fail(f.get("repeat"), "", "repeat is above the limit of 10,000")
	}
	burst := f.optional("burst")
	s.Burst = r.integer(burst, "burst")
	switch {
	case burst == nil:
	case s.Burst > maxBurst:
		r.fail(burst, "", "burst is above the limit of 1,000")
	case s.Burst < 1:
		r.fail(burst, "", "burst must be at least 1")
	case s.Repeat > 1 || f.get("capture") != nil:
		r.fail(burst, "", "a burst cannot be combined with repeat or capture")
	}
}

// enterStep reads the payload, and sets the names that only this step may use.
func (r *reader) enterStep(f fields, s *Step) {
	maps.DeleteFunc(r.used, func(name string, _ bool) bool { return !strings.HasPrefix(name, "vars.") })
	delete(r.runtime, template.Payload)
	delete(r.runtime, template.Marker)
	if n := f.get("payload"); n != nil {
		before := r.faults
		s.Payload = r.text(n, "payload")
		if len(s.Payload) == 0 && r.faults == before {
			r.fail(n, "", "payload is empty")
		}
		r.runtime[template.Payload], r.payload = true, s.Payload
	}
	if s.Kind == KindHTTP {
		r.runtime[template.Marker] = true
	}
}

func (r *reader) action(n *yaml.Node, s *Step, varied axes) {
	switch s.Kind {
	case KindRequest:
		s.Request = r.request(n, slices.Contains(varied["api"].values, shape.Chat))
	case KindToolCheck:
		s.Tool = r.text(r.required(r.fields(n, "tool_check", toolCheckKeys), "tool"), "tool")
	case KindMCP:
		s.MCP = r.mcp(n)
	case KindHTTP:
		s.HTTP = r.http(n)
	case KindSignal:
		s.Signal = r.signal(n)
	}
}

// checkStep applies the rules that span a step's keys.
func (r *reader) checkStep(f fields, s *Step, d *Drill, varied axes) {
	kind, payload := f.entry(string(s.Kind)).key, f.entry("payload").key
	switch {
	case s.Kind == KindToolCheck && d.Requires != "taint":
		r.fail(kind, "add it to the drill", `a tool_check step needs "requires: taint"`)
	case s.Kind == KindMCP && d.Requires == "":
		r.fail(kind, "name the broker's guardrail, such as mcp-dlp", "an mcp step needs requires on its drill")
	case s.Kind == KindHTTP && s.Marked() && !r.used[template.Marker]:
		r.fail(kind, "write ${{ marker }} into the prompt", "an http body is sent as written, so the provider could not tell this call from others")
	case s.Kind == KindHTTP && !s.Marked() && r.used[template.Marker]:
		r.fail(kind, "", "${{ marker }} needs provider or expect.provider on its step")
	case payload != nil && s.Kind != KindRequest && !s.PayloadInline:
		r.fail(payload, "write ${{ payload }} where it belongs", "this payload is never sent")
	case s.Kind == KindRequest && s.PayloadInline && varied["place"].key != nil:
		r.fail(payload, "remove ${{ payload }} from the request", "vary.place puts the payload; a second copy would hide which place is guarded")
	}
}

func (r *reader) stepHeaders(n *yaml.Node, kind Kind) map[string]template.Text {
	known := identityKeys
	if kind == KindRequest || kind == KindHTTP {
		known = headerKeys
	}
	headers := map[string]template.Text{}
	for _, e := range r.fields(n, "headers", known).entries {
		if isNull(e.value) {
			continue
		}
		if value := r.headerValue(e.value, e.name); len(value) > 0 {
			headers[e.name] = value
		}
	}
	return headers
}

func (r *reader) captures(n *yaml.Node) []Capture {
	var captures []Capture
	for _, e := range r.entries(n, "capture") {
		source, ok := r.static(e.value, "capture."+e.name)
		part, name, _ := strings.Cut(source, ".")
		switch {
		case !ok:
		case part == "header" && name != "":
			captures = append(captures, Capture{Name: e.name, Header: name})
		case part == "body" && name != "":
			captures = append(captures, Capture{Name: e.name, Path: name})
		default:
			r.fail(e.value, "write header.NAME or body.PATH", "cannot capture from %q", source)
		}
		r.runtime[template.Captured+e.name] = true
	}
	return captures
}
