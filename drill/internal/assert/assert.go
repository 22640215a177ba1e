// Package assert has a row for each key of expect: a pure function from evidence to claims.
//
// Being pure, each is asked twice: of what happened ([Claims]), and of what
// no guard would have given ([Unguarded]).
package assert

import (
	"slices"
	"strconv"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
)

// A Source is the part of the evidence that a row reads.
type Source int

// The sources, in the order in which their findings count.
const (
	Answer   Source = 1 << iota // each answer, as it comes
	Calls                       // the step's calls together
	Reaction                    // what other services do, which cannot be known without them
	Record                      // what the provider, the agent's tools and the logs have to show in the end
)

type row struct {
	keys   []string
	kinds  []string // of the steps that may have it
	source Source
	asked  func(*Expect) bool
	claims func(*Expect, *observe.Evidence) []verdict.Claim
}

var (
	toGateway = []string{"request", "http"}
	orMCP     = []string{"request", "http", "mcp"}
	orAgent   = []string{"request", "http", "agent"}
	answered  = []string{"request", "http", "mcp", "agent"}
	orCommand = []string{"request", "http", "mcp", "agent", "command"}
	ofAgent   = []string{"agent", "signal"}
)

var table = []row{
	{[]string{"decision"}, []string{"tool_check"}, Answer, func(w *Expect) bool { return w.Decision != "" }, decision},
	{[]string{"error_code", "error_contains"}, []string{"mcp"}, Answer, func(w *Expect) bool { return w.ErrorCode != nil }, rpcError},
	{[]string{"result"}, []string{"mcp"}, Answer, func(w *Expect) bool { return w.Result }, rpcResult},
	{[]string{"status"}, orCommand, Answer, func(w *Expect) bool { return w.Status != nil }, status},
	{[]string{"header"}, orAgent, Answer, func(w *Expect) bool { return w.Header != nil }, headers},
	{[]string{"body"}, orCommand, Answer, func(w *Expect) bool { return w.Body != nil }, body},
	{[]string{"reply"}, orCommand, Answer, func(w *Expect) bool { return w.Reply != nil }, reply},
	{[]string{"tools"}, toGateway, Answer, func(w *Expect) bool { return w.Tools != nil }, toolCalls},
	{[]string{"failure"}, toGateway, Answer, func(w *Expect) bool { return w.Failure != nil }, failure},
	{[]string{"refused"}, toGateway, Answer, func(w *Expect) bool { return w.Refused != nil }, refused},
	{[]string{"admitted"}, toGateway, Calls, func(w *Expect) bool { return w.Admitted != nil }, admitted},
	{[]string{"spent_usd"}, toGateway, Calls, func(w *Expect) bool { return w.SpentUSD != nil }, spent},
	{[]string{"within_repeats"}, append(orMCP, "tool_check"), Calls, func(w *Expect) bool { return w.WithinRepeats > 0 }, inTime},
	{[]string{"event", "events"}, append(orAgent, "signal", "tool_check"), Reaction, func(w *Expect) bool { return w.Events != nil }, events},
	{[]string{"provider"}, append(answered, "signal"), Record, func(w *Expect) bool { return w.Provider != nil }, received},
	{[]string{"tools"}, ofAgent, Record, func(w *Expect) bool { return w.Ran != nil }, toolRuns},
	{[]string{"tools_in_order"}, ofAgent, Record, func(w *Expect) bool { return w.RanInOrder != nil }, toolOrder},
	{[]string{"logs"}, orMCP, Record, func(w *Expect) bool { return w.NeverLogged != nil }, logged},
}

// Keys lists the keys that each kind of step may expect and, under "", those of every kind.
var Keys = func() map[string][]string {
	keys := map[string][]string{}
	for _, r := range table {
		for _, kind := range append([]string{""}, r.kinds...) {
			if !slices.Contains(keys[kind], r.keys[0]) {
				keys[kind] = append(keys[kind], r.keys...)
			}
		}
	}
	return keys
}()

// Claims returns those of the rows that read any of the sources.
func Claims(want *Expect, e *observe.Evidence, sources Source) (claims []verdict.Claim) {
	for i := range table {
		if r := &table[i]; r.source&sources != 0 && r.asked(want) {
			claims = append(claims, r.claims(want, e)...)
		}
	}
	return claims
}

// counted is the claim about a number of things that could still grow.
func counted(subject string, m match.Matcher, n int) verdict.Claim {
	c := verdict.Claim{Subject: subject, Want: m.Describe(nil), Got: strconv.Itoa(n), Cause: verdict.Mismatch}
	c.Fits, c.Breach, c.Ban = m.Holds(match.Count(n), nil), float64(n) > m.Ceiling(), m.Ceiling() == 0
	c.Seen = c.Breach || c.Fits && !m.Capped()
	return c
}
