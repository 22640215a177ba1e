package main

import (
	"fmt"
	"io"
	"time"
)

// progress is one line that is rewritten in place. Off a terminal it is silent, to keep CI logs clean.
type progress struct {
	w     io.Writer
	live  bool
	shown time.Time
}

func newProgress(w io.Writer) *progress { return &progress{w: w, live: isTerminal(w)} }

func (p *progress) show(done, total int) {
	// The last few are always drawn: they are the ones that keep people waiting.
	if p.live && (total-done < 100 || time.Since(p.shown) > 50*time.Millisecond) {
		fmt.Fprintf(p.w, "\r\x1b[Kdrilling: %d of %d done", done, total)
		p.shown = time.Now()
	}
}

func (p *progress) clear() {
	if p.live {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
