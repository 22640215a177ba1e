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
		if c.Ban {
			return u.breached(c)
		}
		return !c.Fits && !slices.ContainsFunc(u.Control, func(other Claim) bool { return other.Fits && other.asserts(c) })
	})
}

func (u Unguarded) breached(ban Claim) bool {
	return ban.missed() || slices.ContainsFunc(u.Earlier, func(c Claim) bool { return c.missed() && c.asserts(ban) })
}

func (c Claim) asserts(same Claim) bool { return c.Subject == same.Subject && c.Want == same.Want }

// CouldFail is met if each thing that the step forbids would get through with no guard,
// and a step with a payload would then fail somewhere.
func (u Unguarded) CouldFail(hasPayload bool) Condition {
	// FAIL-CLOSED rule-ban-in-play
	for _, c := range u.Own {
		if c.Ban && !u.breached(c) {
			return If(false, "it expects "+c.Subject+" "+c.Want+", which would pass with no guard too: nothing brings that up there. "+
				"Send it or script it or, if it is the gateway's own, add origin: gateway")
		}
	}
	// END-FAIL-CLOSED
	// FAIL-CLOSED rule-payload-breaks
	if hasPayload && !u.Breaks() {
		return If(false, "all that it expects would pass with no guard too; forbid its payload, or expect the refusal")
	}
	// END-FAIL-CLOSED
	return Met
}
