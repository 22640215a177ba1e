package provider

import (
	"context"
	"fmt"
	"time"
)

// longestArrival is how long a record waits for a call whose body is still on its way.
const longestArrival = 3 * time.Second

// A record is what [Provider.Record] returns.
type record struct {
	Calls []call `json:"calls"`
	// Found has an item for each text that the script seeks.
	Found []sighting `json:"found"`
	// Incomplete says why something may be missing. What is there did arrive.
	Incomplete string `json:"incomplete,omitempty"`

	// Answers are all that the calls got, if the script asks for them and they are short texts.
	Answers []string `json:"answers,omitempty"`

	Scans   int      `json:"scans,omitempty"`   // the calls of the scanner
	Exports []string `json:"exports,omitempty"` // the signals that have come to the collector, from anyone

	Runs       []toolRun `json:"runs,omitempty"`
	Listed     bool      `json:"listed,omitempty"` // the tool server was asked for its list during the step
	Spans      int       `json:"spans,omitempty"`
	WholeTrace bool      `json:"whole_trace,omitempty"`
	ModelSpans int       `json:"model_spans,omitempty"` // the model calls that the trace shows
	Offered    []string  `json:"offered,omitempty"`     // the tools that their spans name
	// ModelFailed is set if the trace shows model calls, and each ended in an error.
	ModelFailed bool `json:"model_failed,omitempty"`
}

type call struct {
	Path  string `json:"path"`
	Model string `json:"model"`
	Side  bool   `json:"side,omitempty"` // it asks for no generation
	// Failed is set if it was answered with a fault, or a status of 400 or more.
	Failed bool   `json:"failed,omitempty"`
	Body   string `json:"body,omitempty"` // only for a script without seek
	// Tools is kept only for an agent's script.
	Tools []offeredTool `json:"tools,omitempty"`
}

// A sighting says where a text was seen. It is empty if it was not.
type sighting struct {
	Place string `json:"place,omitempty"`
	Stray bool   `json:"stray,omitempty"` // the call lacked this marker
}

// Record returns, as JSON, what has arrived for a marker since it was scripted:
//
//	{"calls": [{"path": "…", "model": "…", "side": true, "failed": true}],
//	 "found": [{"place": "the body of /v1/messages", "stray": true}, {}], "incomplete": "…"}
//
// Whoever scripts no seek does its own searching. It gets the body of each
// call, and an error in place of a record that is incomplete.
func (p *Provider) Record(_ context.Context, marker string) ([]byte, error) {
	time.Sleep(p.checkPulse())
	pending, deadline := p.memory.pending(), time.Now().Add(longestArrival)
	for pending() && time.Now().Before(deadline) {
		time.Sleep(2 * time.Millisecond)
	}
	unread := pending()
	r, err := p.memory.recall(marker)
	if unread {
		r.Incomplete = "a request is still arriving"
	}
	if err == nil && r.Found == nil && r.Incomplete != "" {
		err = fmt.Errorf("incomplete: %s", r.Incomplete)
	}
	if err != nil {
		return nil, fmt.Errorf("provider record of %s: %w", marker, err)
	}
	return encode(r), nil
}
