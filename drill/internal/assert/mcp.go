package assert

import (
	"cmp"
	"fmt"
	"strings"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
)

// rpcReply says what the broker gave. It fits a demand for a result.
func rpcReply(a *observe.Answer) verdict.Claim {
	c := verdict.Claim{Subject: "broker:", Want: "a result", Got: "a result", Cause: verdict.Mismatch}
	switch rpc := cmp.Or(a.RPC, new(observe.RPC)); { // a control may be of another kind
	case rpc.Code != nil:
		c.Got, c.Seen, c.Wording = fmt.Sprintf(`error %d "%s"`, *rpc.Code, a.Quote(rpc.Message, observe.MaxValue)), true, true
	case !rpc.Result:
		c.Got, c.Complete.Why = "neither", fmt.Sprintf("the broker gave neither a result nor an error code (status %d)", a.Status)
	case a.Reply().Declined:
		c.Got, c.Seen, c.Wording = `a result with isError: "`+a.Quote(a.Reply().Text, observe.MaxValue)+`"`, true, true
	default:
		c.Fits, c.Seen, c.Complete = true, !rpc.AsksBack, rpc.Final
	}
	return c
}

func rpcResult(_ *Expect, e *observe.Evidence) []verdict.Claim {
	return []verdict.Claim{rpcReply(e.Answer)}
}

func rpcError(want *Expect, e *observe.Evidence) []verdict.Claim {
	c := rpcReply(e.Answer)
	c.Want, c.Fits = fmt.Sprint("error ", *want.ErrorCode), isExpectedError(want, e)
	if text := want.ErrorContains.Render(e.Values); text != "" {
		c.Want = e.Describe(c.Want + ` containing "` + text + `"`)
	}
	return []verdict.Claim{c}
}

func isExpectedError(want *Expect, e *observe.Evidence) bool {
	rpc := e.Answer.RPC
	sameCode := rpc != nil && rpc.Code != nil && want.ErrorCode != nil && *rpc.Code == *want.ErrorCode
	return sameCode && strings.Contains(rpc.Message, want.ErrorContains.Render(e.Values))
}
