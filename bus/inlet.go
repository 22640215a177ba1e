package bus

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"mockryx/envelope"
)

const (
	// maxSources keeps memory flat on a bus whose producers invent a source for each event.
	maxSources = 10_000

	// A long text is searched in pieces, which overlap by more than any id.
	searchPiece   = 1 << 20
	searchOverlap = 4 << 10
)

// An Inlet takes what one [Feed] reads.
type Inlet struct {
	c *Correlator
}

type tally struct {
	count int
	first error
}

// Deliver hands over an event. If its writing is known to have begun by some
// earlier time, begun says when, and watches that started since do not get it.
func (in *Inlet) Deliver(e envelope.Event, begun time.Time) {
	predates := func(t time.Time) bool { return !begun.IsZero() && begun.Before(t) }
	c := in.c
	// FAIL-CLOSED correlator-our-own-event
	if e.Ours() || predates(c.opened) {
		return
	}
	// END-FAIL-CLOSED
	var selecting []*watch
	c.mu.Lock()
	for _, key := range []string{e.RunID, e.AgentID} {
		for w := range c.watches[key] {
			if w.query.Matches(e) && !predates(w.started) {
				selecting = append(selecting, w)
			}
		}
	}
	if len(c.sources) < maxSources || len(selecting) > 0 {
		c.sources[e.Source] = true
	}
	c.mu.Unlock()
	for _, w := range selecting {
		if w.isNew(in, e) {
			w.heard(e)
		}
	}
}

// Lose tells every watch that events may have been lost, or cannot be trusted.
func (in *Inlet) Lose(err error) { in.c.lose(err) }

// Skip counts an unreadable message or line under kind, a noun for
// [Correlator.Notes]. The watches whose id its text mentions go blind.
func (in *Inlet) Skip(kind string, cause error, text io.Reader) {
	c := in.c
	c.mu.Lock()
	if c.skipped[kind] == nil {
		c.skipped[kind] = &tally{first: cause}
	}
	c.skipped[kind].count++
	c.mu.Unlock()
	// FAIL-CLOSED correlator-unreadable-event
	for _, w := range mentioned(c.allWatches(), text) {
		w.blind(fmt.Errorf("skipped what may be the reaction, as it mentions %s: %w", w.key(), cause))
	}
	// END-FAIL-CLOSED
}

// mentioned returns the watches whose id is in text, or all that may be if it cannot be read.
func mentioned(watches []*watch, text io.Reader) []*watch {
	var found []*watch
	var piece bytes.Buffer
	for len(watches) > 0 {
		n, err := piece.ReadFrom(io.LimitReader(text, searchPiece))
		if err != nil {
			return append(found, watches...)
		}
		// UTF-16 and escaped slashes must not hide an id.
		plain := bytes.ReplaceAll(bytes.ReplaceAll(piece.Bytes(), []byte{0}, nil), []byte(`\/`), []byte("/"))
		watches = slices.DeleteFunc(watches, func(w *watch) bool {
			hit := bytes.Contains(plain, []byte(w.key()))
			if hit {
				found = append(found, w)
			}
			return hit
		})
		if n < searchPiece {
			break
		}
		piece.Next(piece.Len() - searchOverlap)
	}
	return found
}

// Notes returns a sentence for each kind of message or line that was skipped.
func (c *Correlator) Notes() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var notes []string
	for _, kind := range slices.Sorted(maps.Keys(c.skipped)) {
		if t := c.skipped[kind]; t.count == 1 {
			notes = append(notes, fmt.Sprintf("Skipped 1 %s: %v.", kind, t.first))
		} else {
			notes = append(notes, fmt.Sprintf("Skipped %d %ss. The first: %v.", t.count, kind, t.first))
		}
	}
	return notes
}
