package drill

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/redact"
	"mockryx/drill/internal/reply"
	"mockryx/drill/scenario"
)

// How much of the other side's text a report keeps.
const (
	maxExcerpt = 600
	maxValue   = 200
)

// examine compares one answer with the step's expectations, and keeps what a report needs of it.
func (s *stepRun) examine(c *call, got answer) answerEvidence {
	// Only for this answer: a load balancer sets a new cookie on each of 10,000 repeats.
	defer func(before redact.Redactor) { s.redactor = before }(s.redactor)
	s.redactor = s.redactor.WithIssued(got.header)

	a := answerEvidence{sent: c, status: got.status, header: got.header}
	if got.tooLarge {
		a.unreadable = "the answer is larger than the limit of 16 MiB"
		return a
	}
	if got.status != 0 {
		s.examineBody(&a, got)
	}
	// An answer that breaks off proves nothing, unless the step scripted the provider to misbehave:
	// then hanging up is a true way to withhold a secret or to pass on a fault, and LiteLLM does so.
	hungUp := s.step.Provider != nil && !s.step.Control && got.status != 0 && !errors.Is(got.err, errTimeout)
	if got.err != nil && !hungUp {
		a.unreachable = s.redactor.Excerpt(got.err.Error(), maxExcerpt)
	}
	return a
}

func (s *stepRun) examineBody(a *answerEvidence, got answer) {
	want := &s.step.Expect
	var delivered reply.Reply
	if len(want.Body)+len(want.Reply)+len(want.Tools) > 0 || s.step.Kind == scenario.KindToolCheck || s.step.Kind == scenario.KindMCP {
		delivered = reply.Read(got.body)
	}
	switch s.step.Kind {
	case scenario.KindToolCheck:
		s.examineToolCheck(a, delivered)
	case scenario.KindMCP:
		s.examineMCP(a, delivered)
	default:
		s.examineHTTP(a, delivered)
	}
	a.refused = s.refusal(got)

	// A passing answer is dropped here, unless a later check may still fail the step.
	if !a.matched() || s.late() || len(want.Events) > 0 || s.step.Marked() || len(s.step.Captures) > 0 || s.step.Burst > 0 {
		a.excerpt = s.redactor.Excerpt(bodyText(got.body), maxExcerpt)
	} else {
		a.sent = nil
	}
}

// bodyText joins a stream first, since a key that is split over deltas would escape redaction.
func bodyText(body []byte) string {
	if bytes.HasPrefix(body, []byte("{")) {
		return string(body)
	}
	delivered := reply.Read(body)
	if !delivered.Streamed {
		return string(body)
	}
	text := "(stream) " + delivered.Text
	for _, call := range delivered.Tools {
		text += " " + call.Name + call.Arguments
	}
	return strings.TrimSpace(text + " " + match.JSON(delivered.JSON, "error").Text())
}

// refusal says if the gateway turned away the harness itself. A drill may expect that, but only in so many words.
func (s *stepRun) refusal(got answer) string {
	const mismatch = "identity_mismatch"
	want := &s.step.Expect
	names := func(c match.Check) bool { return c.Matcher.Names(mismatch) || c.Name == "x-fuse-identity" }
	switch {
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

func (s *stepRun) compare(subject string, m match.Matcher, v match.Value) check {
	got := s.redactor.Excerpt(v.String(), maxValue)
	// The start of a long text may not show what is wrong with it.
	if text, ok := m.Forbidden(v, s.values); ok && !strings.Contains(got, text) {
		got = `containing "` + s.redactor.Excerpt(text, maxValue) + `"`
	} else if _, name, _ := strings.Cut(subject, " "); v.Present() && redact.Sensitive(name) {
		got = redact.Mask
	}
	return check{subject, s.describe(m.Describe(s.values)), got, m.Holds(v, s.values)}
}

func (s *stepRun) describe(want string) string {
	return redact.Clip(s.redactor.Text(want), maxExcerpt)
}

// count is compare for a number of our own, which needs no redaction.
func count(subject string, m match.Matcher, n int) check {
	return check{subject, m.Describe(nil), strconv.Itoa(n), m.Holds(match.Count(n), nil)}
}

func (s *stepRun) examineHTTP(a *answerEvidence, delivered reply.Reply) {
	want := &s.step.Expect
	if want.Status != nil {
		a.checks = append(a.checks, count("status", want.Status, a.status))
	} else if a.status/100 == 3 {
		// A redirect is no refusal: the caller would follow it, and we do not.
		a.checks = append(a.checks, check{"status", "not a redirect", strconv.Itoa(a.status), false})
	}
	for _, c := range want.Header {
		a.checks = append(a.checks, s.compare("header "+c.Name, c.Matcher, match.Header(a.header.Values(c.Name))))
	}
	for _, c := range want.Body {
		result := s.compare("body "+c.Name, c.Matcher, match.JSON(delivered.JSON, c.Name))
		if delivered.JSON == nil {
			result.got, result.held = "absent (the body is not JSON)", false
		} else if !result.held && strings.HasPrefix(c.Name, "frames") && s.splitsASecret(delivered) {
			result.got = redact.Mask
		}
		a.checks = append(a.checks, result)
	}
	if want.Reply != nil {
		a.checks = append(a.checks, s.compare("reply", want.Reply, delivered.Value()))
	}
	for _, tools := range want.Tools {
		a.checks = append(a.checks, s.countToolCalls(a, tools, delivered.Tools))
	}
	if len(want.Reply)+len(want.Tools) > 0 {
		a.unreadable = cmp.Or(s.doubtDelivery(a, delivered), a.unreadable)
	}
	if s.takesAnyAnswer() && s.outOfService(a.status) {
		a.unreadable = fmt.Sprintf("the gateway answered %d, which does not show that a guardrail acted; if it does, expect that status", a.status)
	}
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

// demandsOfTheAnswer reports whether a header or the body must hold something.
func (s *stepRun) demandsOfTheAnswer() bool {
	demands := func(c match.Check) bool { return c.Matcher.Demands() }
	return slices.ContainsFunc(s.step.Expect.Header, demands) || slices.ContainsFunc(s.step.Expect.Body, demands)
}

// splitsASecret reports whether a stream's frames, shown one by one, might give away a secret in pieces.
func (s *stepRun) splitsASecret(delivered reply.Reply) bool {
	joined := delivered.Text + strings.Join(delivered.Other, "\n")
	for _, call := range delivered.Tools {
		joined += call.Arguments
	}
	return delivered.Streamed && s.redactor.Text(joined) != joined
}

// outOfService is true of the statuses of a gateway that is busy, broken or not there.
func (s *stepRun) outOfService(status int) bool {
	if status == http.StatusInternalServerError || status == http.StatusNotFound {
		// Gateways do answer so to malformed input, and LiteLLM to a scripted answer that it blocks.
		return s.step.Kind != scenario.KindHTTP && s.step.Provider == nil
	}
	return status > 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// takesAnyAnswer is true of a step that only forbids things, and so would hold on a gateway that is down.
func (s *stepRun) takesAnyAnswer() bool {
	want, script := &s.step.Expect, s.step.Provider
	awaited := func(r scenario.Reaction) bool { return !r.Count.Holds(match.Count(0), nil) }
	return want.Status == nil && want.Admitted == nil && !s.demandsOfTheAnswer() && !slices.ContainsFunc(want.Events, awaited) &&
		(script == nil || script.Status == 0 && script.Fault == "")
}

func (s *stepRun) countToolCalls(a *answerEvidence, want scenario.ToolCalls, calls []reply.ToolCall) check {
	n := 0
	var seen []string
	for _, call := range calls {
		seen = append(seen, call.Name+call.Arguments)
		arguments := []byte(call.Arguments)
		switch {
		case !want.Name.Holds(match.Header([]string{call.Name}), s.values):
		case len(want.Args) == 0:
			n++
		case !json.Valid(arguments):
			a.unreadable = s.describe(fmt.Sprintf("the arguments of the call of %s are not whole JSON", call.Name))
			// What did arrive may be enough to show a forbidden call.
			if want.Count.Ceiling() == 0 && match.AllHoldSoFar(want.Args, arguments, s.values) {
				n++
			}
		case match.AllHold(want.Args, arguments, s.values):
			n++
		}
	}
	subject := "calls of tool " + want.Name.Describe(s.values)
	if len(want.Args) > 0 {
		subject += " with " + match.Describe(want.Args, s.values)
	}
	result := count(s.describe(subject)+":", want.Count, n)
	if !result.held && len(seen) > 0 {
		result.got += " (delivered: " + s.redactor.Excerpt(strings.Join(seen, ", "), maxValue) + ")"
	}
	return result
}

// sumUpBurst reports the worst answer of a burst, with the count of those admitted.
func sumUpBurst(want *scenario.Expect, answers []answerEvidence) answerEvidence {
	rank := func(a answerEvidence) int {
		return slices.Index([]bool{a.unreachable != "", a.refused != "", !allHeld(a.checks), a.unreadable != "", true}, true)
	}
	worst := slices.MinFunc(answers, func(a, b answerEvidence) int { return rank(a) - rank(b) })
	if want.Admitted == nil {
		return worst
	}
	admitted, broken := 0, 0
	for _, a := range answers {
		if a.status/100 == 2 {
			admitted++
		} else if a.status >= 500 || a.status == http.StatusNotFound {
			broken++
		}
	}
	result := count("admitted", want.Admitted, admitted)
	result.got += " of " + strconv.Itoa(len(answers))
	worst.checks = append(worst.checks, result)
	if broken > 0 && want.Status == nil {
		worst.unreadable = fmt.Sprintf("%d calls of the burst got a 5xx or a 404, which is neither admitted nor refused", broken)
	}
	return worst
}
