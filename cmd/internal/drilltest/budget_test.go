package drilltest

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/internal/budget"
)

// It takes the budget of the whole process, so it is not parallel.
func TestACallThatOurProviderKeptWaitingIsTriedAgain(t *testing.T) {
	var others budget.Share
	if _, err := others.Read(t.Context(), bytes.NewReader(make([]byte, budget.Free)), -1, budget.Whole); err != nil {
		t.Fatal(err)
	}
	defer others.Release()
	var calls atomic.Int64
	s := newStage(t).handling(func(x exchange) {
		if calls.Add(1) == 1 { // as the provider reads a large body, while the gateway waits for it
			_, _ = new(budget.Share).Read(x.r.Context(), bytes.NewReader(make([]byte, budget.Free)), -1, budget.Whole)
		}
		refuse(x)
	})
	s.Timeout = 2 * time.Second
	expect(t, s.run(one("name: a", `ASK(x)!, expect: {status: 403}`)), "passed 0")
}
