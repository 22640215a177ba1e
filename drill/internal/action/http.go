package action

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/wire"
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
func prepareHTTP(a *Access, s *Step, call *Call) (Send, error) {
	spec := s.HTTP
	target := *cmp.Or(a.Targets[spec.Target], a.Gateway)
	// Opaque goes onto the request line as it is, and leaves the host alone.
	path, query, _ := strings.Cut(spec.Path.Render(s.outgoing()), "?")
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
	if s.Headers["run_id"] != nil || len(s.Expect.Events) > 0 { // no reaction could name a run id that was not sent
		runID = s.RunID
	}
	c := &wire.Call{Method: spec.Method, URL: &target, Headers: stepHeaders(s, runID), Body: []byte(spec.Body.Render(s.outgoing())), Verbatim: true}
	if spec.JSON != nil {
		c.Headers, c.Body = append(c.Headers, wire.JSONContent), s.outgoing().Encode(spec.JSON)
	}
	call.Route = Route{Path: spec.Target + path, Model: gjson.GetBytes(c.Body, "model").Str}
	d := dialect.At(path)
	if spec.Target == "" {
		a.addCredentials(s, c, d)
	} else if s.Headers["agent_id"] == nil {
		c.Remove(tokenfuse.AgentHeader)
	}
	setHeaders(s, c, spec.Headers)
	return a.sendingHTTP(s, call, c, d)
}
