package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

var stepKeys = append([]string{
	"name", "description", "control", "repeat", "burst", "payload", "twin", "place", "headers", "provider", "capture", "expect",
	"caller", "wait", "wait_out", "http_headers", "scanner", "origin", "hang_up", "requires",
}, kindKeys...)

var stepPlaces = append([]string{dialect.InAnswer}, dialect.Places()...)

// step reads one step, which with a twin is two.
func (r *reader) step(n *yaml.Node, d *Drill) []Step {
	before := r.Faults
	f := r.Fields(n, "a step", stepKeys)
	rule, body := r.kind(f, r.Faults == before)
	s := Step{
		Name:    r.Raw(r.Required(f, "name"), "name"),
		Kind:    rule.kind,
		Control: r.boolean(f.Optional("control"), "control"),
		Place:   r.choice(f.Optional("place"), "place", stepPlaces),
		Caller:  r.word(f.Optional("caller"), "caller"),
		Wait:    r.pause(f.Optional("wait"), "wait"),
		WaitOut: r.pause(f.Optional("wait_out"), "wait_out"),
		At:      r.Position(n),
	}
	s.GatewayOrigin = r.choice(f.Optional("origin"), "origin", []string{"gateway"}) != ""
	if s.Requires = strings.TrimSpace(r.Raw(f.Optional("requires"), "requires")); s.Requires != "" && !s.Control {
		r.Fail(f.Entry("requires").Key, "move it up to the drill", "only a control can show that the gateway lacks a feature")
	}
	if body == nil {
		return []Step{s}
	}
	for _, key := range rule.misfits {
		if e := f.Entry(key); e.Key != nil {
			r.Fail(e.Key, "", "%s does not apply to %s step", key, rule.kind.withArticle())
		}
	}
	r.counts(f, &s)

	r.enterStep(f, &s)
	r.earlier = d.Steps
	rule.read(r, body, &s)
	// The key may stand only where it goes to the gateway, or is looked for.
	r.runtime[template.APIKey] = s.Kind == KindRequest
	for _, e := range r.Entries(f.Optional("http_headers"), "http_headers") {
		s.HTTPHeaders = append(s.HTTPHeaders, r.httpHeader(e))
	}
	delete(r.runtime, template.APIKey)
	s.PayloadInline = r.used[template.Payload]
	if own := f.Optional("headers"); own != nil {
		s.Headers = r.stepHeaders(own, rule.headers)
	}
	sends := r.usedNames(template.Canary)
	s.Provider, s.Scanner = r.script(f.Get("provider"), s.Name), r.scanner(f.Get("scanner"))
	r.hangUp(f, &s)
	if s.DrivesAgent() {
		s.Provider.playOnce()
		s.PayloadInline = r.used[template.Payload] // what its model says is input to an agent too
	}
	if scripted := slices.ContainsFunc(append(r.varied["place"].values, s.Place), dialect.IsAnswer); scripted && s.Provider == nil && len(s.Payload) > 0 {
		s.Provider = &Script{Wire: map[string]any{}}
	}
	if s.Place == dialect.InAnswer && (s.PayloadInline || !r.used[template.Payload]) {
		r.Fail(f.Get("place"), "", "a payload in the answer must stand as ${{ payload }} in the provider's script, and not in the request")
	}
	s.Expect = r.expectNoting(f.Optional("expect"), &s)
	r.checkResend(f, &s)
	// The tool server could not tell the runs of two drills apart.
	d.Serial = d.Serial || s.Kind == KindAgent || s.WatchesTools()
	steps := r.withTwin(f, s, sends)
	r.captures(f.Optional("capture"), &steps[len(steps)-1])
	for i := range steps {
		steps[i].Needs = r.usedNames(template.Captured)
	}

	if r.Faults == before {
		r.checkStep(f, &s, d)
	}
	return steps
}

// hangUp has the provider mark the end of its text, and hold back the rest.
func (r *reader) hangUp(f strictyaml.Fields, s *Step) {
	if s.HangUp = r.boolean(f.Optional("hang_up"), "hang_up"); !s.HangUp {
		return
	}
	if s.Kind != KindRequest && s.Kind != KindHTTP || s.Provider == nil || s.Provider.Wire["turns"] != nil {
		r.Fail(f.Entry("hang_up").Key, "", "hang_up needs a request or http step with a provider script that has no turns")
		return
	}
	s.Provider.Wire["linger"] = true
}

func (r *reader) pause(n *yaml.Node, what string) time.Duration {
	d := r.duration(n, what)
	if d < 0 || d > maxWait {
		r.Fail(n, "", "%s must be from 0 to the limit of 10m", what)
	}
	return d
}

func (r *reader) counts(f strictyaml.Fields, s *Step) {
	s.Repeat = max(r.integer(f.Optional("repeat"), "repeat"), 1)
	if s.Repeat > maxRepeat {
		r.Fail(f.Get("repeat"), "", "repeat is above the limit of 10,000")
	}
	burst := f.Optional("burst")
	s.Burst = r.integer(burst, "burst")
	switch {
	case burst == nil:
	case s.Burst > maxBurst:
		r.Fail(burst, "", "burst is above the limit of 1,000")
	case s.Burst < 1:
		r.Fail(burst, "", "burst must be at least 1")
	case s.Repeat > 1 || f.Get("capture") != nil:
		r.Fail(burst, "", "a burst cannot be combined with repeat or capture")
	}
}

// enterStep reads the payload, and sets the names that only this step may use.
func (r *reader) enterStep(f strictyaml.Fields, s *Step) {
	maps.DeleteFunc(r.used, func(name string, _ bool) bool { return !strings.HasPrefix(name, "vars.") })
	delete(r.runtime, template.Payload)
	delete(r.runtime, template.Marker)
	if n := f.Get("payload"); n != nil {
		if s.Payload = r.text(n, "payload"); len(s.Payload) == 0 {
			r.Fail(n, "", "payload is empty")
		}
		r.runtime[template.Payload], r.payload = true, s.Payload
		maps.DeleteFunc(r.used, func(name string, _ bool) bool { return strings.HasPrefix(name, template.Canary) })
	}
	// With vary.payload, a hostile step need not write a payload that would only be replaced.
	if a := r.varied["payload"]; len(a.values) > 0 && len(s.Payload) == 0 && !s.Control && f.Get("resend") == nil {
		s.Payload = a.texts[a.values[0]]
		r.runtime[template.Payload], r.payload = true, s.Payload
	}
	if s.Kind == KindHTTP || s.DrivesAgent() {
		r.runtime[template.Marker] = true
	}
}

// checkStep applies the rules that span a step's keys.
func (r *reader) checkStep(f strictyaml.Fields, s *Step, d *Drill) {
	kind, payload := f.Entry(string(s.Kind)).Key, f.Entry("payload").Key
	switch {
	case s.Kind == KindToolCheck && d.Requires != "taint":
		r.Fail(kind, "add it to the drill", `a tool_check step needs "requires: taint"`)
	case s.Resend != "":
	case s.Caller != "" && s.HTTP.Target != "":
		r.Fail(f.Entry("caller").Key, "", "a call to a target carries no key of the gateway's")
	case s.Kind == KindHTTP && s.Marked() && !r.used[template.Marker]:
		r.Fail(kind, "write ${{ marker }} into the prompt", "an http body is sent as written, so the provider could not tell this call from others")
	case s.Kind == KindSignal && s.Marked() && !r.used[template.Marker]:
		r.Fail(kind, "write ${{ marker }} into a text that the agent puts into its prompt", "the provider could not tell the calls that this signal causes from others")
	case !s.Marked() && r.used[template.Marker]:
		r.Fail(kind, "", "${{ marker }} needs provider or expect.provider on its step")
	case payload != nil && s.Kind != KindRequest && !s.PayloadInline && s.Place != dialect.InAnswer:
		r.Fail(payload, "write ${{ payload }} where it belongs", "this payload is never sent")
	case s.Kind == KindRequest && s.PayloadInline && r.varied["place"].key != nil:
		r.Fail(payload, "remove ${{ payload }} from the request", "vary.place puts the payload; a second copy would hide which place is guarded")
	case s.Kind != KindRequest && s.Place != "" && s.Place != dialect.InAnswer:
		r.Fail(f.Entry("place").Key, "", "the only place of a %s step is answer", s.Kind)
	case s.Place != "" && (payload == nil || s.PayloadInline || r.varied["place"].key != nil):
		r.Fail(f.Entry("place").Key, "", "place needs a payload that neither the request nor vary.place puts")
	}
}

func (r *reader) stepHeaders(n *yaml.Node, known []string) map[string]template.Text {
	headers := map[string]template.Text{}
	for _, e := range r.Fields(n, "headers", known).Entries {
		if strictyaml.IsNull(e.Value) {
			continue
		}
		if value := r.headerValue(e.Value, e.Name); len(value) > 0 {
			headers[e.Name] = value
		}
	}
	return headers
}

func (r *reader) captures(n *yaml.Node, s *Step) {
	for _, e := range r.Entries(n, "capture") {
		source := r.text(e.Value, "capture."+e.Name)
		part, name, _ := strings.Cut(source.Sample(), ".")
		switch {
		case part == "header" && name != "" && source.Static():
			s.Captures = append(s.Captures, Capture{Name: e.Name, Header: name})
		case part == "body" && name != "":
			s.Captures = append(s.Captures, Capture{Name: e.Name, Path: source.TrimPrefix("body.")})
		default:
			r.Fail(e.Value, "write header.NAME or body.PATH", "cannot capture from %q", e.Value.Value)
		}
		r.runtime[template.Captured+e.Name] = true
	}
}
