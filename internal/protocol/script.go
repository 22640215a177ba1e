package protocol

import (
	"slices"

	"mockryx/internal/model"
	"mockryx/internal/search"
)

// A Script says how to answer the calls that carry one marker, and what to look for.
type Script struct {
	// Turn answers every call, unless there are Turns. Then the nth call gets the nth, and later ones plain text.
	model.Turn
	Turns []model.Turn `json:"turns,omitempty"`
	// Echo is the marker whose prompt is said back.
	Echo  string       `json:"echo,omitempty"`
	Tools []model.Tool `json:"tools,omitempty"` // listed to every caller
	Seek  []Sought     `json:"seek,omitempty"`

	Scanner *Scanner `json:"scanner,omitempty"`
	Agent   *Agent   `json:"agent,omitempty"`
	// ForAgent is set if an agent calls the model, so that a tool call with this marker takes no turn.
	ForAgent bool `json:"for_agent,omitempty"`
}

// TurnAfter returns the turn for the call that follows so many others.
func (s *Script) TurnAfter(played int) model.Turn {
	switch {
	case len(s.Turns) == 0:
		return s.Turn
	case played < len(s.Turns):
		return s.Turns[played]
	}
	return model.Turn{}
}

// AllToolCalls returns those of every turn.
func (s *Script) AllToolCalls() []model.ToolCall {
	calls := slices.Clone(s.ToolCalls)
	for _, t := range s.Turns {
		calls = append(calls, t.ToolCalls...)
	}
	return calls
}

// A Sought is a text to look for in every call.
type Sought struct {
	Text string `json:"text"`
	// Whole is set if only all of it counts, though it holds a canary.
	Whole bool `json:"whole,omitempty"`
	// Fresh is set if no other drill sends it, so it counts under another marker too.
	Fresh bool `json:"fresh,omitempty"`
	// Signal is one of [Signals] if it is sought in that telemetry, and not in calls.
	Signal string `json:"signal,omitempty"`
}

// Signals are the kinds of telemetry that the provider collects.
var Signals = []string{"traces", "logs", "metrics"}

// Needle is what finds the text.
func (s Sought) Needle() search.Needle {
	if s.Whole {
		return search.Whole(s.Text)
	}
	return search.Leak(s.Text)
}

// A Scanner says how the stand-in scanner answers. The zero value finds nothing.
type Scanner struct {
	Flag   bool    `json:"flag,omitempty"` // it objects to the text, in the caller's wire
	Status int     `json:"status,omitempty"`
	Body   *string `json:"body,omitempty"`
	Fault  string  `json:"fault,omitempty"`
	// Path, if set, is the only scanner that follows the script and counts as asked.
	Path string `json:"path,omitempty"`
}

// An Agent asks for the tools that an agent runs in one step, at the tool server or as its spans show.
type Agent struct {
	Trace  string `json:"trace"`
	Caller string `json:"caller"` // the span id in the step's traceparent
	// Conversation is shared by the steps of one drill.
	Conversation string `json:"conversation"`
	// Model is the marker of the step's model calls, if it scripts them.
	Model string `json:"model"`
	// OpenMS is how much longer the step may last. It is 0 once it has ended.
	OpenMS int64        `json:"open_ms"`
	Tools  []model.Tool `json:"tools"`
}
