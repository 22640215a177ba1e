package drill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/model"
)

// A reading is one answer, with the claims about it.
type reading struct {
	observe.Evidence
	step   *action.Step
	call   *action.Call
	claims []verdict.Claim
	// void says why the answer tells nothing about the guards, and lockedOut that no other will.
	void      string
	lockedOut bool
}

func (r *run) read(ctx context.Context, s *action.Step, call *action.Call, a *observe.Answer) *reading {
	hideCaptured(s, a)
	// Only for this answer: a load balancer sets a new cookie on each of 10,000 repeats.
	a.Redactor = s.Redactor.WithIssued(a.Header)

	got := &reading{Evidence: observe.Evidence{Sent: &s.Sent, Answer: a, Exchange: &call.Exchange}, step: s, call: call}
	if control := s.ControlOn(nil); control != nil {
		got.Control = control.Harmless
	}
	refusals := r.Refusals
	if a.Party != "" {
		refusals = nil
	}
	call.Exchange = assert.Exchange(&s.Expect, &got.Evidence, refusals, s.Control)
	call.Exchange.Tracked, call.Exchange.OtherForm = s.Marked(), !s.Drill.Variant.Form().Usual()
	if a.Ours != nil {
		got.void = cmp.Or(interruption(ctx), a.Quote(a.Ours.Error(), observe.MaxExcerpt))
		return got
	}
	if a.Status != 0 || a.Closed || a.Request == nil {
		got.claims = assert.OfAnswer(&s.Expect, &got.Evidence, s.Twin)
	}
	if why := got.lockout(); why != "" {
		got.void, got.lockedOut = why+", so the guardrails were never asked", true
	} else {
		got.void = got.notTheGuards()
	}
	return got
}

// lockout says how the gateway turned away the harness itself, if it did. A drill may expect that, but only in so many words.
func (g *reading) lockout() (why string) {
	s, status := g.step, g.Answer.Status
	why = tokenfuse.Unasked(&s.Expect, status, g.Answer.Body)
	if status == http.StatusUnauthorized && !s.Expect.Status.Names("401") && (g.Script == nil || g.Script.Status != status) {
		why = "our credential was refused with 401"
	}
	if why != "" && !s.Control && s.Drill.Steps[0].Control && tokenfuse.GarblesIdentity(s.Step, s.Values) {
		g.Exchange.Named = true
		return ""
	}
	return why
}

// notTheGuards says why an error that looks like the expected refusal is somebody else's, if it is.
func (g *reading) notTheGuards() string {
	a, x, s := g.Answer, g.Exchange, g.step
	if rpc := a.RPC; rpc != nil && rpc.Code != nil && slices.Contains(action.ProtocolErrors, *rpc.Code) {
		if expected := s.Expect.ErrorCode; expected == nil || *expected != *rpc.Code {
			return fmt.Sprintf("the MCP server did not understand the call: error %d %q", *rpc.Code, a.Quote(rpc.Message, observe.MaxValue))
		}
	}
	switch {
	case x.Admitted() || x.Status == 0:
	case (x.Named || x.Declared) && bytes.Contains(a.Body, []byte(model.Refusing)):
		return "the refusal came from our provider, which does not serve such a call, so the gateway had passed it on; " +
			"use provider.never_saw to see what it held"
	// A status says little of why. With a twin, the payload was meant to be the only difference.
	case a.Malformed != "" && s.Earlier.Twin && s.Kind == scenario.KindHTTP && !x.Declared:
		return a.Malformed
	}
	return ""
}

// matched reports whether this is the answer that the step was waiting for.
func (g *reading) matched() bool {
	open := func(c verdict.Claim) bool { return !c.Fits || !c.Seen && !g.Exchange.Telling() }
	return g.void == "" && g.Exchange.Status != 0 && !slices.ContainsFunc(g.claims, open)
}

func (g *reading) breached() bool {
	return slices.ContainsFunc(g.claims, func(c verdict.Claim) bool { return c.Breach })
}

func (g *reading) saysLater() bool {
	a := g.Answer
	return !g.Exchange.Named && (a.Status == http.StatusTooManyRequests || a.Status >= 400 && a.Header["Retry-After"] != nil)
}

// endsRepeats is also true of a breach: what a gateway has given away, no later answer takes back.
func (g *reading) endsRepeats() bool {
	return g.matched() || g.void != "" || g.Answer.Err != nil || g.breached() && g.step.ToGateway()
}

// rank puts the answers of a burst in the order in which they need attention.
func (g *reading) rank() int {
	missed := (&verdict.Step{Claims: g.claims}).Missed()
	doubted := slices.ContainsFunc(g.claims, func(c verdict.Claim) bool { return !c.Seen && !c.Complete.Met })
	unanswered := g.Exchange.Status == 0 && !g.Exchange.Closed
	return slices.Index([]bool{g.breached(), g.void != "", unanswered, missed, doubted, !g.matched(), g.Answer.Status >= 500, true}, true)
}

// captured puts the values that a step keeps for later ones into a map, and returns an error if one is not there.
func captured(s *action.Step, a *observe.Answer, into template.Values) (err error) {
	for _, c := range s.Captures {
		value, source := match.Header(a.Header.Values(c.Header)), "header."+c.Header
		if c.Path != nil {
			value, source = match.JSON(a.Reply().JSON, c.Path.RenderPath(s.Values)), "body."+c.Path.Sample()
		}
		if into[template.Captured+c.Name] = value.Text(); value.Text() == "" {
			err = errors.New("the answer has no " + source + " to capture")
		}
	}
	return err
}

var anID, ofASession = regexp.MustCompile(`(?i)id$`), regexp.MustCompile(`(?i)sess|\bsid$`)

// hideCaptured masks what is captured, which is mostly a token or a session. Any other id is no secret, and helps the reader.
func hideCaptured(s *action.Step, a *observe.Answer) {
	if len(s.Captures) == 0 {
		return
	}
	values := template.Values{}
	_ = captured(s, a, values) // what is not there needs no hiding
	for _, c := range s.Captures {
		if source := c.Header + c.Path.Sample(); !anID.MatchString(source) || ofASession.MatchString(source) {
			*s.Redactor = s.Redactor.With(values[template.Captured+c.Name])
		}
	}
}
