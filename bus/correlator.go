package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"mockryx/envelope"
)

var errClosed = errors.New("no longer listening for events")

// A Feed reads events from somewhere into an [Inlet].
type Feed interface {
	// CatchUp returns nil once all that was stored before the call has gone to
	// the inlet or been reported lost. It gives up after a few seconds without progress.
	CatchUp(ctx context.Context) error
	// Missing names anything that the feed should follow but has never found.
	Missing() error
	// Close stops the feed and waits for its goroutines.
	Close()
}

// A Correlator hands the events of its feeds to the watches that select them.
// It is safe for concurrent use.
type Correlator struct {
	opened time.Time
	rounds *rounds

	mu       sync.RWMutex
	feeds    []Feed
	watches  map[string]map[*watch]bool // by run id or agent id
	sources  map[string]bool
	skipped  map[string]*tally // by reason
	losses   int
	lastLoss error
	closed   bool
}

// NewCorrelator returns a correlator with no feeds. Close it when done.
func NewCorrelator() *Correlator {
	c := &Correlator{
		opened:  time.Now(),
		watches: map[string]map[*watch]bool{},
		sources: map[string]bool{},
		skipped: map[string]*tally{},
	}
	c.rounds = newRounds(c.catchUp)
	return c
}

// Follow adds the feed that open starts.
func (c *Correlator) Follow(open func(*Inlet) (Feed, error)) error {
	feed, err := open(&Inlet{c})
	if err != nil {
		return err
	}
	c.mu.Lock()
	closed := c.closed
	if !closed {
		c.feeds = append(c.feeds, feed)
	}
	c.mu.Unlock()
	if closed {
		feed.Close()
		return errClosed
	}
	return nil
}

// Watch calls heard once for each event that q selects and that is stored after
// Watch returns, and never for one stored before it was called. It calls blind
// whenever such an event may have been lost, or a hash chain is broken.
//
// The callbacks must not block, and may run on several goroutines at once. One
// that is already under way may still finish after stop returns.
func (c *Correlator) Watch(ctx context.Context, q envelope.Query, heard func(envelope.Event), blind func(error)) (stop func(), err error) {
	// With every feed read to its end, whatever comes next is new.
	// FAIL-CLOSED correlator-earlier-events
	if err := c.rounds.join(ctx); err != nil {
		return nil, err
	}
	// END-FAIL-CLOSED
	w := &watch{query: q, heard: heard, blind: blind, started: time.Now()}
	key := w.key()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watches[key] == nil {
		c.watches[key] = map[*watch]bool{}
	}
	c.watches[key][w] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watches[key], w)
		if len(c.watches[key]) == 0 {
			delete(c.watches, key)
		}
	}, nil
}

// Sync returns nil once everything stored before the call has been delivered,
// in every feed. A loss that came to light earlier is told only to the watches of that time.
func (c *Correlator) Sync(ctx context.Context) error {
	before, _ := c.lossesSoFar()
	// FAIL-CLOSED correlator-read-to-end
	if err := c.rounds.join(ctx); err != nil {
		return err
	}
	// END-FAIL-CLOSED
	if after, last := c.lossesSoFar(); after > before {
		return last
	}
	var missing []error
	for _, feed := range c.openFeeds() {
		missing = append(missing, feed.Missing())
	}
	return errors.Join(missing...)
}

// HeardFrom reports whether any event of that source, other than our own, has
// arrived since the feeds were opened.
func (c *Correlator) HeardFrom(source string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.sources[source]
}

// Close stops the feeds and waits for them. Watches that remain go blind.
func (c *Correlator) Close() {
	c.mu.Lock()
	feeds := c.feeds
	c.feeds, c.closed = nil, true
	c.mu.Unlock()
	c.rounds.close()
	for _, feed := range feeds {
		feed.Close()
	}
	c.lose(errClosed)
}

func (c *Correlator) catchUp(ctx context.Context) error {
	feeds := c.openFeeds()
	if len(feeds) == 0 {
		return errors.New("no bus or log is being followed")
	}
	errs := make([]error, len(feeds))
	var wg sync.WaitGroup
	for i, feed := range feeds {
		wg.Go(func() { errs[i] = feed.CatchUp(ctx) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (c *Correlator) lose(err error) {
	c.mu.Lock()
	c.losses++
	c.lastLoss = err
	c.mu.Unlock()
	// FAIL-CLOSED correlator-lost-feed
	for _, w := range c.allWatches() {
		w.blind(err)
	}
	// END-FAIL-CLOSED
}

func (c *Correlator) lossesSoFar() (count int, last error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.losses, c.lastLoss
}

func (c *Correlator) openFeeds() []Feed {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.feeds
}

func (c *Correlator) allWatches() []*watch {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var all []*watch
	for _, watches := range c.watches {
		all = slices.AppendSeq(all, maps.Keys(watches))
	}
	return all
}
