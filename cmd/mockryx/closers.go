package main

import "slices"

// closers release what has been opened, the last first.
type closers []func()

func (c *closers) add(release ...func()) { *c = append(*c, release...) }

func (c *closers) close() {
	for _, release := range slices.Backward(*c) {
		release()
	}
}

// closeIf is deferred by a function that hands its closers on unless it fails.
func (c *closers) closeIf(err *error) {
	if *err != nil {
		c.close()
	}
}
