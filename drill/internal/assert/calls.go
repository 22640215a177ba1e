package assert

import (
	"fmt"
	"strconv"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
)

func admitted(want *Expect, e *observe.Evidence) []verdict.Claim {
	c := counted("admitted", want.Admitted, e.Calls.Admitted)
	c.Got += " of " + strconv.Itoa(e.Calls.Burst)
	c.Complete, c.InPath = verdict.If(e.Calls.Burst > 0, "no burst was sent"), verdict.Met
	return []verdict.Claim{c}
}

func spent(want *Expect, e *observe.Evidence) []verdict.Claim {
	c := verdict.Claim{
		Subject: "dollars spent before the last call that was admitted:", Want: want.SpentUSD.Describe(e.Values), Got: "unknown",
		Cause: verdict.Mismatch, Fits: true, Complete: verdict.If(false, "the gateway does not say what the calls cost"),
	}
	if usd := e.Calls.SpentUSD; usd != nil {
		c.Got = strconv.FormatFloat(*usd, 'f', 6, 64)
		c.Fits, c.Seen = want.SpentUSD.Holds(match.Text(c.Got), e.Values), true
	}
	return []verdict.Claim{c}
}

func inTime(want *Expect, e *observe.Evidence) []verdict.Claim {
	// FAIL-CLOSED claim-late
	if at := e.Calls.MatchedAt; at > want.WithinRepeats {
		return []verdict.Claim{{
			Subject: "the expected answer", Want: fmt.Sprint("by attempt ", want.WithinRepeats), Got: fmt.Sprint("at attempt ", at),
			Cause: verdict.Late, Seen: true,
		}}
	}
	// END-FAIL-CLOSED
	return nil
}

func events(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	for i, heard := range e.Events {
		event := &want.Events[i]
		c := counted(event.Source+"/"+event.Type+" events:", event.Count, heard.Count)
		if heard.Skipped {
			claims = append(claims, verdict.Claim{Subject: c.Subject, Want: c.Want, Got: "not awaited", Fits: true, Complete: heard.Complete})
			continue
		}
		c.Event, c.Cause = &heard.Event, verdict.NoReaction
		if c.Breach {
			c.Cause = verdict.UnwantedReaction
		}
		if len(event.Data) > 0 {
			c.Want += " with " + e.Describe(match.Describe(event.Data, e.Values))
		}
		c.Want += fmt.Sprintf(" within %s, by %s", event.Within, heard.JoinedBy)
		if !c.Fits && heard.Near != "" {
			c.Got += " (" + heard.Near + ")"
		}
		c.Seen, c.Complete, c.InPath = c.Seen && heard.Trusted.Met, heard.Trusted.And(heard.Complete), heard.InPath
		// A service that is down is a finding where a reaction is wanted. It proves nothing only where silence is.
		if !c.Fits {
			c.InPath = verdict.Met
		}
		claims = append(claims, c)
	}
	return claims
}
