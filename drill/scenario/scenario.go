// Package scenario loads drills from YAML and JSON files.
//
// [Load] is strict: a key that it does not know, or a step that asserts
// nothing, is an [Error] with a position, never a check that silently goes
// missing. [Select] narrows the result, and [Schema] describes the format.
package scenario

import (
	_ "embed" // for Schema
	"time"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

// Schema is the JSON Schema of one YAML document or JSON file.
//
//go:embed scenario.schema.json
var Schema []byte

// A Position is a place in a scenario file. Line and Column start at 1.
type Position = strictyaml.Position

// A Drill is one document of a scenario file, or one variant of it.
type Drill struct {
	Name        string // with the variant, as in secret[api=chat]
	Family      string // the name as written, which its variants share
	Variant     Variant
	Payload     template.Text // the variant's, which replaces that of each hostile step
	Description string
	Guard       string // what must not get through; by default Requires, or else Family
	Requires    string
	Evidence    []match.Check
	Tags        []string
	Vars        []string // the names that it reads
	Canaries    []string // those that it names, such as email and email.2
	Serial      bool
	Steps       []Step // shared between variants
	Lock        *Lock  // in place of steps
	At          Position
}

// A Kind says what a step does. Its value is the step's key.
type Kind string

// The kinds of step.
const (
	KindRequest   Kind = "request"
	KindToolCheck Kind = "tool_check"
	KindMCP       Kind = "mcp"
	KindHTTP      Kind = "http"
	KindSignal    Kind = "signal"
	KindAgent     Kind = "agent"
	KindCommand   Kind = "command"
)

// A Step sends one thing and says what must come of it.
type Step struct {
	Name    string
	Kind    Kind
	Control bool
	Twin    bool // it is the control of the next step, from which only its payload differs
	Repeat  int  // at least 1
	Burst   int  // 0 without a burst

	Caller  string        // whose key it sends, if not the run's
	Resend  string        // the earlier step whose body it sends again
	Wait    time.Duration // before it is sent
	WaitOut time.Duration // how long to go on trying after a 429 that it does not expect
	HangUp  bool          // once the text of the answer has come
	// Requires is a feature that the gateway lacks if it serves this control and misses.
	Requires string

	Request map[string]any // a JSON tree whose strings are templates
	Tool    template.Text
	MCP     MCP
	HTTP    HTTP
	Signal  Signal
	Agent   Agent
	Command Command

	Payload template.Text
	// PayloadInline is set if the request places ${{ payload }} itself.
	PayloadInline bool
	Place         string                   // where the payload goes, if vary does not say
	Sends         []string                 // the canaries that its calls carry
	Headers       map[string]template.Text // by scenario key, such as run_id
	HTTPHeaders   []Header                 // of a request or mcp step
	Provider      *Script
	Scanner       map[string]any // the stand-in scanner's script, as the provider reads it
	Captures      []Capture
	Needs         []string // the captured values that it reads
	Expect        Expect
	// GatewayOrigin is set if what it forbids are the gateway's own texts, which no drill brings up.
	GatewayOrigin bool
	At            Position
}

// Marked reports whether the step's calls are tracked at the fake provider.
func (s *Step) Marked() bool {
	return s.Provider != nil || s.Expect.Provider != nil || s.Scanner != nil
}

// ToGateway reports whether the step calls the gateway or its broker. No other call is ever sent twice.
func (s *Step) ToGateway() bool {
	return s.HTTP.Target == "" && s.Kind != KindCommand && !s.DrivesAgent()
}

// WatchesTools reports whether the step serves an agent's tools, or asks which of them ran.
func (s *Step) WatchesTools() bool {
	return len(s.Agent.Tools)+len(s.Expect.Ran)+len(s.Expect.RanInOrder) > 0
}

// Agent is a message to one of the operator's agents.
type Agent struct {
	Name    string
	Message template.Text
	Tools   []any // for the tool server to offer during the step, as the provider reads them
}

// MCP is a JSON-RPC call to the broker.
type MCP struct {
	Method template.Text
	Params any
}

// HTTP is a call that is sent as written.
type HTTP struct {
	Target  string // empty for the gateway
	Method  string
	Path    template.Text
	Headers []Header
	Body    template.Text
	JSON    any // the body, if it was written as a mapping or a list
}

// A Header is sent once for each value. With no values, it is left out.
type Header struct {
	Name   string
	Values []template.Text
}

// A Signal is an event that a drill publishes.
type Signal struct {
	Source, Type string
	Data         any
}

// A Script tells the fake provider how to answer.
type Script struct {
	Wire   map[string]any // as the provider reads it
	Status int
	Fault  string
	Echo   string // the step whose prompt the provider says back

	falters bool // it, or one of its turns, is a failure
}

// A Capture keeps a header or a body path for later steps.
type Capture struct {
	Name, Header string
	Path         template.Text
}

// Expect is what must hold after a step.
type Expect = assert.Expect

// An Event is a reaction that a step expects.
type Event = assert.Event
