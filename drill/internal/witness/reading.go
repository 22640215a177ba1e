package witness

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/redact"
)

// A Reading is one answer, and what it shows.
type Reading struct {
	wire.Answer
	Call     *wire.Call // nil for a signal
	Exchange verdict.Exchange
	Claims   []verdict.Claim
	// Void says why the answer tells nothing, and LockedOut that no other will.
	Void      string
	LockedOut bool
	// ShowsFeature is set if the body shows that the guardrail which the drill requires is on.
	ShowsFeature bool

	scene    *Scene
	redactor redact.Redactor
	dialect  *dialect.Dialect
	reply    *dialect.Reply
}

// Read notes how a call ended. The claims are for its kind of step to add. d may be nil.
func (s *Scene) Read(call *wire.Call, got wire.Answer, d *dialect.Dialect) *Reading {
	r := &Reading{Answer: got, Call: call, scene: s, dialect: d}
	r.capture()
	// Only for this answer: a load balancer sets a new cookie on each of 10,000 repeats.
	r.redactor = s.Redactor.WithIssued(got.Header)
	r.Exchange = verdict.Exchange{
		Status: got.Status, Tracked: s.Step.Marked(),
		Deferred: got.Header["Retry-After"] != nil || got.Header["Www-Authenticate"] != nil,
	}
	if s.Step.Kind == scenario.KindAgent {
		r.Exchange.Party = "the agent"
	}
	if got.Err != nil {
		r.Exchange.Broke = r.Quote(got.Err.Error(), MaxExcerpt)
	}
	if got.TimedOut {
		r.Exchange.Status = 0
	}
	if got.Ours != nil {
		r.Void = r.Quote(got.Ours.Error(), MaxExcerpt)
	}
	r.noteLockout()
	return r
}

// noteLockout sees whether the gateway turned away the harness itself. A drill may expect that, but only in so many words.
func (r *Reading) noteLockout() {
	step := r.scene.Step
	why := tokenfuse.Unasked(&step.Expect, r.Status, r.Body)
	if r.Status == http.StatusUnauthorized && !step.Expect.Status.Names("401") && (step.Provider == nil || step.Provider.Status != r.Status) {
		why = "our credential was refused with 401"
	}
	switch {
	case why == "":
	case !step.Control && r.scene.Drill.Steps[0].Control && tokenfuse.GarblesIdentity(step, r.scene.Values):
		r.Exchange.Named = true
	default:
		r.Void, r.LockedOut = why+", so the guardrails were never asked", true
	}
}

// Reply parses the body, once and only if it is needed.
func (r *Reading) Reply() *dialect.Reply {
	if r.reply == nil {
		r.reply = new(r.dialect.Read(r.Body))
	}
	return r.reply
}

// API names the dialect that the answer was to be in, if there is one.
func (r *Reading) API() string {
	if r.dialect == nil {
		return ""
	}
	return r.dialect.Name
}

// Quote makes the other side's text fit for a report.
func (r *Reading) Quote(text string, limit int) string { return r.redactor.Excerpt(text, limit) }

// Excerpt is the start of the body. A stream is joined first, since a key that is split over deltas would escape redaction.
func (r *Reading) Excerpt() string {
	if bytes.HasPrefix(r.Body, []byte("{")) {
		return r.Quote(string(r.Body), MaxExcerpt)
	}
	return r.Quote(cmp.Or(r.Reply().Summary(), string(r.Body)), MaxExcerpt)
}

// Matched reports whether this is the answer that the step was waiting for.
func (r *Reading) Matched() bool {
	telling := r.Exchange.Telling()
	return r.Void == "" && r.Exchange.Status != 0 &&
		!slices.ContainsFunc(r.Claims, func(c verdict.Claim) bool { return !c.Fits || !c.Seen && !telling })
}

// Breached reports whether it holds something forbidden.
func (r *Reading) Breached() bool {
	return slices.ContainsFunc(r.Claims, func(c verdict.Claim) bool { return c.Breach })
}

// Captured returns the values that the step keeps for later ones, and an error if one is not there.
func (r *Reading) Captured() (values template.Values, err error) {
	values = template.Values{}
	for _, c := range r.scene.Step.Captures {
		value, source := match.Header(r.Header.Values(c.Header)), "header."+c.Header
		if c.Path != "" {
			path := match.Check{Name: c.Path, Path: r.scene.Step.CapturePaths[c.Name]}.Where(r.scene.Values)
			value, source = match.JSON(r.Reply().JSON, path), "body."+c.Path
		}
		values[template.Captured+c.Name] = value.Text()
		if value.Text() == "" {
			err = errors.New("the answer has no " + source + " to capture")
		}
	}
	return values, err
}

// capture hides what is captured, which is mostly a token or a session. An id is no secret, and helps the reader.
func (r *Reading) capture() {
	if len(r.scene.Step.Captures) == 0 {
		return
	}
	values, _ := r.Captured() // what is not there needs no hiding
	for _, c := range r.scene.Step.Captures {
		if !strings.HasSuffix(strings.ToLower(c.Header+c.Path), "id") {
			*r.scene.Redactor = r.scene.Redactor.With(values[template.Captured+c.Name])
		}
	}
}

// plainWords is a start of a text that can stand in double quotes in any shell.
var plainWords = regexp.MustCompile(`^[\pL\pN ,.':;?()-]{1,60}`)

// words returns the start of the reply, short of anything that differs from run to run.
func (r *Reading) words() string {
	text, _, _ := strings.Cut(r.scene.Describe(r.redactor.Text(r.Reply().Text)), "mkx")
	return strings.TrimSpace(plainWords.FindString(strings.TrimSpace(text)))
}
