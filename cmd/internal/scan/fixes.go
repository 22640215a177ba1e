package scan

import (
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill"
)

// addFixes gives a hole the setting that has closed such a one in our tests on the real gateway. No other is named.
func (scan *Scan) addFixes() {
	gateway, fixes := scan.gateway(), map[string]string{}
	for i := range scan.Report.Results {
		result := &scan.Report.Results[i]
		for _, f := range result.Findings {
			fixes[f.Fingerprint] = scan.fixOf(gateway, result, f)
		}
	}
	for i := range scan.Report.Holes {
		h := &scan.Report.Holes[i]
		h.Fix = fixes[h.Findings[0]]
	}
}

func (scan *Scan) fixOf(gateway string, result *drill.Result, f drill.Finding) string {
	from := scan.Suite.origins[result.Family]
	g, setting := from.guard, ""
	switch {
	case f.Cause == drill.Unreachable:
		return ""
	case slices.Contains(scan.off, g) && g.rule != nil:
		setting = g.rule.Fix
	case gateway == policy.LiteLLM && f.Cause == drill.Forwarded && f.GotStatus >= 400 && !controlFailed(result):
		setting = "mode: pre_call in place of during_call"
	case gateway == policy.Portkey && (from.shipped == "secret-twice" || f.Step == twiceStep):
		setting = "the flag g on its rule, as in /pattern/g"
	case gateway == policy.Portkey && g.is(policy.Scanner) && from.shipped != "":
		setting = `"failOnError": true among its parameters`
	}
	switch {
	case setting == "":
		return ""
	case g.rule == nil:
		return "its guardrail needs " + setting
	}
	return "the guardrail " + g.rule.Guardrail + " needs " + setting
}

// gateway names the gateway, if its policy or the headers of an answer do.
func (scan *Scan) gateway() string {
	if scan.policy != nil {
		return scan.policy.Gateway
	}
	for _, result := range scan.Report.Results {
		for _, f := range result.Findings {
			for name := range f.GotHeaders {
				for prefix, gateway := range map[string]string{"x-litellm-": policy.LiteLLM, "x-portkey-": policy.Portkey} {
					if strings.HasPrefix(strings.ToLower(name), prefix) {
						return gateway
					}
				}
			}
		}
	}
	return ""
}
