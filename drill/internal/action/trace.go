package action

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strings"

	"mockryx/drill/internal/wire"
)

// newTrace returns a trace id that was never used, and the id of our span in it.
func newTrace() (trace, span string) {
	var random [24]byte
	_, _ = rand.Read(random[:]) // it never fails
	return hex.EncodeToString(random[:16]), hex.EncodeToString(random[16:])
}

// traceparent asks for a trace to be sampled.
func traceparent(trace, span string) wire.Header {
	return wire.Header{Name: "Traceparent", Value: "00-" + trace + "-" + span + "-01"}
}

var traceID = regexp.MustCompile(`[0-9a-f]{32}`)

// traceIn returns the trace id in a text, if it has one: alone, as a UUID, after a prefix or in a traceparent.
func traceIn(text string) string {
	text = strings.ToLower(text)
	return cmp.Or(traceID.FindString(text), traceID.FindString(strings.ReplaceAll(text, "-", "")))
}
