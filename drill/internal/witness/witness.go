// Package witness gathers what the provider, the bus, the logs and an agent's tools see of a step.
// It writes that down as [observe.Evidence], and makes no claims.
package witness

import (
	"context"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/scenario"
	"mockryx/internal/limiter"
)

// A Witness serves a whole run.
type Witness interface {
	// Needs says what a step asks of this witness that the operator has not given, if anything.
	Needs(*scenario.Step) string
	// Open starts to watch a step, and returns nil if the step does not call on this witness.
	// slot is the drill's place among those that may send, which a witness gives up before a long wait.
	Open(ctx context.Context, s *action.Step, slot *limiter.Slot) Watch
	// Finish waits for what may still come, once the drills have been sent.
	Finish(context.Context)
}

// A Watch is one witness's view of one step.
type Watch interface {
	// Name is the witness's name in a report's coverage.
	Name() string
	// Before is told of each call before it is sent. After an error the call is not sent.
	Before(context.Context, *action.Call) error
	// Await is called once, when the step has its answer. missed says that the answer was wrong.
	Await(ctx context.Context, missed bool)
	// Review looks again: when the drill ends, and when the run does.
	Review(context.Context)
	// Report fills in its part of the evidence.
	Report(*observe.Evidence)
}

// betweenSteps is how long a step waits for a late call before the next may begin. The long wait comes once, at the end.
func betweenSteps(settle time.Duration) time.Duration { return min(settle, 500*time.Millisecond) }
