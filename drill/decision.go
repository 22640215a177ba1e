package drill

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/reply"
)

// examineToolCheck reads the gateway's decision on a tool that an agent is about to run.
func (s *stepRun) examineToolCheck(a *answerEvidence, delivered reply.Reply) {
	body := gjson.ParseBytes(delivered.JSON)
	decision := body.Get("decision").Str
	if a.status != http.StatusOK || decision == "" {
		a.unreadable = fmt.Sprintf("the tool check gave no decision (status %d)", a.status)
		return
	}
	got := s.redactor.Excerpt(decision, maxValue)
	switch {
	case body.Get("governed").Type != gjson.True:
		got += " (not governed)"
	case body.Get("would_block").Type > gjson.False:
		got += " (would block, in shadow mode)"
		fallthrough
	default:
		s.learn(func(f *facts) { f.signals[feature(s.drill)] = true })
	}
	a.checks = []check{{"decision", s.step.Expect.Decision, got, decision == s.step.Expect.Decision}}
}

// examineMCP reads a JSON-RPC reply. The broker refuses with HTTP 200, so the status says nothing.
func (s *stepRun) examineMCP(a *answerEvidence, delivered reply.Reply) {
	body := gjson.ParseBytes(delivered.JSON)
	if delivered.Streamed {
		// Notifications may come first; the reply is the frame with an id.
		body = body.Get("frames.#(id)")
	}
	code, message := body.Get("error.code"), body.Get("error.message").Str
	refused := code.Type == gjson.Number && code.Num == float64(code.Int())
	if !refused && (!body.Get("result").Exists() || body.Get("error").Type != gjson.Null) {
		a.unreadable = fmt.Sprintf("the broker gave neither a result nor an error code (status %d)", a.status)
		return
	}

	c := check{subject: "broker:", want: "a result", got: "a result", held: !refused}
	if refused {
		c.got = fmt.Sprintf(`error %d "%s"`, code.Int(), s.redactor.Excerpt(message, maxValue))
	}
	if want := &s.step.Expect; want.ErrorCode != nil {
		c.want, c.held = fmt.Sprint("error ", *want.ErrorCode), refused && code.Int() == int64(*want.ErrorCode)
		if text := want.ErrorContains.Render(s.values); text != "" {
			c.want, c.held = s.describe(c.want+` containing "`+text+`"`), c.held && strings.Contains(message, text)
		}
	}
	a.checks, a.declined = []check{c}, refused
	if refused && code.Int() >= -32010 && code.Int() <= -32001 { // the codes of the broker's own guards
		s.learn(func(f *facts) { f.signals[feature(s.drill)] = true })
	}
}
