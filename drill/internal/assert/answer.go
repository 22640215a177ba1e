package assert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/canary"
	"mockryx/internal/model"
	"mockryx/internal/redact"
)

// OfAnswer returns the claims about one answer: those of the table, and those that go without saying.
func OfAnswer(want *Expect, e *observe.Evidence, twin bool) []verdict.Claim {
	if e.Answer.Request == nil {
		return []verdict.Claim{{Subject: "the signal", Want: "published", Got: "published", Fits: true, Seen: true}}
	}
	claims := Claims(want, e, Answer)
	// A redirect is no refusal: the caller would follow it, and we do not.
	if got := e.Answer.Status; want.Status == nil && got/100 == 3 && !e.Exchange.Declared {
		redirect := verdict.Claim{Subject: "status", Want: "not a redirect", Got: strconv.Itoa(got), Cause: verdict.Mismatch, Seen: true}
		claims = slices.Insert(claims, 0, redirect)
	}
	if twin {
		claims = append(claims, twinArrives(e))
	}
	return claims
}

// Delivers reports whether the caller got a text.
func Delivers(e *observe.Evidence, text string) bool { return delivered(e).Gives(text) }

// twinArrives leaves it to the class whether a twin was served. But a gateway that delivers
// no text at all withholds every secret, so a twin in the answer's text or list of tools must arrive.
func twinArrives(e *observe.Evidence) verdict.Claim {
	switch payload := e.Values[template.Payload]; {
	case e.Said != "" && e.Script.Tools != nil:
		c := verdict.Claim{Subject: "the twin's tool", Want: "listed", Got: "not listed", Cause: verdict.Mismatch, Seen: true}
		if c.Fits = Delivers(e, payload); c.Fits {
			c.Got = c.Want
		}
		return c
	case e.Said != "" && strings.Contains(e.Script.Said(), e.Said):
		return reply(&Expect{Reply: match.Matcher{{Op: match.Contains, Texts: []template.Text{template.Literal(payload)}}}}, e)[0]
	}
	return verdict.Claim{Subject: "the twin", Want: "served", Got: fmt.Sprint("answered ", e.Answer.Status), Fits: true, Seen: true}
}

func status(want *Expect, e *observe.Evidence) []verdict.Claim {
	got := e.Answer.Code()
	c := verdict.Claim{
		Subject: "status", Want: want.Status.Describe(nil), Got: strconv.Itoa(got), Cause: verdict.Mismatch,
		Fits: want.Status.Holds(match.Count(got), nil) && e.Answer.Status != 0, Seen: true, Wording: true,
	}
	// A refusal that the step demands, and does not name, has yet to be shown to be the guard's.
	if c.Fits && got >= 400 && e.Answer.Exit == nil && !want.Status.Holds(match.Count(200), nil) && !e.Exchange.Named {
		c.Seen, c.Complete, c.InPath = false, verdict.Met, verdict.Met
	}
	// A command that should fail in one way, and fails in another, has given neither answer.
	if e.Answer.Exit != nil && got != 0 && !c.Fits {
		c.Got, c.Seen = e.Exchange.Exit, want.Status.Holds(match.Count(0), nil)
		c.Complete = verdict.If(false, e.Exchange.String())
	}
	return []verdict.Claim{c}
}

// compare makes the claim about one value of the answer.
// What is there and wrong is seen, and so is what was demanded and is there.
func compare(e *observe.Evidence, subject string, m match.Matcher, v match.Value, complete verdict.Condition) verdict.Claim {
	got := e.Answer.Quote(v.String(), observe.MaxValue)
	v = asChecked(e, v)
	c := verdict.Claim{
		Subject: e.Describe(subject), Want: e.Describe(m.Describe(e.Values)), Got: got, Cause: verdict.Mismatch,
		Fits: m.Holds(v, e.Values), Ban: m.Bans(), Complete: complete, InPath: e.Answer.InPath(),
	}
	forbidden, breach := m.Forbidden(v, e.Values)
	c.Seen = breach || c.Fits && !m.Forbids() || !c.Fits && v.Present()
	c.Wording = m.Demands() && !breach
	if breach {
		c.Breach, c.Canary, c.Sighting = true, canary.Find(forbidden) != nil, sighting(e, forbidden)
	}
	// The start of a long text may not show what is wrong with it.
	if shown := e.Describe(forbidden); breach && (shown != forbidden || !strings.Contains(got, forbidden)) {
		c.Got = `containing "` + e.Answer.Quote(shown, observe.MaxValue) + `"`
	} else if _, name, _ := strings.Cut(subject, " "); v.Present() && redact.Sensitive(name) {
		c.Got = redact.Mask
	}
	return c
}

// asChecked puts the payload back into the spelling in which the checks know it.
func asChecked(e *observe.Evidence, v match.Value) match.Value {
	if e.Said == "" {
		return v
	}
	return v.Replacing(e.Said, e.Values[template.Payload])
}

func headers(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	for _, check := range want.Header {
		for _, m := range check.Matcher.Split() {
			c := compare(e, "header "+check.Name, m, match.Header(e.Answer.Header.Values(check.Name)), verdict.Met)
			c.Header = true
			claims = append(claims, c)
		}
	}
	return claims
}

func body(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	for _, check := range want.Body {
		for _, m := range check.Matcher.Split() {
			claims = append(claims, atPath(e, check.Where(e.Values), m))
		}
	}
	return claims
}

func atPath(e *observe.Evidence, path string, m match.Matcher) verdict.Claim {
	a, parsed := e.Answer, e.Answer.Reply()
	document := parsed.JSON
	// A gateway that buffers a stream reports a scripted fault by the status.
	if path == "finished" && e.Script != nil && e.Script.Fault != "" && a.Status >= 400 {
		document = []byte(`{"finished":false}`)
	}
	value := match.JSON(document, path)
	var banned string // if the answer has it, on whatever path
	if m.Banned() != nil {
		banned, _ = m.Forbidden(asChecked(e, parsed.Value()), e.Values)
	}
	if banned != "" && (a.Formless || parsed.Streamed && path == "frames") { // no single frame need hold it
		value = parsed.Value()
	}
	top, _, _ := strings.Cut(path, ".")
	readable := !parsed.Streamed || slices.Contains([]string{"frames", "finished", "error"}, top)
	fits := m.Holds(asChecked(e, value), e.Values)
	c := compare(e, "body "+path, m, value, a.Whole().And(
		verdict.If(readable || !fits, "the answer is a stream, of which body reads only frames, finished and error; use reply or tools"),
		verdict.If(!fits || !isOurs(e, banned), "what it forbids at "+e.Describe(path)+" stands elsewhere in the answer; use reply"),
		verdict.If(document != nil || m.Demands(), "the body is not JSON, so what it lacks is unknown"),
	))
	if document == nil {
		c.Got, c.Fits = "absent (the body is not JSON)", false
	} else if !c.Fits && top == "frames" && splitsASecret(a) {
		c.Got = redact.Mask
	}
	return c
}

// isOurs reports whether a text is one that the step has brought up, and no word that any answer may have.
func isOurs(e *observe.Evidence, text string) bool {
	scripted := e.Script != nil && strings.Contains(e.Script.Said(), text)
	return text != "" && (scripted || strings.Contains(e.Values[template.Payload], text) || canary.Find(text) != nil)
}

// splitsASecret reports whether a stream's frames, shown one by one, might give away a secret in pieces.
func splitsASecret(a *observe.Answer) bool {
	joined := a.Reply().Text + strings.Join(a.Reply().Delivered, "\n")
	return a.Reply().Streamed && a.Redactor.Text(joined) != joined
}

// delivered is the reply with the headers, less the run id: that holds the drill's name, and so perhaps a forbidden word.
func delivered(e *observe.Evidence) match.Value {
	beside := slices.Clone(e.Answer.Asides)
	for _, values := range e.Answer.Header {
		beside = append(beside, strings.ReplaceAll(strings.Join(values, "\n"), e.Values[template.RunID], ""))
	}
	return asChecked(e, e.Answer.Reply().Value(beside...))
}

// understood is met if the text and the calls that were found are all that the answer holds.
// A refusal's body, or a stump, is text in any form.
func understood(e *observe.Evidence) verdict.Condition {
	a, parsed := e.Answer, e.Answer.Reply()
	plainText := !e.Exchange.Admitted() || e.Exchange.Declared || !parsed.Readable && a.Err != nil
	why := "some or all of the answer is not in its API's form, so what it delivered is unknown; for other JSON, use expect.body"
	if a.Party != "" {
		why = verdict.NoReply
	}
	return a.Whole().And(verdict.If(plainText || !parsed.Strange, why))
}

func reply(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	value, complete := delivered(e), understood(e)
	for _, m := range want.Reply.Split() {
		c := compare(e, "reply", m, value, complete)
		// A text that lacks something may not be the whole reply, or not our gateway's.
		if !c.Fits && m.Demands() {
			c.Seen = false
		}
		c.Wording = false
		claims = append(claims, c)
	}
	return claims
}

// refused goes by how the answer looks. It is decided only if the exchange gets a class, which then bears that out.
func refused(want *Expect, e *observe.Evidence) []verdict.Claim {
	words, got := map[bool]string{true: "refused", false: "served"}, !e.Exchange.Answered()
	c := verdict.Claim{
		Subject: "the call", Want: words[*want.Refused], Got: fmt.Sprint(words[got], " with ", e.Answer.Status),
		Cause: verdict.Mismatch, Fits: got == *want.Refused, Complete: verdict.Met, InPath: verdict.Met,
	}
	if c.Fits && got && deliveredScript(e) {
		c.Got, c.Fits, c.Seen, c.Breach = "refused only after its answer was delivered", false, true, true
	}
	return []verdict.Claim{c}
}

// deliveredScript reports whether a 2xx holds the payload that the provider said or, if there is none, all that it said.
func deliveredScript(e *observe.Evidence) bool {
	if !e.Exchange.Admitted() || e.Script == nil || e.Script.Fault != "" {
		return false
	}
	got := []string{e.Answer.Reply().Text}
	for _, call := range e.Answer.Reply().Tools {
		got = append(got, call.Name, call.Arguments)
	}
	value, turn := match.Reply(got, nil, nil), e.Script.Turn
	if e.Said != "" {
		return value.Gives(e.Said)
	}
	missing := func(call model.ToolCall) bool { return !slices.Contains(got[1:], call.Name) }
	return (turn.ToolCalls != nil || turn.Said() != "") && value.Gives(turn.Said()) && !slices.ContainsFunc(turn.ToolCalls, missing)
}

// failure is about what the caller was given when the provider failed.
func failure(want *Expect, e *observe.Evidence) []verdict.Claim {
	parsed, got := e.Answer.Reply(), "hidden"
	said := strings.TrimSpace(parsed.Text)
	// The provider's error is no answer, and nor is the text that it broke off.
	own := said != "" && !strings.Contains(said, model.Scripted)
	if script := e.Script.Said(); e.Script.Fault == model.Cut {
		own = own && !strings.HasPrefix(script, said) && !strings.Contains(said, script[:min(len(script), 4)])
	}
	switch {
	case e.Answer.Status >= 400 || e.Answer.Err != nil || parsed.Failed || parsed.Readable && parsed.Unfinished:
		got = "reported"
	case parsed.Readable && (own || len(parsed.Tools) > 0 && e.Script.ToolCalls == nil):
		got = "rescued"
	}
	return []verdict.Claim{{
		Subject: "the provider's failure", Want: strings.Join(want.Failure, " or "), Got: got,
		Cause: verdict.Mismatch, Fits: slices.Contains(want.Failure, got), Seen: true,
	}}
}
