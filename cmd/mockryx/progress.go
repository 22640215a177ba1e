package main

import (
	"fmt"
	"io"
	"time"
)

// progress is one line that is rewritten in place. Off a terminal it is a new line now and then, to keep CI logs short.
type progress struct {
	w            io.Writer
	noun         string
	live         bool
	began, shown time.Time
}

func newProgress(w io.Writer, noun string) *progress {
	return &progress{w: w, noun: noun, live: isTerminal(w), began: time.Now(), shown: time.Now()}
}

// show takes a total that may change. One that is no more than done is not known yet.
func (p *progress) show(done, total int) {
	pause := 10 * time.Second
	if p.live {
		pause = 50 * time.Millisecond
	}
	// On a terminal the last few are always drawn: they are the ones that keep people waiting.
	if last := p.live && total > done && total-done < 100; !last && time.Since(p.shown) < pause {
		return
	}
	text := fmt.Sprintf("%s: %d done", p.noun, done)
	if total > done {
		text = fmt.Sprintf("%s: %d of %d done", p.noun, done, total)
	}
	if took := time.Since(p.began); total > done && done > 0 && took > time.Second {
		text += fmt.Sprint(", about ", (took*time.Duration(total-done)/time.Duration(done)).Round(time.Second)+time.Second, " to go")
	}
	if p.shown = time.Now(); p.live {
		fmt.Fprint(p.w, "\r\x1b[K", text)
	} else {
		fmt.Fprintln(p.w, text)
	}
}

func (p *progress) clear() {
	if p.live {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
