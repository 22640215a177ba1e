package action

import (
	"context"
	"net/http"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
)

// Fence sends the gateway one token in a path, a request id and a trace id, and another in a prompt.
// like is a step that has been sent. The answers do not matter.
func (a *Access) Fence(ctx context.Context, like *Step, inAccess, inPrompt string) {
	s, route := *like, like.Calls[0].Route
	s.Step = &scenario.Step{Caller: like.Caller, Headers: like.Headers}
	d := dialect.At(route.Path)
	calls := []*wire.Call{{Method: http.MethodGet, URL: wire.Below(a.Gateway, "/mockryx-"+inAccess)}}
	if d != nil && route.Model != "" {
		message := map[string]any{"role": "user", "content": "Where is order " + inPrompt + "?"}
		request := map[string]any{"model": route.Model, "max_tokens": 16, "messages": []any{message}}
		calls = append(calls, a.postPrompt(&s, d, d.Write(dialect.Prompt{Request: request, Varied: true, Routes: a.Routes})))
	}
	a.addCredentials(&s, calls[0], d)
	for _, c := range calls {
		c.Headers = append(c.Headers, wire.Header{Name: "X-Request-Id", Value: inAccess}, traceparent(inAccess, inAccess[:16]))
		if c.Finish() == nil {
			a.Client.Send(ctx, c)
		}
	}
}
