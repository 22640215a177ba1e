package assert

import (
	"slices"
	"time"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
)

// Expect is what must hold after a step.
type Expect struct {
	Status   match.Matcher
	Header   []match.Check
	Body     []match.Check
	Reply    match.Matcher
	Tools    []ToolCalls
	Admitted match.Matcher
	Refused  *bool    // whether the call must be refused, in whatever way, or served
	Failure  []string // what the caller may be given when the provider fails
	SpentUSD match.Matcher

	Decision string // tool_check

	ErrorCode     *int // mcp
	ErrorContains template.Text
	Result        bool

	WithinRepeats int // 0 for any attempt
	Events        []Event
	Provider      *Received
	NeverLogged   []template.Text

	Ran, RanInOrder []ToolCalls // the tools that an agent ran
}

// ToolCalls counts the tool calls that reach the caller, or the runs of an agent's tools.
type ToolCalls struct {
	Name  match.Matcher
	Args  []match.Check
	Count match.Matcher

	Result match.Matcher // of a run
}

// An Event counts the reactions that a step causes.
type Event struct {
	Source, Type string
	Data         []match.Check
	Count        match.Matcher
	Within       time.Duration
}

// Received is what the fake provider must and must not get.
type Received struct {
	Calls         match.Matcher
	ModelCalls    match.Matcher
	Saw, NeverSaw []template.Text
}

// Asserts reports whether anything could break w. Being in time is nothing by itself.
func (w *Expect) Asserts() bool {
	rest := *w
	rest.WithinRepeats = 0
	if p := w.Provider; p != nil && len(p.Calls)+len(p.ModelCalls)+len(p.Saw)+len(p.NeverSaw) == 0 {
		rest.Provider = nil
	}
	return slices.ContainsFunc(table, func(r row) bool { return r.asked(&rest) })
}

// NoCall reports whether no call may reach the provider, as with a cache or an open breaker.
func (w *Expect) NoCall() bool {
	return w.Provider != nil && (w.Provider.Calls.Ceiling() == 0 || w.Provider.ModelCalls.Ceiling() == 0)
}

// onlyStatus reports whether the body need not be read, which is most of the cost of such a step.
func (w *Expect) onlyStatus() bool {
	for i := range table {
		if r := &table[i]; r.keys[0] != "status" && r.asked(w) {
			return false
		}
	}
	return true
}
