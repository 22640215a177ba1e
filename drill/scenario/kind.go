package scenario

import (
	"slices"
	"strings"

	"mockryx/internal/strictyaml"

	"gopkg.in/yaml.v3"
)

// A kindRule is what the loader knows of one kind of step.
type kindRule struct {
	kind Kind
	// read fills in the step from the value of the kind's key.
	read    func(*reader, *yaml.Node, *Step)
	misfits []string // the step keys that mean nothing for it
	headers []string
}

var (
	headerKeys   = []string{"run_id", "agent_id", "budget_usd", "task_type", "on_behalf_of", "outcome", "approval_token"}
	identityKeys = headerKeys[:2]
)

var kinds = []kindRule{
	{KindRequest, (*reader).request, nil, headerKeys},
	{KindToolCheck, (*reader).toolCheck, []string{"burst", "provider", "scanner", "twin", "place", "http_headers"}, identityKeys},
	{KindMCP, (*reader).mcp, []string{"burst"}, identityKeys},
	{KindHTTP, (*reader).http, []string{"http_headers"}, headerKeys},
	{KindSignal, (*reader).signal, []string{"burst", "scanner", "capture", "repeat", "twin", "place", "caller", "wait_out", "http_headers"}, identityKeys},
	{KindAgent, (*reader).agent, []string{"burst", "scanner", "repeat", "place", "caller", "wait_out"}, identityKeys},
	{KindCommand, (*reader).command, []string{
		"burst", "repeat", "provider", "scanner", "payload", "twin", "place", "caller", "wait_out", "headers", "http_headers",
	}, nil},
	// A step that resends takes the kind of the one that it names.
	{"resend", (*reader).resend, []string{"burst", "repeat", "provider", "scanner", "payload", "twin", "place"}, headerKeys},
}

var kindKeys = func() (names []string) {
	for _, k := range kinds {
		names = append(names, string(k.kind))
	}
	return names
}()

// kind finds the one key that says what the step does, and returns its value.
func (r *reader) kind(f strictyaml.Fields, sound bool) (rule kindRule, body *yaml.Node) {
	for _, e := range f.Entries {
		at := slices.Index(kindKeys, e.Name)
		switch {
		case at < 0 || allEmpty(e.Value):
		case body != nil:
			r.Fail(e.Key, "make it a step of its own", "a step cannot have both %s and %s", rule.kind, e.Name)
		default:
			rule, body = kinds[at], e.Value
		}
	}
	if body == nil && sound {
		r.Fail(f.Node, "", "a step needs one of: %s", strings.Join(kindKeys, ", "))
	}
	return rule, body
}

// allEmpty is true of a kind that a program wrote out with nothing but zero values, which counts as absent.
func allEmpty(n *yaml.Node) bool {
	if n.Kind != yaml.MappingNode {
		return strictyaml.IsNull(n)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if value := strictyaml.Resolve(pair[1]); !strictyaml.IsNull(value) && (len(value.Content) > 0 || value.Value != "" && value.Value != "0") {
			return false
		}
	}
	return true
}

func (k Kind) withArticle() string {
	if k == KindAgent {
		return "an " + string(k)
	}
	return "a " + string(k)
}
