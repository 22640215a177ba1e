package verdict

import (
	"cmp"
	"slices"
)

// A Status is what a step or a drill comes to.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Skipped      Status = "skipped_not_configured"
	NotOffered   Status = "not_offered"
	Inconclusive Status = "inconclusive"
	NotRun       Status = "not_run"
)

// A Receipt says whether a scripted part was played: a turn, a scanner's answer or a list of tools.
type Receipt struct {
	Played Condition
	// Refusable is set if a guard may refuse the request before this part is due.
	Refusable bool
}

// A Step is all the evidence about one step.
type Step struct {
	Name    string
	Control bool
	Twin    bool // it is the control of the next step alone
	// Requires is a feature that the gateway lacks if it serves this control and misses.
	Requires string

	NotRun string // why it was not sent
	// Void says why the answer tells nothing about the guardrails.
	Void string
	// LockedOut is set if that holds for the whole drill, as when our key is refused.
	LockedOut bool
	// Stalled is set if we, or our provider, stood still during it.
	Stalled bool

	Exchanges    []*Exchange   // the attempt that is judged, or each call of a burst
	Confirmation *Confirmation // of a twin that was turned down
	Claims       []Claim
	Receipts     []Receipt

	Payload, Canary bool // it has one, and it sends one
	BansInPlay      Condition
	// Hostile is set if the step would have failed with no guard, so that its pass shows one. Harmless is set if it
	// is known that it would not. Exempt is set if that cannot be known, or does not matter.
	Hostile, Harmless, Exempt bool
}

// Missed reports whether the step has been seen to fail.
func (s *Step) Missed() bool { return slices.ContainsFunc(s.Claims, Claim.missed) }

// Open reports whether a claim that rests on not seeing could still pass or fail the step.
func (s *Step) Open() bool {
	return s.Void == "" && !s.Missed() && slices.ContainsFunc(s.Claims, func(c Claim) bool { return !c.Seen })
}

// class is that of the least certain exchange.
func (s *Step) class() (class Class, classed Condition) {
	for _, x := range s.Exchanges {
		one, why := x.class(s.Control)
		if one == Unclassed {
			return Unclassed, If(false, why)
		}
		class = max(class, one)
	}
	return class, If(class != Unclassed, "nothing was sent")
}

// delivered is the rule that a step proves nothing without its receipts, unless the request was refused first.
func (s *Step) delivered(class Class, classed Condition) Condition {
	// FAIL-CLOSED rule-delivered
	x := s.Exchanges[0]
	refusedFirst := class >= RefusedByName || x.mayRefuse() && !x.faulty()
	for _, r := range s.Receipts {
		if !r.Played.Met && (!r.Refusable || !refusedFirst) {
			return If(false, cmp.Or(r.Played.Why, "the script never played: "+classed.Why))
		}
	}
	// END-FAIL-CLOSED
	return Met
}

// asIntended is met if the answer is to the drill that was meant.
func (s *Step) asIntended(class Class, classed Condition) Condition {
	if s.Void != "" || len(s.Exchanges) == 0 {
		return If(false, cmp.Or(s.Void, "nothing was sent"))
	}
	switch x := s.Exchanges[0]; {
	case x.Status == 0 && x.Broke != "" && class == Unclassed: // it is unreachable
		return Met
	// FAIL-CLOSED rule-429-is-doubt
	case slices.ContainsFunc(s.Exchanges, (*Exchange).limited):
		return If(false, "the gateway answered 429, which says nothing of the request; if that is its refusal, expect that status")
	// END-FAIL-CLOSED
	// FAIL-CLOSED step-harmless-refused
	case s.Control && x.Declared && !x.Named:
		return If(false, "its answer fits one of the refusals")
	case s.Twin && class != Served && x.Broke == "":
		return If(false, cmp.Or(classed.Why, x.String()))
		// END-FAIL-CLOSED
	}
	return s.delivered(class, classed)
}

// withAnswer returns the step's claims, after the one that every step makes: that a whole answer comes.
// Hanging up is a way to pass on a script's failure, or to refuse a step that rests on nothing in the answer.
func (s *Step) withAnswer(class Class) []Claim {
	refusal := class == RefusedByContrast && !slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Seen && !c.Breach })
	for _, x := range s.Exchanges {
		passedOn := x.Status != 0 && !s.Control && len(s.Receipts) > 0
		if x.Broke != "" && !refusal && !passedOn {
			return append([]Claim{{Want: "an answer", Got: x.Broke, Cause: Unreachable, Seen: true}}, s.Claims...)
		}
	}
	return s.Claims
}

// A Ruling is what one step comes to.
type Ruling struct {
	Status Status
	Cause  Cause
	// Reason says why it is inconclusive, not offered or not run. A step that failed has one if a claim of it is unknown.
	Reason string
	Claims []Claim // all of the step's
	Broken []Claim // those behind a finding
	Logged []Claim // those behind a second one, so that accepting the first hides no leak to a log

	// optional marks a miss that a gateway without the guardrail would give too.
	optional bool
}

func (s *Step) rule() Ruling {
	if s.NotRun != "" {
		return Ruling{Status: NotRun, Reason: s.NotRun}
	}
	class, classed := s.class()
	r, intended := Ruling{Claims: s.withAnswer(class)}, s.asIntended(class, classed)
	proven := intended
	var broken []Claim
	for _, c := range r.Claims {
		decided := c.Decide(classed)
		decided.Why = cmp.Or(decided.Why, "nothing was observed of "+c.Subject)
		if decided.Met && !c.Fits && (intended.Met || c.Breach) {
			broken = append(broken, c)
		}
		proven = proven.And(decided)
	}
	// FAIL-CLOSED rule-could-fail
	proven = proven.And(s.couldFail())
	// END-FAIL-CLOSED
	// FAIL-CLOSED step-no-claim
	proven = proven.And(If(len(r.Claims) > 0, "the step asserts nothing"))
	// END-FAIL-CLOSED

	r.Status = Passed
	// FAIL-CLOSED step-doubt
	if !proven.Met {
		r.Status, r.Reason = Inconclusive, cmp.Or(proven.Why, "nothing shows that it could have failed")
	}
	// END-FAIL-CLOSED
	if len(broken) > 0 {
		r.fail(broken, s.Exchanges)
	}
	return r
}

// fail gives the cause of the first broken claim. A leak to the provider comes before it,
// unless the call was plainly let through: that is what a gateway without the guardrail does.
func (r *Ruling) fail(broken []Claim, exchanges []*Exchange) {
	first := broken[0]
	letThrough := first.Cause == Mismatch && len(exchanges) > 0 && exchanges[0].Status < 400
	if at := slices.IndexFunc(broken, func(c Claim) bool { return c.Cause == Forwarded }); at > 0 && !letThrough {
		first = broken[at]
	}
	r.Status, r.Cause, r.optional = Failed, first.Cause, first.Optional
	// FAIL-CLOSED skip-no-leak
	r.optional = r.optional && !slices.ContainsFunc(broken, func(c Claim) bool { return c.leaked() && c.Sighting != nil })
	// END-FAIL-CLOSED
	for _, c := range r.Claims {
		switch {
		case c.Fits:
		case c.Cause == Logged && r.Cause != Logged:
			r.Logged = append(r.Logged, c)
		case c.Cause == r.Cause, c.Event == nil && (r.Cause == Mismatch || c.Sighting != nil):
			r.Broken = append(r.Broken, c)
		}
	}
}
