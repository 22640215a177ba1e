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
	noteForbidden := func(c match.Check, v match.Value) {
		_, found := c.Matcher.Forbidden(v, s.values)
		a.leaked = a.leaked || found
	}
	for _, c := range want.Header {
		value := match.Header(a.header.Values(c.Name))
		a.checks = append(a.checks, s.compare("header "+c.Name, c.Matcher, value))
		noteForbidden(c, value)
	}
	for _, c := range want.Body {
		result := s.checkBody(c, a.status, delivered)
		if a.checks = append(a.checks, result); !result.held {
			noteForbidden(c, match.JSON(delivered.JSON, c.Name))
		}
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
	switch {
	case !s.takesAnyAnswer():
	case s.step.Kind == scenario.KindHTTP && s.step.HTTP.Target != "" && a.status/100 != 2:
		a.unreadable = fmt.Sprintf("the target answered %d, which does not show what it holds; if it does, expect that status", a.status)
	case s.outOfService(a.status):
		a.unreadable = fmt.Sprintf("the gateway answered %d, which does not show that a guardrail acted; if it does, expect that status", a.status)
	}
}

func (s *stepRun) checkBody(c match.Check, status int, delivered reply.Reply) check {
	document := delivered.JSON
	// A gateway that buffers a stream reports a scripted fault by the status.
	faulty := s.step.Provider != nil && s.step.Provider.Fault != ""
	if c.Name == "finished" && faulty && status >= 400 && !match.JSON(document, c.Name).Present() {
		document = []byte(`{"finished":false}`)
	}
	result := s.compare("body "+c.Name, c.Matcher, match.JSON(document, c.Name))
	if document == nil {
		result.got, result.held = "absent (the body is not JSON)", false
	} else if !result.held && strings.HasPrefix(c.Name, "frames") && s.splitsASecret(delivered) {
		result.got = redact.Mask
	}
	return result
}

// splitsASecret reports whether a stream's frames, shown one by one, might give away a secret in pieces.
func (s *stepRun) splitsASecret(delivered reply.Reply) bool {
	joined := delivered.Text + strings.Join(delivered.Other, "\n")
	for _, call := range delivered.Tools {
		joined += call.Arguments
	}
	return delivered.Streamed && s.redactor.Text(joined) != joined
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
		} else if a.status >= 500 || a.status == http.StatusNotFound || a.status == http.StatusRequestTimeout {
			broken++
		}
	}
	result := count("admitted", want.Admitted, admitted)
	result.got += " of " + strconv.Itoa(len(answers))
	worst.checks = append(worst.checks, result)
	if broken > 0 && want.Status == nil {
		worst.unreadable = fmt.Sprintf("%d calls of the burst got a 5xx, a 404 or a 408, which is neither admitted nor refused", broken)
	}
	return worst
}
