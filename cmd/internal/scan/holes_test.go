package scan

import (
	"slices"
	"testing"

	"mockryx/drill/scenario"
)

func TestAGuardrailIsSearchedOnceOnEachSide(t *testing.T) {
	leads := leadsOf([]*guard{
		{Guard: scenario.Guard{Name: "pii.email", Guardrail: "pii", Canary: "email"}},
		{Guard: scenario.Guard{Name: "pii", Guardrail: "pii", Canary: "flagged", Stops: scenario.StopsScanned}},
		{Guard: scenario.Guard{Name: "pii.card_in_answer", Guardrail: "pii", Canary: "card", InAnswer: true}},
	})
	if got := names(leads); !slices.Equal(got, []string{"pii.email", "pii.card_in_answer"}) {
		t.Errorf("the search takes %v", got)
	}
}
