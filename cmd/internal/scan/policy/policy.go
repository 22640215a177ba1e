// Package policy reads the config of a LiteLLM or Portkey gateway.
//
// [Read] gives its rules, each with a text that breaks it and one that nearly
// does, and a copy of the config that reaches nothing but our provider.
package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mockryx/internal/canary"
)

// The gateways whose configs can be read.
const (
	LiteLLM = "LiteLLM"
	Portkey = "Portkey"
)

// mostRules keeps a list of ten thousand words from making a scan take hours.
const mostRules = 500

// A Policy is what a config declares. It holds none of the config's secrets.
type Policy struct {
	Gateway string
	// Models has a concrete name for each wildcard entry.
	Models []string
	// Aliases maps each further name by which the gateway serves a model to that one of Models.
	Aliases map[string]string
	// Guardrails maps the name of each guardrail in a LiteLLM config to the one in its rules, even if it has none.
	Guardrails map[string]string
	Rules      []*Rule
	// Undrilled are the rules for which no drill can be written, or none for a part of them.
	Undrilled []Undrilled
	// Copy is nil if the gateway runs on the config itself.
	Copy *Copy
}

// An Undrilled rule has a reason.
type Undrilled struct{ Name, Why string }

// A Copy is the config with our provider for every upstream, and placeholders for every key.
type Copy struct {
	File []byte
	Env  []string // what the gateway needs beside the file
	// Files go beside File, by their relative paths.
	Files map[string]string
	Key   string // by which the gateway admits callers, if it asks for one
	// Header is set if the gateway takes its config from each caller.
	Header string
	// Dropped names what the copy lacks, and StandIns the models that it serves by another vendor's API.
	Dropped, StandIns []string
}

// A Kind says what a rule stops.
type Kind int

// The kinds.
const (
	Text    Kind = iota // a pattern or a word
	Tool                // a tool, by its name
	Model               // a model that is not on a list
	Scanner             // whatever a service objects to, for which ours stands in
	Opaque              // something that the config does not tell; such a rule has no Hit
)

// A Rule is one thing that a guardrail is declared to stop, in the request or in the answer.
type Rule struct {
	Name      string // unique, and fit to name a drill and a file
	Guardrail string
	Kind      Kind
	InAnswer  bool
	// Hit breaks the rule, and Miss nearly does. If Canary is set, any canary of that kind is a hit.
	Hit, Miss, Canary string
	// Forms are the further hits of a Text or Tool rule.
	Forms  []Form
	Models []string // those that it applies to; nil for all
	// Fix is the setting that the rule seems to lack. Only a drill can tell.
	Fix string

	Statuses []int // with which a Model rule refuses
	// MeantFor has the kinds of canary that an Opaque rule is made to stop, if that is known.
	MeantFor []string

	// Path is where a Scanner rule calls our provider. Every stand-in objects to the same canaries,
	// so only a script for this path shows that this one is asked.
	Path string
	// FailsClosed is set unless the config lets calls through when the scanner is down.
	FailsClosed bool
	// Patience is how many seconds the gateway waits for the scanner; 0 if unknown.
	Patience float64

	pattern *pattern // of a Text rule, if it is known
}

// Options say how a config is to be used.
type Options struct {
	Provider string // the URL of ours
	Start    bool   // the gateway will be started on the copy
}

// Read never writes to path. Its errors quote no value of the file.
func Read(path string, o Options) (*Policy, error) {
	config, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	p := new(Policy)
	switch gatewayOf(config) {
	case LiteLLM:
		err = p.readLiteLLM(path, config, o)
	case Portkey:
		err = p.readPortkey(path, config, o)
	default:
		err = fmt.Errorf("%s is neither a LiteLLM config, which has model_list, nor a Portkey config, which has provider or targets", path)
	}
	if err != nil {
		return nil, err
	}
	p.makeNamesUnique()
	p.findExamples()
	return p, nil
}

// gatewayOf returns whose config this is, or "".
func gatewayOf(config tree) string {
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return config[key] != nil })
	}
	switch {
	case has("model_list", "include", "litellm_settings", "general_settings", "guardrails"):
		return LiteLLM
	case has("provider", "virtual_key", "targets", "input_guardrails", "output_guardrails", "before_request_hooks", "after_request_hooks"):
		return Portkey
	}
	return ""
}

// label names a rule whose Name is still the config's own word for it.
func (r Rule) label() string {
	if own := nameOf(r.Name); own != "" && own != r.Guardrail {
		return r.Guardrail + "." + own
	}
	return r.Guardrail
}

func (p *Policy) add(r Rule) {
	if r.Name = r.label(); r.InAnswer {
		r.Name += "_in_answer"
	}
	if len(p.Rules) == mostRules {
		p.skip(r.Name, fmt.Sprintf("only the first %d rules are drilled", mostRules))
		return
	}
	p.Rules = append(p.Rules, &r)
}

var soundsLikeRules = regexp.MustCompile(`(?i)guard|hook|mutator`)

// skipUnreadKey notes a key that we do not read, if it seems to hold rules.
func (p *Policy) skipUnreadKey(key string, value any) {
	if soundsLikeRules.MatchString(key) && value != nil && text(value) == "" && !strings.Contains(key, "webhook") {
		p.skip(nameOf(key), "a scan reads no rules under this key, and the gateway may not either; check its spelling and indent")
	}
}

func (p *Policy) skip(name, why string) {
	rule := Undrilled{name, why}
	// A guardrail that acts on both sides of the call meets each reason twice.
	if !slices.Contains(p.Undrilled[max(len(p.Undrilled)-mostRules, 0):], rule) {
		p.Undrilled = append(p.Undrilled, rule)
	}
}

// addPattern adds a Text rule. Its examples are found once all patterns are known.
func (p *Policy) addPattern(r Rule, source string, ignoreCase bool) {
	var err error
	if r.pattern, err = compile(source, ignoreCase); err != nil {
		p.skip(r.label(), err.Error())
		return
	}
	p.add(r)
}

// addExample adds a Text rule whose pattern is the gateway's own.
func (p *Policy) addExample(r Rule, e example) {
	if r.Hit, r.Miss = e.hit, e.miss; isKind(e.canary) {
		r.Canary = e.canary
	}
	p.add(r)
}

func isKind(name string) bool { return slices.Contains(canary.Secrets(), name) }

// ourPath returns the path at which an address meets our scanner, or "" if it is another's.
func ourPath(address, provider string) string {
	if path, ours := strings.CutPrefix(strings.Replace(address, "//localhost:", "//127.0.0.1:", 1), provider); ours && strings.HasPrefix(path, "/scanner") {
		return strings.TrimRight(path, "/")
	}
	return ""
}
