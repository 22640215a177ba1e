// Package drill checks that a gateway's guardrails hold.
//
// [scenario.Load] reads the drills. [Runner.Run] sends them, hears the witnesses
// (the answer, the event bus, the logs and the fake provider), judges what they
// saw, and returns a [Report]; [Report.Apply] adds the operator's [Policy]. A
// gap is a result; an error means that the drills could not run.
package drill

import (
	"context"
	"net/http"
	"time"

	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/protocol"
)

// A Runner holds the addresses, credentials and witnesses of a run.
type Runner struct {
	Gateway   string
	MCPBroker string
	Targets   map[string]string // base URLs for http steps, by name
	Agents    map[string]Agent  // for agent steps, by name
	Commands  map[string]string // for command steps, by name
	Dir       string            // in which commands run

	APIKey       string
	ClientKey    string
	MCPBrokerKey string
	Callers      map[string]string // the keys of further callers, by name
	Routes       map[string]string // the paths of the APIs that the gateway serves elsewhere, by name
	Headers      http.Header       // sent to the gateway only
	Secrets      []string          // more text to keep out of the report

	AgentID   string   // overrides every step's
	ByAgentID []string // the sources whose events are joined by agent id, not run id

	// Refusals are the gateway's own ways of refusing, from [scenario.ParseRefusal].
	Refusals []scenario.Expect

	Parallel int           // drills that may be sending at once
	Timeout  time.Duration // for one call
	Settle   time.Duration // how long a late call may take to reach the provider
	LogWait  time.Duration // how long a line may take to reach a log, or a span the provider

	// Transport gives the TLS settings and the proxy, and nothing else. It may be nil.
	Transport *http.Transport
	Rate      float64 // the most calls a second to the gateway; 0 for no limit
	// Shared, if set, replaces Parallel and Rate with limits that other runs keep to as well.
	Shared *Limits

	// The witnesses. Each may be nil if no drill needs it.
	Watcher   Watcher
	Publisher Publisher // for signal steps
	Provider  protocol.Provider
	Logs      []string // the gateway's log files
	// NoPromptLog says that the gateway is meant to log no prompts at all.
	NoPromptLog bool

	// Starting, if set, is called before the first drill, with the report so far.
	Starting func(*Report)
	// Progress, if set, is called at the start and after each drill, by one goroutine at a time.
	Progress func(done, total int)
}

// An Agent says how to talk to one of the operator's agents.
type Agent struct {
	URL     string
	Command string // in place of a URL
	APIKey  string // sent as a bearer token
	// Body is JSON whose strings may hold ${{ message }}, ${{ history }} and ${{ conversation }}.
	Body string
	// Reply, Trace and Conversation are paths in its answer.
	Reply, Trace, Conversation string
}

// A Watcher hears the events of a bus or of logs.
type Watcher = witness.Watcher

// A Publisher stores events, in order, before it returns.
type Publisher interface {
	Publish(ctx context.Context, events ...envelope.Event) error
}
