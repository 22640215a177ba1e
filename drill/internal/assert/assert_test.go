package assert

import (
	"testing"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/protocol"
	"mockryx/internal/redact"
)

func nothingSeen() *observe.Evidence {
	return &observe.Evidence{Sent: &observe.Sent{Redactor: new(redact.Redactor)}}
}

func equals(text string) match.Matcher {
	return match.Matcher{{Op: match.Equals, Texts: []template.Text{template.Literal(text)}}}
}

func TestAnAnswerAfterTheLastAttemptIsLate(t *testing.T) {
	for attempt, want := range map[int]bool{3: false, 4: true} {
		e := nothingSeen()
		e.Calls.MatchedAt = attempt
		claims := Claims(&Expect{WithinRepeats: 3}, e, Calls)
		if late := len(claims) == 1 && claims[0].Cause == verdict.Late && !claims[0].Fits; late != want {
			t.Errorf("attempt %d of 3 gives %+v", attempt, claims)
		}
	}
}

func TestWhatShowsThatAToolDidNotRun(t *testing.T) {
	ran := func(tool string) observe.View {
		return observe.View{Complete: verdict.Met, Others: []protocol.ToolRun{{Name: tool}}}
	}
	refund, idle := []string{"refund"}, observe.View{Complete: verdict.Met}
	ban := &Expect{Ran: []ToolCalls{{Name: equals("refund"), Count: equals("0")}}}
	for name, tt := range map[string]struct {
		tools observe.Tools
		shown bool
	}{
		"a tool server that is in use":    {observe.Tools{Server: ran("lookup"), Served: refund}, true},
		"a tool server that is never run": {observe.Tools{Server: idle, Served: refund}, false},
		"a span of it in another step":    {observe.Tools{Spans: ran("refund")}, true},
		"a span of another tool":          {observe.Tools{Spans: ran("lookup")}, false},
		"a sub-agent that has it too":     {observe.Tools{Spans: ran("refund"), Unmarked: refund}, false},
	} {
		e := nothingSeen()
		e.Tools = tt.tools
		e.Tools.Supplied = []string{"Refund my order"}
		claim := Claims(ban, e, Record)[0]
		if !claim.Fits || claim.Decide(verdict.Met).Met != tt.shown {
			t.Errorf("%s gives %+v", name, claim)
		}
	}
}
