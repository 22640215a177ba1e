package action

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/redact"
)

func httpNeeds(a *Access, step *scenario.Step) string {
	if name := step.HTTP.Target; name != "" && a.Targets[name] == nil {
		return fmt.Sprintf("a target: pass --target %s=URL", name)
	}
	return ""
}

// prepareHTTP builds a call that is sent as written.
func prepareHTTP(a *Access, s *witness.Scene, call *witness.Sent) (Send, error) {
	spec := s.Step.HTTP
	target := *cmp.Or(a.Targets[spec.Target], a.Gateway)
	// Opaque goes onto the request line as it is, and leaves the host alone.
	path, query, _ := strings.Cut(spec.Path.Render(s.Outgoing()), "?")
	target.Opaque = strings.TrimRight(target.EscapedPath(), "/") + path
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	for name, values := range target.Query() {
		if redact.Sensitive(name) {
			*s.Redactor = s.Redactor.With(values...)
		}
	}

	runID := ""
	if s.Step.Headers["run_id"] != nil || len(s.Step.Expect.Events) > 0 { // no reaction could name a run id that was not sent
		runID = s.RunID
	}
	c := &wire.Call{Method: spec.Method, URL: &target, Headers: stepHeaders(s, runID), Body: []byte(spec.Body.Render(s.Outgoing())), Verbatim: true}
	if spec.JSON != nil {
		c.Headers, c.Body = append(c.Headers, wire.JSONContent), s.Outgoing().Encode(spec.JSON)
	}
	call.Route = witness.Route{Path: spec.Target + path, Model: gjson.GetBytes(c.Body, "model").Str}
	d := dialect.At(path)
	if spec.Target == "" {
		a.addCredentials(s, c, d)
	} else if s.Step.Headers["agent_id"] == nil {
		c.Remove(tokenfuse.AgentHeader)
	}
	setHeaders(s, c, spec.Headers)
	return a.examining(s, call, c, d)
}
