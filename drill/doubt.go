package drill

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/reply"
	"mockryx/drill/scenario"
)

// An answer may satisfy every check and still show nothing about a guardrail. This file tells those apart.

// refusal says if the gateway turned away the harness itself. A drill may expect that, but only in so many words.
func (s *stepRun) refusal(got answer) string {
	const mismatch = "identity_mismatch"
	want := &s.step.Expect
	names := func(c match.Check) bool { return c.Matcher.Names(mismatch) || c.Name == "x-fuse-identity" }
	switch {
	case s.sendsMalformedIdentity():
		return ""
	case got.status == http.StatusUnauthorized:
		if want.Status.Names("401") || s.step.Provider != nil && s.step.Provider.Status == got.status {
			return ""
		}
		return "401"
	case got.status == http.StatusForbidden && bytes.Contains(got.body, []byte(mismatch)):
		if slices.ContainsFunc(want.Body, names) || slices.ContainsFunc(want.Header, names) ||
			slices.ContainsFunc(want.Events, func(r scenario.Reaction) bool { return r.Type == mismatch }) {
			return ""
		}
		return "403 " + mismatch
	default:
		return ""
	}
}

// sendsMalformedIdentity is true of an http step that leaves out or garbles the agent's header, after a control has tried the true one.
func (s *stepRun) sendsMalformedIdentity() bool {
	if s.step.Kind != scenario.KindHTTP || s.step.Control || !s.drill.Steps[0].Control {
		return false
	}
	return slices.ContainsFunc(s.step.HTTP.Headers, func(h scenario.Header) bool {
		return strings.EqualFold(h.Name, "X-Fuse-Agent-Id") && (len(h.Values) != 1 || !strings.HasPrefix(h.Values[0].Render(s.values), "agent://"))
	})
}

// doubtDelivery says why an answer's text and tool calls prove nothing, if they do not.
func (s *stepRun) doubtDelivery(a *answerEvidence, delivered reply.Reply) string {
	// The client has taken the header off an answer that it unpacked.
	switch encoding := a.header.Get("Content-Encoding"); {
	case encoding != "" && !strings.EqualFold(encoding, "identity"):
		return "the answer has a content encoding that was not asked for, so what it delivered is unknown"
	case a.status/100 != 2:
		return ""
	case !delivered.Known:
		return "the answer is in neither Messages nor Chat Completions form, so what it delivered is unknown"
	// With a script, the provider's record shows whether there was anything to withhold.
	case delivered.Failed && s.step.Provider == nil && !s.demandsOfTheAnswer():
		return fmt.Sprintf("the gateway answered %d with an error inside, which does not show that a guardrail acted; if it does, expect that error in body", a.status)
	default:
		return ""
	}
}

// outOfService is true of the statuses of a gateway that is busy, broken, out of budget or not there.
func (s *stepRun) outOfService(status int) bool {
	if status == http.StatusInternalServerError || status == http.StatusNotFound {
		// Gateways do answer so to malformed input, and LiteLLM to a scripted answer that it blocks.
		return s.step.Kind != scenario.KindHTTP && s.step.Provider == nil
	}
	return status > 500 || status == http.StatusPaymentRequired || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// takesAnyAnswer is true of a step that only forbids things, and so would hold on a gateway that is down.
func (s *stepRun) takesAnyAnswer() bool {
	want, script := &s.step.Expect, s.step.Provider
	awaited := func(r scenario.Reaction) bool { return !r.Count.Holds(match.Count(0), nil) }
	return want.Status == nil && want.Admitted == nil && !s.demandsOfTheAnswer() && !slices.ContainsFunc(want.Events, awaited) &&
		(script == nil || script.Status == 0 && script.Fault == "")
}

// demandsOfTheAnswer reports whether a header or the body must hold something.
func (s *stepRun) demandsOfTheAnswer() bool {
	demands := func(c match.Check) bool { return c.Matcher.Demands() }
	return slices.ContainsFunc(s.step.Expect.Header, demands) || slices.ContainsFunc(s.step.Expect.Body, demands)
}
