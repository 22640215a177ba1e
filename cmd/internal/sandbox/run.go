package sandbox

import (
	"cmp"
	"sync"
)

// A run is what the guards remember between the calls that share a run id.
type run struct {
	mu       sync.Mutex
	spent    money
	reserved money
	steps    int

	lastSize int
	growths  int

	labels []string // sorted
	// agentID names the agent in the events of a tool check that does not.
	agentID string
}

func (g *Gateway) openRun(id string) *run {
	return g.runs.update(id, func(r *run) *run { return cmp.Or(r, new(run)) })
}
