// Package budget bounds the memory of the large bodies that this process is reading, be they answers or calls to the provider.
package budget

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"mockryx/internal/limiter"
)

const (
	// Free is how much of a body is read with no share of the budget.
	Free = 512 << 10
	// Whole is the budget, and so the largest body. Searching a body takes ten times its size.
	Whole = 32 << 20

	slotSize = 4 << 20
)

var (
	slots  = limiter.New(Whole / slotSize)
	stalls atomic.Int64
)

// Stalls counts the bodies that have waited a second for room, and may still. Whoever sent one has had to wait for us.
func Stalls() int64 { return stalls.Load() }

// ErrNoRoom blames us for a body that broke off: had we not waited, it might have come to its end.
var ErrNoRoom = errors.New("a large body had to wait for others, and was not read to its end")

// A Share is one body's part of the budget. The zero value holds none.
type Share struct{ slot limiter.Slot }

// Read returns a body as far as it came, and at most one byte more than limit. length is what its sender has announced, or -1.
// Once it has read what is free, it holds a share until [Share.Release].
func (s *Share) Read(ctx context.Context, body io.Reader, length, limit int64) ([]byte, error) {
	var got bytes.Buffer
	readUpTo := func(size int64) error {
		got.Grow(max(int(min(length, size))-got.Len(), 0) + bytes.MinRead)
		_, err := got.ReadFrom(io.LimitReader(body, size-int64(got.Len())))
		return err
	}
	if err := readUpTo(Free); err != nil || got.Len() < Free {
		return got.Bytes(), err
	}
	count := 1
	if length < 0 || length > slotSize {
		count = max(int(limit/slotSize), 1)
	}
	if count > s.slot.Count { // a packed body is read twice
		s.Release()
		s.slot = limiter.Slot{Of: slots, Count: count}
	}
	waited := !s.slot.Try()
	if !s.take(ctx) {
		return got.Bytes(), ErrNoRoom
	}
	err := readUpTo(limit + 1)
	if err != nil && waited {
		err = ErrNoRoom
	}
	return got.Bytes(), err
}

func (s *Share) take(ctx context.Context) bool {
	defer time.AfterFunc(time.Second, func() { stalls.Add(1) }).Stop()
	return s.slot.Take(ctx)
}

// Release gives the share back.
func (s *Share) Release() { s.slot.Release() }
