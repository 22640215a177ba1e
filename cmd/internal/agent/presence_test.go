package agent

import "testing"

func TestOverlap(t *testing.T) {
	to := func(gateway, service, environment string) posting {
		return posting{Filter: Filter{Service: service, Environment: environment}, Gateway: gateway}
	}
	for name, tt := range map[string]struct {
		ours, theirs []posting
		want         bool
	}{
		"the same gateway":      {[]posting{to("a", "*", "staging")}, []posting{to("a", "*", "stag*")}, false},
		"a name and a glob":     {[]posting{to("a", "*", "staging")}, []posting{to("b", "*", "stag*")}, true},
		"a start and an end":    {[]posting{to("a", "pay-*", "qa")}, []posting{to("b", "*-eu", "qa")}, true},
		"two starts":            {[]posting{to("a", "pay-*", "qa")}, []posting{to("b", "chat-*", "qa")}, false},
		"other environments":    {[]posting{to("a", "*", "qa")}, []posting{to("b", "*", "staging")}, false},
		"an earlier route wins": {[]posting{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []posting{to("b", "pay-*", "qa")}, false},
		"replicas of two routes": {
			[]posting{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []posting{to("b", "pay-*", "qa"), to("a", "*", "qa")}, false,
		},
		"the same routes in another order": {
			[]posting{to("b", "pay-*", "qa"), to("a", "*", "qa")}, []posting{to("a", "*", "qa"), to("b", "pay-*", "qa")}, true,
		},
	} {
		if here, _ := overlap(presence{Routes: tt.ours}, presence{Routes: tt.theirs}); (here != nil) != tt.want {
			t.Errorf("%s: got %v", name, here)
		}
	}
}
