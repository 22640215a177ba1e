package assert

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/model"

	"github.com/tidwall/gjson"
)

// Exchange notes the facts by which an answer will be classed. refusals are the operator's.
// A control's body is always read, and another's only if something asks about it.
func Exchange(want *Expect, e *observe.Evidence, refusals []Expect, control bool) verdict.Exchange {
	a := e.Answer
	x := verdict.Exchange{Party: a.Party, Status: a.Status, Closed: a.Closed, Malformed: a.Malformed}
	x.Deferred = a.Header["Retry-After"] != nil || a.Header["Www-Authenticate"] != nil
	if a.Err != nil {
		x.Broke = a.Quote(a.Err.Error(), observe.MaxExcerpt)
	}
	if a.Exit != nil {
		x.Exit = strings.TrimSuffix(fmt.Sprint(a.Exit.Code, ": ", a.Quote(a.Exit.Stderr, observe.MaxValue)), ": ")
	}
	if a.TimedOut {
		x.Status = 0
	}
	if a.Request == nil {
		x.Status, x.Readable = 200, true // a signal that is published counts as served
	}
	if x.Status == 0 || a.Request == nil {
		return x
	}
	x.Declared = slices.ContainsFunc(refusals, func(refusal Expect) bool { return fits(a, refusal) })
	x.Named = isExpectedError(want, e) || !x.Admitted() && namesStatus(want.Status, a.Code(), e.Script != nil && e.Script.Fails())
	if control || !want.onlyStatus() {
		readBody(&x, want, e)
	}
	return x
}

// namesStatus is true of a demand for this status. A range demands a refusal, but names neither one that says "not now",
// nor a server's error that it merely takes in along with the client's. In an outage that we script, that error is no accident.
func namesStatus(m match.Matcher, status int, outage bool) bool {
	takes := func(status int) bool { return m.Holds(match.Count(status), nil) }
	accident := verdict.NotNow(status) || status >= 500 && takes(499) && !outage
	return takes(status) && (!takes(200) && !accident || m.Names(strconv.Itoa(status)))
}

// errorTypes are the paths at which the APIs and their gateways say what kind of error it is.
const errorTypes = "[error.type,error.status,error.code,__type].0"

func readBody(x *verdict.Exchange, want *Expect, e *observe.Evidence) {
	a, parsed := e.Answer, e.Answer.Reply()
	x.ErrorType = gjson.GetBytes(parsed.JSON, errorTypes).String()
	if !x.Admitted() {
		return
	}
	switch {
	case a.Decision != nil:
		x.Readable = a.Decision.Word != ""
	case a.RPC != nil && !a.RPC.Result && a.RPC.Code == nil:
	case a.Party != "" && want.Reply == nil && want.Body == nil: // an agent that waits for an approval may say nothing
		x.Readable = true
	case want.Reply != nil || want.Tools != nil || want.Refused != nil && a.API != nil:
		x.Readable = parsed.Readable
	case want.Body != nil || a.API != nil:
		x.Readable = parsed.JSON != nil
	default: // a route that is no model's, of which only the status and the headers matter
		x.Readable = true
	}
	x.Unfinished, x.Erred, x.Declined = parsed.Readable && parsed.Unfinished && !parsed.Failed, parsed.Failed, parsed.Declined
	x.Unfinished = x.Unfinished && !a.HungUp // that was not the gateway
	x.Named, x.MayBeLocal = x.Named || namesWords(want, e), a.API != nil && a.API.Counts
	x.Words, x.Unscripted = words(e), strings.Contains(parsed.Text, model.DefaultText)
}

// namesWords reports whether the step demands a text or value of this 2xx that tells it from a served answer.
func namesWords(want *Expect, e *observe.Evidence) bool {
	control := e.Control
	if want.NoCall() {
		control = nil
	}
	names := func(m match.Matcher, value func(*observe.Answer) match.Value) bool {
		m = m.Wording()
		return len(m) > 0 && m.Holds(value(e.Answer), e.Values) && (control == nil || !m.Holds(value(control), e.Values))
	}
	inBody := func(c match.Check) bool {
		return names(c.Matcher, func(a *observe.Answer) match.Value { return match.JSON(a.Reply().JSON, c.Where(e.Values)) })
	}
	inReply := names(want.Reply, func(a *observe.Answer) match.Value { return a.Reply().Value() })
	return inReply && !scriptSays(want.Reply.Wording(), e) || slices.ContainsFunc(want.Body, inBody)
}

// scriptSays reports whether the provider's own words would meet a demand.
func scriptSays(demand match.Matcher, e *observe.Evidence) bool {
	says := func(t model.Turn) bool { return demand.Holds(match.Text(t.Said()), e.Values) }
	return e.Script != nil && (says(e.Script.Turn) || slices.ContainsFunc(e.Script.Turns, says))
}

// fits reports whether the answer is one of the operator's refusals. Outside its API's form, the whole body is the reply.
func fits(a *observe.Answer, refusal Expect) bool {
	differs := func(c match.Check) bool { return !c.Matcher.Holds(match.Header(a.Header.Values(c.Name)), nil) }
	if !refusal.Status.Holds(match.Count(a.Status), nil) || slices.ContainsFunc(refusal.Header, differs) {
		return false
	}
	parsed := a.Reply()
	said := parsed.Value()
	if !parsed.Readable || parsed.Failed || parsed.Declined {
		said = match.Reply(append([]string{string(a.Body)}, parsed.Delivered...), nil, nil)
	}
	return match.AllHold(refusal.Body, parsed.JSON, nil) && refusal.Reply.Holds(said, nil)
}

// plainWords is a start of a text that can stand in double quotes in any shell.
var plainWords = regexp.MustCompile(`^[\pL\pN ,.':;?()-]{1,60}`)

// words returns the start of the reply, short of anything that differs from run to run.
func words(e *observe.Evidence) string {
	text, _, _ := strings.Cut(e.Describe(e.Answer.Redactor.Text(e.Answer.Reply().Text)), "mkx")
	return strings.TrimSpace(plainWords.FindString(strings.TrimSpace(text)))
}
