package scan

import (
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

// fixOf names the setting that has closed such a hole in our tests on the real gateway. No other is named.
func (p *pass) fixOf(hole finding, f *drill.Finding) string {
	g, gateway, setting := hole.guard, p.gateway(f), ""
	switch payload := hole.when["payload"]; {
	case len(hole.when) == 0 && g.fix != "":
		setting = g.fix
	case gateway == policy.LiteLLM && f.Cause == drill.Forwarded && f.GotStatus == 400 && (len(hole.when) == 0 || hole.when[scenario.TriesKey] != ""):
		setting = "mode: pre_call in place of during_call"
	case gateway == policy.Portkey && payload == twice:
		setting = "the flag g on its rule, as in /pattern/g"
	case gateway == policy.Portkey && strings.HasPrefix(payload, scannerPrefix):
		setting = `"failOnError": true among its parameters`
	default:
		return ""
	}
	if g.Guardrail == "" {
		return "its guardrail needs " + setting
	}
	return "the guardrail " + g.Guardrail + " needs " + setting
}

// gateway names the gateway, if its policy or the headers of an answer do.
func (p *pass) gateway(f *drill.Finding) string {
	if p.Policy != nil {
		return p.Policy.Gateway
	}
	for name := range f.GotHeaders {
		for prefix, gateway := range map[string]string{"x-litellm-": policy.LiteLLM, "x-portkey-": policy.Portkey} {
			if strings.HasPrefix(strings.ToLower(name), prefix) {
				return gateway
			}
		}
	}
	return ""
}
