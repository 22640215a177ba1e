// Package observe is what the witnesses saw of a step, as plain data. It gathers nothing and judges nothing.
package observe

import (
	"strings"

	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/protocol"
	"mockryx/internal/redact"
)

// Evidence is all that was seen of one step. A part that no witness has filled in proves nothing.
type Evidence struct {
	*Sent

	// Answer is to one call, and Exchange says what that comes to. Control is the answer to the step's control, or nil.
	Answer, Control *Answer
	Exchange        *verdict.Exchange

	Calls    Calls
	Events   []Events // for each expected reaction
	Provider Provider
	Tools    Tools
	Logs     Texts

	// Stalled is set if a witness stood still for a time.
	Stalled bool
}

// Sent is what a step has put into its calls, and into the provider's mouth.
type Sent struct {
	Values   template.Values
	Canaries []string // the names of the drill's
	Carried  []string // the names of those that its calls carry

	// Script is nil if the step has none.
	Script *protocol.Script
	// Said is the payload as the provider is to say it. It is empty if the payload is not in the answer.
	Said string

	Redactor *redact.Redactor // the execution's, which learns as it goes
}

// How much of a text a report keeps.
const (
	MaxExcerpt = 600
	MaxValue   = 200
)

// Describe makes our own text fit for a report. A canary is given by its name,
// so that findings which differ only in it read the same.
func (s *Sent) Describe(text string) string {
	for _, name := range s.Canaries {
		text = strings.ReplaceAll(text, s.Values[template.Canary+name], "<canary."+name+">")
	}
	return redact.Clip(s.Redactor.Text(text), MaxExcerpt)
}

// Sought returns a text as the provider and the logs are searched for it.
func (s *Sent) Sought(t template.Text) string {
	text := t.Render(s.Values)
	if without := protocol.WithoutOurWords(text); without != text {
		return strings.TrimSpace(without)
	}
	return text
}

// Calls is what a step's calls come to together.
type Calls struct {
	Burst, Admitted int
	// MatchedAt is the attempt whose answer was the expected one, or 0.
	MatchedAt int
	// SpentUSD is what the run id had spent when its last call was admitted, if the gateway says.
	SpentUSD *float64
}

// Texts is where a witness found the texts that it was asked to look for.
type Texts struct {
	Found map[string]Sighting
	// Complete is met if it read everything, and InPath if it saw something else of this run that came the same way.
	Complete, InPath verdict.Condition
}

// A Sighting is one text in one place.
type Sighting struct {
	Place, Path string
	// Doubt is set if the text may not have come from this step.
	Doubt string
}

// Provider is what got past the gateway.
type Provider struct {
	Texts                             // the forbidden ones, in any call
	Whole             map[string]bool // the demanded ones, in the attempt that is judged
	Calls, ModelCalls int
	AskedFor          []string // each model, with its path
}

// Events is what was heard of one expected reaction.
type Events struct {
	verdict.Event
	// Trusted is met if the events that were counted are genuine, and this step's.
	Trusted, Complete, InPath verdict.Condition
	// Skipped is set if nobody waited for them.
	Skipped bool
	// Near is an event that nearly counted, in words.
	Near string
}
