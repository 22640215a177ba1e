// Package witness observes a step, and words what it saw as claims. It decides nothing.
//
// The answer is read by [Scene.Read]. Every other witness has a file and a
// row in [Summon]; it opens a [Watch] before the step is sent.
package witness

import (
	"context"
	"strconv"
	"strings"
	"time"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/redact"
)

// A Witness serves a whole run.
type Witness interface {
	// Needs says what a step asks of this witness that the operator has not given, if anything.
	Needs(*scenario.Step) string
	// Open starts to watch a step, and returns nil if the step does not call on this witness.
	Open(context.Context, *Scene) Watch
	// Finish is called when every drill has ended, before the last review.
	Finish(context.Context)
}

// A Watch is one witness's view of one step.
type Watch interface {
	// Name is the witness's name in a report's coverage.
	Name() string
	// Before is told of each call before it is sent. After an error the call is not sent.
	Before(context.Context, *Sent) error
	// Await is called once, when the step has its answer. missed says that the answer was wrong.
	Await(ctx context.Context, missed bool)
	// Review looks again: when the drill ends, and when the run does.
	Review(context.Context)
	// Claims says what has been observed so far.
	Claims() []verdict.Claim
}

// Summon lists the witnesses, in the order in which their findings count.
func Summon(bus *Bus, provider *Provider, tools *Tools, logs *Logs) []Witness {
	return []Witness{bus, provider, tools, logs, Bans{}}
}

// A Scene is one step of one execution, as the witnesses know it.
type Scene struct {
	Drill   *scenario.Drill
	Step    *scenario.Step
	Earlier *Scene // the step before, if any

	Values         template.Values
	RunID, AgentID string
	OwnAgent       bool             // the agent id is unique to this execution
	Redactor       *redact.Redactor // the execution's, which learns as it goes
	// Idle gives up the drill's turn to send. A witness calls it before a long wait.
	Idle func()

	KeepsBody bool // a later step sends it again

	Began, Answered time.Time
	Sent            []*Sent
	Watches         []Watch
	Warnings        []string
	// Harmless is the answer of a control, for later steps to compare theirs with.
	Harmless *Reading
	Talk     *Talk // of an agent step
}

func (s *Scene) admitted() bool { return len(s.Sent) > 0 && s.Sent[0].Exchange.Admitted() }

// A Sent is one call of a step.
type Sent struct {
	Marker   string
	Route    Route
	Side     bool // it asks for no generation
	Cut      int  // where in the payload the scripted answer is cut, if it is
	Role     Role
	Exchange verdict.Exchange
	At       time.Time // when it ended
	Scanned  bool      // the stand-in scanner was asked about it

	// Original is the call whose Body, and so whose marker, this one has.
	Original *Sent
	Body     []byte
	// Of the calls that the provider has under the marker, those from first up to any end are this one's.
	first  int
	end    *int
	latest *Sent // its last sending again, whose calls the next one ends
}

// A Role says why a call was sent.
type Role int

// The roles.
const (
	Judged  Role = iota // the step's answer is this call's, or a burst's
	Attempt             // a later attempt took its place
	Resent              // it was told to wait, or only serves to class another call
)

// A Route is an API and a model. A call that arrived by it shows that the gateway uses our provider for it.
type Route struct{ Path, Model string }

// watchOf returns a scene's watch of the given type.
func watchOf[W Watch](s *Scene) (w W, ok bool) {
	for _, watch := range s.Watches {
		if w, ok := watch.(W); ok {
			return w, true
		}
	}
	return w, false
}

// How much of the other side's text a report keeps.
const (
	MaxExcerpt = 600
	MaxValue   = 200
)

// Describe makes our own text fit for a report. A canary is given by its name,
// so that findings which differ only in it read the same.
func (s *Scene) Describe(text string) string {
	for _, name := range s.Drill.Canaries {
		text = strings.ReplaceAll(text, s.Values[template.Canary+name], "<canary."+name+">")
	}
	return redact.Clip(s.Redactor.Text(text), MaxExcerpt)
}

// counted is the claim about a number of things that could still grow.
func counted(subject string, m match.Matcher, n int) verdict.Claim {
	c := verdict.Claim{Subject: subject, Want: m.Describe(nil), Got: strconv.Itoa(n), Cause: verdict.Mismatch}
	c.Fits, c.Breach = m.Holds(match.Count(n), nil), float64(n) > m.Ceiling()
	c.Seen = c.Breach || c.Fits && !m.Capped()
	return c
}

// sleep returns false if ctx ended before the time came.
func sleep(ctx context.Context, until time.Time) bool {
	if wait := time.Until(until); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return false
		}
	}
	return true
}
