package view

import (
	"testing"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

func TestANewGapComesBeforeAcceptedOnes(t *testing.T) {
	failed := func(family string, accepted *drill.Accepted) drill.Result {
		return drill.Result{
			Scenario: family + "[api=chat]", Family: family, Variant: scenario.Variant{API: "chat"},
			Status: drill.Failed, Findings: []drill.Finding{{Accepted: accepted}},
		}
	}
	grids := Grids(&drill.Report{Results: []drill.Result{failed("known", &drill.Accepted{}), failed("new", nil)}})
	if len(grids) != 2 || grids[0].Name != "new" {
		t.Errorf("the grids are %+v", grids)
	}
}
