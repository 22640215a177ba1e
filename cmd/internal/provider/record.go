package provider

import (
	"context"
	"fmt"
	"slices"
	"time"

	"mockryx/internal/protocol"
)

// longestArrival is how long a record waits for a call whose body is still on its way.
const longestArrival = 3 * time.Second

// Record implements [protocol.Provider].
func (p *Provider) Record(_ context.Context, marker string) (protocol.Record, error) {
	time.Sleep(p.checkPulse())
	pending, deadline := p.memory.pending(), time.Now().Add(longestArrival)
	for pending() && time.Now().Before(deadline) {
		time.Sleep(2 * time.Millisecond)
	}
	return p.memory.recall(marker, !pending())
}

// recall is told whether every call that had begun has been read.
func (m *memory) recall(marker string, allRead bool) (protocol.Record, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	e, known := m.entries.Peek(marker)
	if !known {
		const why = "unknown marker: it was not scripted here, or the provider has restarted or run out of room since"
		return protocol.Record{}, fmt.Errorf("provider record of %s: %s", marker, why)
	}
	r := protocol.Record{Calls: slices.Clone(e.calls), Scans: e.scans, Exports: m.exportsSince(e.since)}
	for _, text := range e.script.Seek {
		seen, inOwnCall := e.found[text]
		if s := m.searches[text]; !inOwnCall && s.strayAt > e.since {
			seen, seen.Stray = s.stray, true
		}
		r.Found = append(r.Found, seen)
	}
	if e.script.Agent != nil {
		m.recallRuns(&r, e)
	}
	switch {
	case !allRead:
		r.Doubt = "a request is still arriving"
	case e.overflowed:
		r.Doubt = fmt.Sprintf("its calls came to more than %d KiB", m.limits.marker>>10)
	case m.missedAt > e.since:
		r.Doubt = m.whyMissed.Error()
	case m.pausedAt > e.since:
		r.Doubt, r.Stalled = "the provider was paused for over a second", true
	case m.exportMissedAt > e.since && readsTelemetry(e.script):
		r.Doubt = m.whyExportMissed.Error()
	case m.traces.forgotten > e.since && e.script.Agent != nil:
		r.Doubt = "more than 64 MiB of spans have come"
	case e.unechoed:
		r.Doubt = "the script echoes a marker under which no prompt text was kept"
	default:
		r.Complete = true
	}
	return r, nil
}

// Forget implements [protocol.Provider].
func (p *Provider) Forget(markers []string) {
	m := p.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, marker := range markers {
		m.entries.Remove(marker)
	}
}
