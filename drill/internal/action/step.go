package action

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/protocol"
)

// A Step is a step of a drill, filled in for one execution, with the calls that it has made.
type Step struct {
	*scenario.Step
	observe.Sent
	Drill   *scenario.Drill
	Earlier *Step // the step before, if any

	RunID, AgentID string
	OwnAgent       bool // the agent id is unique to this execution

	Began time.Time
	Calls []*Call
	// Harmless is the answer of a control, for later steps to compare theirs with.
	Harmless *observe.Answer
	Talk     *observe.Talk // of an agent step
	Credited []string      // the ids of the events that were counted for it
}

// A Call is one call of a step.
type Call struct {
	Marker string
	Route  Route
	Side   bool // it asks for no generation
	Cut    int  // which of the step's cuts the scripted answer gets, if any
	Role   Role
	// Original is the call whose body, and so whose marker, this one has.
	Original *Call

	Request  *wire.Call // kept for the call that is judged, until the drill ends
	Exchange verdict.Exchange
	At       time.Time // when it ended

	// Upstream is what the provider has received of it, and Scanned says that the stand-in scanner was asked.
	Upstream []protocol.Call
	Scanned  bool

	// Of the calls that the provider has under the marker, those from first up to any end are this one's.
	first  int
	end    *int
	latest *Call // its last sending again, whose calls the next one ends
}

// HandOver ends the provider's calls that are c's, or its last sending's, at a number. Later ones are next's, if there is one.
func (c *Call) HandOver(next *Call, at int) {
	cmp.Or(c.latest, c).end = &at
	if next != nil {
		next.first, c.latest = at, next
	}
}

// Own returns those of the calls under its marker that are c's.
func (c *Call) Own(all []protocol.Call) []protocol.Call {
	if c.end != nil {
		all = all[:min(*c.end, len(all))]
	}
	return all[min(c.first, len(all)):]
}

// A Role says why a call was sent.
type Role int

// The roles.
const (
	Judged  Role = iota // the step's answer is this call's, or a burst's
	Attempt             // a later attempt took its place
	Resent              // it was told to wait, or only serves to class another call
)

// A Route is an API and a model. A call that arrived by it shows that the gateway uses our provider for it.
type Route struct{ Path, Model string }

// Judged returns the first call whose answer counts, or nil. s may be nil.
func (s *Step) Judged() *Call {
	if s == nil {
		return nil
	}
	if at := slices.IndexFunc(s.Calls, func(c *Call) bool { return c.Role == Judged }); at >= 0 {
		return s.Calls[at]
	}
	return nil
}

// ModelCalls returns those that the provider has received for the judged call.
func (s *Step) ModelCalls() []protocol.Call {
	call := s.Judged()
	if call == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(call.Upstream), func(c protocol.Call) bool { return c.Side })
}

// Named returns the last earlier step of that name, or nil.
func (s *Step) Named(name string) *Step {
	for s = s.Earlier; s != nil && s.Name != name; {
		s = s.Earlier
	}
	return s
}

// ControlOn returns the step's twin, or else the last control of its caller that was admitted. A route narrows that.
func (s *Step) ControlOn(route *Route) *Step {
	for c := s.Earlier; c != nil; c = c.Earlier {
		admitted := c.Harmless != nil && c.Judged().Exchange.Admitted()
		if admitted && c.Caller == s.Caller && (route == nil || c.Judged().Route == *route) {
			return c
		}
		if c == s.Earlier && c.Twin {
			break
		}
	}
	return nil
}

// place is where the step's payload goes.
func (s *Step) place() string { return cmp.Or(s.Place, s.Drill.Variant.Place) }

// outgoing is the values for a call, in which the payload has its variant's spelling and depth.
func (s *Step) outgoing() template.Values {
	variant := s.Drill.Variant
	if variant.Spelling == "" && variant.Depth == "" {
		return s.Values
	}
	values := maps.Clone(s.Values)
	values[template.Payload] = dialect.Bury(dialect.Spell(values[template.Payload], variant.Spelling), variant.Depth, 0)
	return values
}
