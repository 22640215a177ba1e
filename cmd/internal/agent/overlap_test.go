package agent

import "testing"

func TestOverlap(t *testing.T) {
	to := func(gateway, service, environment string) routeSummary {
		return routeSummary{Filter: Filter{Service: service, Environment: environment}, Gateway: gateway}
	}
	for name, tt := range map[string]struct {
		ours, theirs []routeSummary
		want         bool
	}{
		"the same gateway":      {[]routeSummary{to("a", "*", "staging")}, []routeSummary{to("a", "*", "stag*")}, false},
		"a name and a glob":     {[]routeSummary{to("a", "*", "staging")}, []routeSummary{to("b", "*", "stag*")}, true},
		"a start and an end":    {[]routeSummary{to("a", "pay-*", "qa")}, []routeSummary{to("b", "*-eu", "qa")}, true},
		"two starts":            {[]routeSummary{to("a", "pay-*", "qa")}, []routeSummary{to("b", "chat-*", "qa")}, false},
		"other environments":    {[]routeSummary{to("a", "*", "qa")}, []routeSummary{to("b", "*", "staging")}, false},
		"an earlier route wins": {[]routeSummary{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []routeSummary{to("b", "pay-*", "qa")}, false},
		"replicas of two routes": {
			[]routeSummary{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []routeSummary{to("b", "pay-*", "qa"), to("a", "*", "qa")}, false,
		},
		"the same routes in another order": {
			[]routeSummary{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []routeSummary{to("a", "*", "qa"), to("b", "pay-*", "qa")}, true,
		},
	} {
		if here, _ := overlap(presence{Routes: tt.ours}, presence{Routes: tt.theirs}); (here != nil) != tt.want {
			t.Errorf("%s: got %v", name, here)
		}
	}
}
