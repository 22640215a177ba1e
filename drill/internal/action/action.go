// Package action sends a step, and makes no claims. Each kind of step has a file, and a row in [Of].
package action

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/redact"
)

// Access is everywhere that a run may send traffic, and what it sends along.
type Access struct {
	Gateway, Broker *url.URL
	Targets         map[string]*url.URL
	Agents          map[string]*Agent
	Routes          map[string]string // the paths of the APIs that have been moved, by name
	Shell           Shell

	APIKey, ClientKey, BrokerKey string
	Callers                      map[string]string // their keys, by name
	Headers                      http.Header       // for the gateway only

	Client *wire.Client
	// Publish may be nil. HarnessAgent is the agent of a signal that names none.
	Publish      func(context.Context, ...envelope.Event) error
	HarnessAgent string
}

// A Kind is one way for a step to act.
type Kind struct {
	// Needs says what a step lacks, if anything. It may be nil.
	Needs func(*Access, *scenario.Step) string
	// Prepare builds one call, and notes its route in call. After an error there is nothing to send.
	Prepare func(a *Access, s *Step, call *Call) (Send, error)
}

// Send makes a prepared call, and reads its answer. Those of a burst run at once.
type Send func(context.Context) *observe.Answer

var kinds = map[scenario.Kind]Kind{
	scenario.KindRequest:   {Prepare: prepareRequest},
	scenario.KindHTTP:      {Prepare: prepareHTTP, Needs: httpNeeds},
	scenario.KindToolCheck: {Prepare: prepareToolCheck},
	scenario.KindMCP:       {Prepare: prepareMCP, Needs: mcpNeeds},
	scenario.KindSignal:    {Prepare: prepareSignal, Needs: signalNeeds},
	scenario.KindAgent:     {Prepare: prepareAgent, Needs: agentNeeds},
	scenario.KindCommand:   {Prepare: prepareCommand, Needs: commandNeeds},
}

// Of returns the kind of a step, and whether there is one.
func Of(step *scenario.Step) (Kind, bool) {
	kind, ok := kinds[cmp.Or(step.Kind, scenario.KindRequest)]
	return kind, ok
}

// sending finishes a call, and returns what sends it and hands the answer to read.
func (a *Access) sending(c *wire.Call, read func(wire.Answer) *observe.Answer) (Send, error) {
	return func(ctx context.Context) *observe.Answer { return read(a.Client.Send(ctx, c)) }, c.Finish()
}

// read notes how a call ended. d may be nil.
func (s *Step) read(request *wire.Call, got wire.Answer, d *dialect.Dialect) *observe.Answer {
	a := &observe.Answer{Answer: got, Request: request, API: d}
	if request != nil {
		a.Malformed = s.malformed(request.Body)
	}
	return a
}

// post starts a JSON call with the step's own headers.
func post(s *Step, to *url.URL, runID string, body []byte) *wire.Call {
	return &wire.Call{Method: http.MethodPost, URL: to, Headers: append(stepHeaders(s, runID), wire.JSONContent), Body: body}
}

func stepHeaders(s *Step, runID string) []wire.Header {
	headers := make([]wire.Header, 0, len(s.Headers)+4)
	for name, value := range tokenfuse.Headers(s.Step, s.Values, runID, s.AgentID) {
		headers = append(headers, scenarioHeader(s, name, value))
	}
	return headers
}

// scenarioHeader treats the value as a secret if the header is named like one.
func scenarioHeader(s *Step, name, value string) wire.Header {
	if value == "" || !redact.Sensitive(name) {
		return wire.Header{Name: name, Value: value}
	}
	*s.Redactor = s.Redactor.With(redact.Parts(value)...)
	return wire.Header{Name: name, Value: value, Variable: variableFor("HEADER_", name)}
}

// setHeaders sends a step's own HTTP headers in place of any others of their names.
func setHeaders(s *Step, c *wire.Call, headers []scenario.Header) {
	for _, h := range headers {
		c.Remove(h.Name)
	}
	for _, h := range headers {
		for _, value := range h.Values {
			c.Headers = append(c.Headers, scenarioHeader(s, h.Name, value.Render(s.outgoing())))
		}
	}
}
