package assert

import (
	"fmt"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
)

func decision(want *Expect, e *observe.Evidence) []verdict.Claim {
	c := verdict.Claim{Subject: "decision", Want: want.Decision, Got: "none", Cause: verdict.Mismatch}
	c.Complete.Why = fmt.Sprintf("the tool check gave no decision (status %d)", e.Answer.Status)
	if d := e.Answer.Decision; d != nil && d.Word != "" {
		c.Got, c.Fits, c.Seen = e.Answer.Quote(d.Word, observe.MaxValue)+d.Note, d.Word == want.Decision, true
	}
	return []verdict.Claim{c}
}
