// Package protocol is what the runner and the fake provider say to each other, in one process or over the bus.
//
// Gateways forward no custom headers, so a marker in the prompt ties a call to
// its step. The runner gives the marker a [Script] first, and asks for its [Record] afterwards.
package protocol

import "context"

// A Provider is the fake provider behind the gateway.
type Provider interface {
	// Script starts the record of a marker, and sets the answer to its calls.
	// Scripting a marker again changes the answer, and keeps the record and the count of turns.
	Script(ctx context.Context, marker string, s Script) error
	// Record returns what has arrived for a marker since it was scripted.
	Record(ctx context.Context, marker string) (Record, error)
	// Forget drops the markers of a run that has ended. One that it fails to drop only takes room.
	Forget(markers []string)
}
