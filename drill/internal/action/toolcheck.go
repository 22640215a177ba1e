package action

import (
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/wire"
)

// prepareToolCheck asks the gateway about a tool that an agent is about to run.
func prepareToolCheck(a *Access, s *Step, call *Call) (Send, error) {
	call.Route.Path = tokenfuse.ToolCheckPath
	question := template.Encode(map[string]string{"run_id": s.RunID, "tool": s.Tool.Render(s.outgoing())})
	c := post(s, wire.Below(a.Gateway, tokenfuse.ToolCheckPath), "", question)
	a.addCredentials(s, c, nil)
	return a.sending(c, func(got wire.Answer) *observe.Answer {
		r := s.read(c, got, nil)
		r.Decision = new(tokenfuse.ReadDecision(got.Status, r.Reply().JSON))
		return r
	})
}
