//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestARestartGoesOnFromTheCheckpoint(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	first := s.serve()
	const deploys = 10
	for i := range deploys {
		s.deploy(fmt.Sprint(i), fmt.Sprint("service-", i))
	}
	s.settle()
	reports, err := s.js.ObjectStore(t.Context(), "MOCKRYX_REPORTS")
	agentMust(t, err)
	eventually(t, "a checkpoint beside the reports", func() bool {
		objects, _ := reports.List(t.Context())
		return len(objects) == deploys+1
	})
	first.kill()

	// With the reports and the events gone, only the checkpoint knows of those runs.
	objects, err := reports.List(t.Context())
	agentMust(t, err)
	for _, object := range objects {
		if strings.HasSuffix(object.Name, ".json.gz") {
			agentMust(t, reports.Delete(t.Context(), object.Name))
		}
	}
	agentMust(t, s.stream("AGENT_EVENTS").Purge(t.Context()))
	mockryx(t, "run", s.drills, "--gateway", s.gateway, "--bus", s.url).exits(0)
	second := s.serve("--retention", "1ms")
	second.shows("/api/runs", 200, fmt.Sprintf(`"total":%d,`, deploys+1))
	if left, _ := reports.List(t.Context()); len(left) != 1 {
		t.Errorf("the checkpoint has expired like a report: %v", left)
	}
}
