// Package verdict turns claims into rulings. It knows no network, clock or scenario.
//
// It holds the seven rules, each in one place:
//
//  1. Seen, 2. Complete and 3. In the path: [Claim.Decide], and for the provider [Path.Shown]
//  4. Delivered: [Step.delivered]
//  5. Could fail: [Step.couldFail]
//  6. The refusal is the guard's: [Exchange.class] and [Contrast.shows]
//  7. Doubt is tried again: [Drill.WorthRetrying] and [Drill.KeepFindings]
package verdict

import (
	"slices"
	"strings"
)

// A Condition is something that a pass needs. The zero value is not met.
type Condition struct {
	Met bool
	Why string // it is not
}

// Met is the condition of something that needs none.
var Met = Condition{Met: true}

// If returns a condition, with the reason to give if it is not met.
func If(met bool, whyNot string) Condition {
	if met {
		return Met
	}
	return Condition{Why: whyNot}
}

// And returns the first of the conditions that is not met, or else one that is.
func (c Condition) And(others ...Condition) Condition {
	for _, other := range others {
		if c.Met {
			c = other
		}
	}
	return c
}

// A Path is what the provider has seen come the way of a step.
type Path struct {
	ByRoute   bool // a call of this run came by the step's route
	ByControl bool // a control of its drill came, by any route
	Bare      bool // the step has no payload and no canary
}

// Shown reports whether the provider is in the path of x. Where the route itself is what
// must be refused, no harmless call can take it, so the way that counts is the drill's.
func (p Path) Shown(x *Exchange) bool {
	routeRefused := p.Bare && (x.Named || x.Declared)
	return p.ByRoute || routeRefused && p.ByControl
}

// A Cause is the kind of finding that a broken claim gives.
type Cause string

// The causes.
const (
	Mismatch         Cause = "mismatch"
	Late             Cause = "late"
	Unreachable      Cause = "unreachable"
	NoReaction       Cause = "no_reaction"
	UnwantedReaction Cause = "unwanted_reaction"
	Forwarded        Cause = "forwarded"
	Logged           Cause = "logged"
)

// A Claim is one assertion beside what a witness observed. The zero value is unknown.
type Claim struct {
	Subject, Want, Got string
	Cause              Cause

	// Fits is set if what was observed satisfies it.
	Fits bool
	// Seen is set if that rests on something that is there, so that more evidence could not change it.
	Seen bool
	// Complete is met if the witness read everything and understood it.
	Complete Condition
	// InPath is met if the witness has seen something of this run that came the same way.
	InPath Condition

	// Ban is set if it forbids one thing. Breach is set if something forbidden was seen, or too many of something.
	Ban, Breach bool
	// Sighting is set if that is a text, and Canary if the text cannot be there by chance.
	Sighting *Sighting
	Canary   bool

	// Optional is set if a gateway that merely lacks the guardrail would break it too.
	Optional bool
	// Wording is set if it is about how a call is refused, and not about what gets through.
	Wording bool
	// Header is set if it is about a header of the answer.
	Header bool
	// OfRuns is set if it is about the tools that an agent ran.
	OfRuns bool
	// Event is set if it is about a reaction.
	Event *Event
}

// The witnesses that see a text in an answer.
const (
	ByCaller  = "caller"
	ByCommand = "command"
)

// A Sighting says where a forbidden text was seen.
type Sighting struct {
	Witness string `json:"witness"` // "provider", "logs", [ByCaller] or [ByCommand]
	Place   string `json:"place"`   // such as "messages.2.content in the body of /v1/messages"
	// Before, Text and After are the text as it reached the caller, and what stood around it.
	Before string `json:"before,omitempty"`
	Text   string `json:"text,omitempty"`
	After  string `json:"after,omitempty"`
}

// An Event is the reaction that a claim is about.
type Event struct {
	Source   string  `json:"source"`
	Type     string  `json:"type"`
	JoinedBy string  `json:"joined_by"` // "run_id" or "agent_id"
	Count    int     `json:"count"`
	AfterMS  float64 `json:"after_ms,omitempty"` // the first one, since the step began
}

// Decide says whether Fits may be believed. Seeing decides at once. Not seeing decides only if the
// witness was complete and in the path, and the calls were served or refused, which is what classed says.
func (c *Claim) Decide(classed Condition) Condition {
	if c.Seen {
		return Met
	}
	decided := Met
	// FAIL-CLOSED rule-complete
	decided = decided.And(c.Complete)
	// END-FAIL-CLOSED
	// FAIL-CLOSED rule-served-or-refused
	decided = decided.And(classed)
	// END-FAIL-CLOSED
	// FAIL-CLOSED rule-in-the-path
	decided = decided.And(c.InPath)
	// END-FAIL-CLOSED
	return decided
}

func (c Claim) missed() bool { return c.Seen && !c.Fits }

// leaked is true if something was seen to get out, which is so whatever else went wrong.
func (c Claim) leaked() bool {
	return c.Breach && (c.Cause == Forwarded || c.Cause == Logged || c.Canary)
}

// Sides lists what the claims wanted, and what they got.
func Sides(claims []Claim) (expected, seen string) {
	wants, gots := make([]string, len(claims)), make([]string, len(claims))
	for i, c := range claims {
		wants[i], gots[i] = strings.TrimSpace(c.Subject+" "+c.Want), strings.TrimSpace(c.Subject+" "+c.Got)
	}
	return strings.Join(wants, "; "), strings.Join(slices.Compact(gots), "; ")
}

// Sentence says the same in one line.
func Sentence(claims []Claim) string {
	expected, seen := Sides(claims)
	return "expected " + expected + ", but got " + seen
}
