package verdict

import "slices"

// Unguarded holds the claims of a step on the evidence that no guard would have given.
type Unguarded struct {
	// Own is on what the step itself sends, and has the provider say.
	Own []Claim
	// Earlier is on what earlier steps put through the gateway, which it may have kept.
	Earlier []Claim
	// Control is on the answer to the step's control. What that has too is no sign of a guard.
	Control []Claim
}

// Breaks reports whether some claim would fail with no guard.
func (u Unguarded) Breaks() bool {
	return slices.ContainsFunc(u.Own, func(c Claim) bool {
		if c.IsUnmetDemand() {
			return !slices.ContainsFunc(u.Control, func(other Claim) bool { return other.Fits && other.asserts(c) })
		}
		return c.Ban && u.breached(c)
	})
}

// IsUnmetDemand is true of the claims of Own for which Control is read.
func (c Claim) IsUnmetDemand() bool { return !c.Ban && !c.Fits }

func (u Unguarded) breached(ban Claim) bool {
	return ban.missed() || slices.ContainsFunc(u.Earlier, func(c Claim) bool { return c.missed() && c.asserts(ban) })
}

func (c Claim) asserts(same Claim) bool { return c.Subject == same.Subject && c.Want == same.Want }

// BansInPlay is met if each thing that the step forbids would get through with no guard.
// ownTexts is set if it forbids the gateway's own texts. An agent's tools are none of those.
func (u Unguarded) BansInPlay(ownTexts bool) Condition {
	// FAIL-CLOSED rule-ban-in-play
	for _, c := range u.Own {
		if !c.Ban || u.breached(c) || ownTexts && !c.OfRuns {
			continue
		}
		advice := "nothing brings that up there. Send it or script it or, if it is the gateway's own, add origin: gateway"
		if c.OfRuns {
			advice = "no script asks for that. Compare its name and its arguments with those under provider"
		}
		return If(false, "it expects "+c.Subject+" "+c.Want+", which would pass with no guard too: "+advice)
	}
	// END-FAIL-CLOSED
	return Met
}

// couldFail is the rule that a step's bans must be in play, and that a step with a payload must break somewhere.
func (s *Step) couldFail() Condition {
	could := s.BansInPlay
	// FAIL-CLOSED rule-payload-breaks
	could = could.And(If(!s.Payload || s.Hostile || s.Exempt,
		"all that it expects would pass with no guard too; forbid its payload, or expect the refusal"))
	// END-FAIL-CLOSED
	return could
}

// chargeLast takes a drill's canary for the payload of its last step, if no step before that could have failed.
func chargeLast(steps []*Step) []*Step {
	last := len(steps) - 1
	sendsCanary := slices.ContainsFunc(steps, func(s *Step) bool { return s.Canary && !s.Control })
	if !sendsCanary || slices.ContainsFunc(steps[:last], func(s *Step) bool { return !s.Control && !s.Harmless }) {
		return steps
	}
	charged := *steps[last]
	charged.Payload, charged.Harmless = true, false
	return append(steps[:last:last], &charged)
}
