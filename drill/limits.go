package drill

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"mockryx/internal/limiter"
)

// Limits are those of one gateway. Runs that share them keep to them together.
type Limits struct {
	running *limiter.Limiter // the drills that have begun; a serial one is alone in it
	sending *limiter.Limiter
	pace    *rate.Limiter
}

// NewLimits allows so many drills to send at once, and so many calls a second. A rate of 0 is no limit.
func NewLimits(parallel int, perSecond float64) *Limits {
	return (&Limits{running: limiter.New(math.MaxInt32)}).With(parallel, perSecond)
}

// Since returns the same limits for a run that has been due since then. The oldest run gets the slots first.
func (l *Limits) Since(due time.Time) *Limits {
	return &Limits{running: l.running.Ranked(due.UnixNano()), sending: l.sending.Ranked(due.UnixNano()), pace: l.pace}
}

// slower lets a quarter as many drills send at once.
func (l *Limits) slower() *Limits {
	return &Limits{running: l.running, sending: limiter.New(l.sending.Size() / 4), pace: l.pace}
}

// With returns other limits for the same gateway. A serial drill under either still runs alone.
func (l *Limits) With(parallel int, perSecond float64) *Limits {
	limit := rate.Inf
	if perSecond > 0 {
		limit = rate.Limit(0.95 * perSecond) // calls that leave evenly do not arrive evenly
	}
	return &Limits{running: l.running, sending: limiter.New(parallel), pace: rate.NewLimiter(limit, 1)}
}
