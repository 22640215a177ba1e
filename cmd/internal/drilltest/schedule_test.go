package drilltest

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/envelope"
)

func TestDrillsFillTheSlotsAndNoMore(t *testing.T) {
	const parallel = 4
	var inFlight atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	s := newStage(t).serve(func(_ http.ResponseWriter, r *http.Request) {
		n := inFlight.Add(1)
		defer inFlight.Add(-1)
		if n == parallel {
			fill()
		}
		<-full
		time.Sleep(2 * time.Millisecond) // room for a wrong overlap to show
		if n > parallel || r.Header.Get("X-Fuse-Task-Type") == "alone" && inFlight.Load() > 1 {
			t.Errorf("%d calls in flight", n)
		}
	})
	s.Parallel = parallel
	drills := ""
	for i := range 20 {
		drills += one(fmt.Sprint("name: d", i), control)
		if i == 10 {
			drills += one("name: alone\nserial: true", control+", headers: {task_type: alone}")
		}
	}
	if r := s.run(drills); r.Counts().Passed != 21 || r.Results[11].Scenario != "alone" {
		t.Errorf("want 21 passes in file order, got %s", summary(r))
	}
}

func TestDrillsThatPinOneRunIDRunInFileOrder(t *testing.T) {
	var mu sync.Mutex
	var order []string
	s := newStage(t).serve(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, r.Header.Get("X-Fuse-Task-Type"))
	})
	drills := ""
	for i := range 9 {
		step := fmt.Sprintf("%s, headers: {run_id: same, task_type: %d}", control, i)
		drills += one(fmt.Sprint("name: d", i), step, step)
	}
	s.run(drills)
	if len(order) != 18 || !slices.IsSorted(order) {
		t.Errorf("order: %v", order)
	}
}

func TestAWaitHoldsNoSlot(t *testing.T) {
	// The first drill's reaction comes only once the second has had the one slot.
	s := newStage(t)
	waiting := make(chan envelope.Event, 1)
	s.serve(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case e := <-waiting:
			s.emit(e)
		default:
			waiting <- reaction(r, "{}")
		}
	}).Parallel = 1
	expect(t, s.run(one("name: waits", "ASK(x)!, expect: {event: {source: idryx, type: finding}}")+one("name: next", control)), "passed passed 0")
}
