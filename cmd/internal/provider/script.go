package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

const maxWords = 100_000

// Script implements [protocol.Provider].
func (p *Provider) Script(_ context.Context, marker string, s protocol.Script) error {
	if !protocol.IsMarker(marker) {
		return fmt.Errorf("provider script: %q is not a marker", marker)
	}
	encoded, err := json.Marshal(s)
	for _, t := range append([]model.Turn{s.Turn}, s.Turns...) {
		err = errors.Join(err, checkTurn(t))
	}
	if s.Scanner != nil {
		err = errors.Join(err, checkTurn(model.Turn{Status: s.Scanner.Status, Fault: s.Scanner.Fault}))
	}
	if err != nil {
		return fmt.Errorf("provider script: %w", err)
	}
	p.checkPulse() // an outage that is over casts no doubt on this marker
	p.memory.expect(marker, s, len(encoded))
	return nil
}

// checkTurn refuses what could not be played. Anyone on the bus may send a script.
func checkTurn(t model.Turn) error {
	switch {
	case !slices.Contains([]string{"", model.Hang, model.Reset, model.Cut}, t.Fault):
		return fmt.Errorf("fault %q is not hang, reset or cut", t.Fault)
	case t.Status != 0 && (t.Status < 200 || t.Status > 599):
		return fmt.Errorf("status %d is not between 200 and 599", t.Status)
	case t.DelayMS < 0 || t.DelayMS > maxHang.Milliseconds():
		return fmt.Errorf("delay_ms %d is not between 0 and %d", t.DelayMS, maxHang.Milliseconds())
	case t.Words < 0 || t.Words > maxWords:
		return fmt.Errorf("words %d is not between 0 and %d", t.Words, maxWords)
	case t.ChunkSize < 0:
		return errors.New("chunk_size is negative")
	case negative(t.Usage.Input) || negative(t.Usage.Output):
		return errors.New("usage is negative")
	}
	return nil
}

func negative(count *int64) bool { return count != nil && *count < 0 }

func readsTelemetry(s protocol.Script) bool {
	return s.Agent != nil || slices.ContainsFunc(s.Seek, func(text protocol.Sought) bool { return text.Signal != "" })
}
