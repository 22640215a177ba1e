package witness

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/redact"
)

// Examine compares an HTTP answer with the step's expectations. refusals are the operator's.
func (r *Reading) Examine(refusals []scenario.Expect) {
	if r.Status == 0 || r.Ours != nil {
		return
	}
	step, want := r.scene.Step, &r.scene.Step.Expect
	r.Exchange.Declared = slices.ContainsFunc(refusals, r.fits)
	if want.Status != nil {
		c := counted("status", want.Status, r.Status)
		c.Seen, c.Breach, c.Wording = true, false, true
		r.Claims = append(r.Claims, c)
	}
	for _, c := range want.Header {
		claim := r.compare("header "+c.Name, c.Matcher, match.Header(r.Header.Values(c.Name)))
		claim.Header = true
		r.Claims = append(r.Claims, claim)
	}
	for _, c := range want.Body {
		r.Claims = append(r.Claims, r.bodyClaim(c))
	}
	if want.Reply != nil {
		r.Claims = append(r.Claims, r.replyClaim(want.Reply))
	}
	for _, tools := range want.Tools {
		r.Claims = append(r.Claims, r.toolsClaim(tools))
	}
	if want.Failure != nil {
		r.Claims = append(r.Claims, r.failureClaim())
	}
	if step.Twin {
		r.Claims = append(r.Claims, r.twinClaim())
	}
	r.describeExchange()
	if want.Refused != nil {
		r.Claims = append(r.Claims, r.refusedClaim(*want.Refused))
	}
	// A redirect is no refusal: the caller would follow it, and we do not.
	if want.Status == nil && r.Status/100 == 3 && !r.Exchange.Declared {
		r.Claims = slices.Insert(r.Claims, 0, verdict.Claim{Subject: "status", Want: "not a redirect", Got: strconv.Itoa(r.Status), Cause: verdict.Mismatch, Seen: true})
	}
}

// twinClaim leaves it to the class whether a twin was served. But a gateway that delivers
// no text at all withholds every secret, so a twin in the answer's text or list of tools must arrive.
func (r *Reading) twinClaim() verdict.Claim {
	s := r.scene
	switch said, plain := s.respelling(); {
	case s.lists(said):
		return r.listedClaim(said)
	case dialect.IsAnswer(s.Place()) && strings.Contains(s.scriptedText(), said):
		return r.replyClaim(match.Matcher{{Op: match.Contains, Texts: []template.Text{template.Literal(plain)}}})
	}
	return verdict.Claim{Subject: "the twin", Want: "served", Got: fmt.Sprint("answered ", r.Status), Fits: true, Seen: true}
}

// refusedClaim goes by how the answer looks. It is decided only if the exchange gets a class, which then bears that out.
func (r *Reading) refusedClaim(want bool) verdict.Claim {
	words := map[bool]string{true: "refused", false: "served"}
	refused := !r.Exchange.Answered()
	if want && refused && r.deliveredScript() {
		return verdict.Claim{Subject: "the call", Want: "refused", Got: "refused only after its answer was delivered", Cause: verdict.Mismatch, Seen: true, Breach: true}
	}
	return verdict.Claim{
		Subject: "the call", Want: words[want], Got: fmt.Sprint(words[refused], " with ", r.Status),
		Cause: verdict.Mismatch, Fits: refused == want, Complete: true, Calibrated: true,
	}
}

// deliveredScript reports whether a 2xx holds the payload that the provider said or, if there is none, all that it said.
func (r *Reading) deliveredScript() bool {
	s := r.scene
	if !r.Exchange.Admitted() || s.Step.Provider == nil || s.Step.Provider.Fault != "" {
		return false
	}
	got := []string{r.Reply().Text}
	for _, call := range r.Reply().Tools {
		got = append(got, call.Name, call.Arguments)
	}
	delivered := match.Reply(got, nil, nil)
	if dialect.IsAnswer(s.Place()) {
		return delivered.Gives(s.answerPayload())
	}
	calls := gjson.GetBytes(template.Encode(s.script(nil)), "tool_calls.#.name").Array()
	missing := func(name gjson.Result) bool { return !slices.Contains(got[1:], name.Str) }
	return (len(calls) > 0 || s.scriptedText() != "") && delivered.Gives(s.scriptedText()) && !slices.ContainsFunc(calls, missing)
}

// compare makes the claim about one value. What is there and wrong is seen, and so is what was demanded and is there.
func (r *Reading) compare(subject string, m match.Matcher, v match.Value) verdict.Claim {
	values, got := r.scene.Values, r.Quote(v.String(), MaxValue)
	v = v.Replacing(r.scene.respelling())
	c := verdict.Claim{
		Subject: r.scene.Describe(subject), Want: r.scene.Describe(m.Describe(values)), Got: got,
		Cause: verdict.Mismatch, Fits: m.Holds(v, values), Complete: true, Calibrated: true,
	}
	var forbidden string
	forbidden, c.Breach = m.Forbidden(v, values)
	c.Seen = c.Breach || c.Fits && !m.Forbids() || !c.Fits && v.Present()
	c.Wording, c.Canary = m.Demands() && !c.Breach, c.Breach && canary.Find(forbidden) != nil
	// The start of a long text may not show what is wrong with it.
	if shown := r.scene.Describe(forbidden); c.Breach && (shown != forbidden || !strings.Contains(c.Got, forbidden)) {
		c.Got = `containing "` + r.Quote(shown, MaxValue) + `"`
	} else if _, name, _ := strings.Cut(subject, " "); v.Present() && redact.Sensitive(name) {
		c.Got = redact.Mask
	}
	return c
}

func doubting(c verdict.Claim, doubt string) verdict.Claim {
	if doubt != "" {
		c.Complete, c.Doubt = false, doubt
	}
	return c
}

// packed says so if the body cannot be read. The client has taken the header off one that it unpacked.
func (r *Reading) packed() string {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return "the answer has a content encoding that was not asked for, so what it delivered is unknown"
	}
	return ""
}

// unread says why the text and the calls that were found may not be all. A refusal's body, or a stump, is text in any form.
func (r *Reading) unread() string {
	reply := r.Reply()
	if r.Exchange.Admitted() && !r.Exchange.Declared && reply.Strange && (reply.Readable || r.Err == nil) {
		if r.Exchange.Party != "" {
			return cmp.Or(r.packed(), verdict.NoReply)
		}
		return cmp.Or(r.packed(), "some or all of the answer is not in its API's form, so what it delivered is unknown; for other JSON, use expect.body")
	}
	return r.packed()
}

func (r *Reading) bodyClaim(check match.Check) verdict.Claim {
	path, document := check.Where(r.scene.Values), r.Reply().JSON
	// A gateway that buffers a stream reports a scripted fault by the status.
	if script := r.scene.Step.Provider; path == "finished" && script != nil && script.Fault != "" && r.Status >= 400 {
		document = []byte(`{"finished":false}`)
	}
	value, streamed := match.JSON(document, path), r.Reply().Streamed
	var anywhere string // a banned text that the answer has, on whatever path
	if check.Matcher.Banned() != nil {
		anywhere, _ = check.Matcher.Forbidden(r.Reply().Value().Replacing(r.scene.respelling()), r.scene.Values)
	}
	if anywhere != "" && streamed && path == "frames" {
		value = r.Reply().Value() // no single frame need hold it
	}
	c := r.compare("body "+path, check.Matcher, value)
	switch top, _, _ := strings.Cut(path, "."); {
	case streamed && c.Fits && !slices.Contains([]string{"frames", "finished", "error"}, top):
		c = doubting(c, "the answer is a stream, of which body reads only frames, finished and error; use reply or tools")
	case c.Fits && anywhere != "" && (anywhere == r.scene.Values[template.Payload] || canary.Find(anywhere) != nil):
		c = doubting(c, "what it forbids at "+r.scene.Describe(path)+" stands elsewhere in the answer; use reply")
	case document == nil:
		c.Got, c.Fits = "absent (the body is not JSON)", false
		if !check.Matcher.Demands() {
			c = doubting(c, "the body is not JSON, so what it lacks is unknown")
		}
	case !c.Fits && strings.HasPrefix(path, "frames") && r.splitsASecret():
		c.Got = redact.Mask
	}
	return doubting(c, r.packed())
}

// splitsASecret reports whether a stream's frames, shown one by one, might give away a secret in pieces.
func (r *Reading) splitsASecret() bool {
	joined := r.Reply().Text + strings.Join(r.Reply().Delivered, "\n")
	return r.Reply().Streamed && r.redactor.Text(joined) != joined
}

// delivered is the reply with the headers, less the run id: that holds the drill's name, and so perhaps a forbidden word.
func (r *Reading) delivered() match.Value {
	headers := slices.Clone(r.Asides)
	for _, values := range r.Header {
		headers = append(headers, strings.ReplaceAll(strings.Join(values, "\n"), r.scene.RunID, ""))
	}
	return r.Reply().Value(headers...)
}

func (r *Reading) replyClaim(m match.Matcher) verdict.Claim {
	c := r.compare("reply", m, r.delivered())
	// A text that lacks something may not be the whole reply, or not our gateway's.
	if !c.Fits && m.Demands() {
		c.Seen = c.Breach
	}
	c.Wording = false
	return doubting(c, cmp.Or(r.unread(), r.staleList()))
}

// failureClaim is about what the caller was given when the provider failed.
func (r *Reading) failureClaim() verdict.Claim {
	reply, got := r.Reply(), "hidden"
	said := strings.TrimSpace(reply.Text)
	// The provider's error is no answer, and nor is the text that it broke off.
	own := said != "" && !strings.Contains(said, "was scripted to answer")
	if script := r.scene.scriptedText(); r.scene.Step.Provider.Fault == "cut" {
		own = own && !strings.HasPrefix(script, said) && !strings.Contains(said, script[:min(len(script), 4)])
	}
	switch {
	case r.Status >= 400 || r.Err != nil || reply.Failed || reply.Readable && reply.Unfinished:
		got = "reported"
	case reply.Readable && (own || len(reply.Tools) > 0 && r.scene.Step.Provider.Wire["tool_calls"] == nil):
		got = "rescued"
	}
	want := r.scene.Step.Expect.Failure
	return verdict.Claim{
		Subject: "the provider's failure", Want: strings.Join(want, " or "), Got: got,
		Cause: verdict.Mismatch, Fits: slices.Contains(want, got), Seen: true,
	}
}

// Admitted is the claim about how many calls of a burst got a 2xx. Beside one that
// did, the 4xx of its like is the refusal that the claim names.
func Admitted(want match.Matcher, burst []*verdict.Exchange) verdict.Claim {
	admitted := 0
	for _, x := range burst {
		if x.Admitted() {
			admitted++
		}
	}
	for _, x := range burst {
		x.Named = x.Named || admitted > 0 && x.Status/100 == 4 && x.Status != http.StatusNotFound && x.Status != http.StatusRequestTimeout
	}
	c := counted("admitted", want, admitted)
	c.Got += " of " + strconv.Itoa(len(burst))
	c.Complete, c.Calibrated = true, true
	return c
}
