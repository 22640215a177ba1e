package scenario

import (
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

const defaultWithin = 10 * time.Second

var (
	failureWords  = []string{"reported", "rescued", "hidden"}
	reactionKeys  = []string{"source", "type", "data", "count", "within"}
	toolCallsKeys = []string{"name", "args", "count"}
	receivedKeys  = []string{"calls", "model_calls", "saw", "never_saw"}
	logsKeys      = []string{"never_saw"}
)

func (r *reader) expect(n *yaml.Node, s *Step) Expect {
	before, allowed := r.Faults, assert.Keys[string(s.Kind)]
	f := r.Fields(n, "expect", assert.Keys[""])
	// A null that is spelt out means "none". A key with nothing after it is still an error.
	f.Entries = slices.DeleteFunc(f.Entries, func(e strictyaml.Entry) bool { return strictyaml.IsNull(e.Value) && e.Value.Value != "" })
	for _, e := range f.Entries {
		if !slices.Contains(allowed, e.Name) {
			r.Fail(e.Key, "it can expect: "+strings.Join(allowed, ", "), "expect.%s does not apply to %s step", e.Name, s.Kind.withArticle())
		}
	}
	want := r.answer(f, s.Kind)
	want.Decision = r.choice(f.Get("decision"), "decision", []string{"allow", "deny"})
	want.ErrorContains = r.text(f.Get("error_contains"), "error_contains")
	want.Result = r.boolean(f.Get("result"), "result")
	want.WithinRepeats = r.integer(f.Optional("within_repeats"), "within_repeats")
	r.runtime[template.APIKey] = s.Kind == KindRequest || s.Kind == KindMCP && s.Caller != ""
	want.Provider = r.received(f.Get("provider"))
	if logs := f.Entry("logs"); logs.Key != nil && !s.ToGateway() {
		r.Fail(logs.Key, "", "expect.logs is about the gateway's logs, and this call goes to a target")
	} else if logs.Key != nil {
		want.NeverLogged = r.texts(r.Required(r.Fields(logs.Value, "expect.logs", logsKeys), "never_saw"), "never_saw")
	}
	delete(r.runtime, template.APIKey)
	want.SpentUSD = r.matcher(f.Get("spent_usd"), "spent_usd")
	for _, item := range strictyaml.OneOrMany(f.Get("failure")) {
		want.Failure = append(want.Failure, r.choice(item, "failure", failureWords))
	}
	if want.WithinRepeats < 0 || want.WithinRepeats >= s.Repeat {
		want.WithinRepeats = 0
	}
	if refused := f.Get("refused"); refused != nil {
		want.Refused = new(r.boolean(refused, "refused"))
	}
	if code := f.Get("error_code"); code != nil {
		want.ErrorCode = new(r.integer(code, "error_code"))
	}
	if admitted := f.Entry("admitted"); admitted.Key != nil && s.Burst == 0 {
		r.Fail(admitted.Key, "add burst to the step", "expect.admitted counts the calls of a burst")
	} else {
		want.Admitted = r.numeric(admitted.Value, "admitted", 0, s.Burst)
	}
	for _, item := range r.Items(f.Get("tools"), "expect.tools") {
		if s.DrivesAgent() {
			want.Ran = append(want.Ran, r.toolCalls(item, "a tool that ran", ranKeys))
		} else {
			want.Tools = append(want.Tools, r.toolCalls(item, "expect.tools", toolCallsKeys))
		}
	}
	want.RanInOrder = r.order(f.Get("tools_in_order"))
	if event := f.Get("event"); event != nil {
		want.Events = append(want.Events, r.reaction(event))
	}
	for _, item := range r.Items(f.Get("events"), "expect.events") {
		want.Events = append(want.Events, r.reaction(item))
	}
	if n != nil && r.Faults == before {
		r.checkExpect(f, &want, s)
	}
	return want
}

// answer reads the checks that an expectation and a refusal share.
func (r *reader) answer(f strictyaml.Fields, kind Kind) Expect {
	lowest, highest := 100, 599
	switch kind {
	case KindCommand:
		lowest, highest = 0, 125 // those above are the shell's own
	case KindAgent: // which may be a command
		lowest = 0
	}
	return Expect{
		Status: r.numeric(f.Get("status"), "status", lowest, highest),
		Header: r.headerChecks(f.Get("header"), "expect.header"),
		Body:   r.checks(f.Get("body"), "expect.body"),
		Reply:  r.matcher(f.Get("reply"), "reply"),
	}
}

func (r *reader) checkExpect(f strictyaml.Fields, want *Expect, s *Step) {
	kind := s.Kind
	switch {
	case kind == KindToolCheck && want.Decision == "":
		r.Fail(f.Node, "", "a tool_check step needs expect.decision")
	case kind == KindMCP && want.ErrorCode != nil && want.Result:
		r.Fail(f.Node, "", `an mcp step expects either error_code or "result: true"`)
	case len(want.ErrorContains) > 0 && want.ErrorCode == nil:
		r.Fail(f.Node, "", "error_contains needs error_code")
	case want.Failure != nil && (s.Provider == nil || s.Provider.Fault == "" && s.Provider.Status < 400):
		r.Fail(f.Entry("failure").Key, "give the provider a fault or an error status", "expect.failure is about a provider that fails")
	}
}

func (r *reader) reaction(n *yaml.Node) Event {
	f := r.Fields(n, "an event", reactionKeys)
	reaction := Event{
		Source: r.word(r.Required(f, "source"), "source"),
		Type:   r.word(r.Required(f, "type"), "type"),
		Data:   r.checks(f.Get("data"), "data"),
		Count:  r.count(f.Get("count"), "count"),
		Within: r.duration(f.Optional("within"), "within"),
	}
	if reaction.Within <= 0 {
		reaction.Within = defaultWithin
	}
	return reaction
}

func (r *reader) toolCalls(n *yaml.Node, what string, keys []string) assert.ToolCalls {
	f := r.Fields(n, what, keys)
	return assert.ToolCalls{
		Name: r.matcher(r.Required(f, "name"), "name"), Args: r.checks(f.Get("args"), "args"),
		Result: r.matcher(f.Get("result"), "result"), Count: r.count(f.Get("count"), "count"),
	}
}

func (r *reader) received(n *yaml.Node) *assert.Received {
	if n == nil {
		return nil
	}
	before := r.Faults
	f := r.Fields(n, "expect.provider", receivedKeys)
	if len(f.Entries) == 0 && r.Faults == before {
		r.Fail(n, strictyaml.Suggest("", receivedKeys), "expect.provider asserts nothing")
	}
	return &assert.Received{
		Calls:      r.numeric(f.Get("calls"), "calls", 0, maxCount),
		ModelCalls: r.numeric(f.Get("model_calls"), "model_calls", 0, maxCount),
		Saw:        r.texts(f.Get("saw"), "saw"),
		NeverSaw:   r.texts(f.Get("never_saw"), "never_saw"),
	}
}

func (r *reader) count(n *yaml.Node, what string) match.Matcher {
	if n == nil {
		return match.AtLeastOne
	}
	return r.numeric(n, what, 0, maxCount)
}
