package main

import (
	"strings"
	"testing"
	"time"
)

func TestProgressWithoutATerminalIsALineNowAndThen(t *testing.T) {
	var log strings.Builder
	p := newProgress(&log, "calls")
	p.show(1, 400)
	p.began, p.shown = time.Now().Add(-time.Minute), time.Now().Add(-time.Minute)
	p.show(100, 400)
	p.show(101, 400)
	if got := log.String(); !strings.HasPrefix(got, "calls: 100 of 400 done, about 3m") || strings.Count(got, "\n") != 1 {
		t.Errorf("the log has %q", got)
	}
}
