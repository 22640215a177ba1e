//go:build compat && unix

package main

import (
	"regexp"
	"strings"
	"sync"
	"testing"
)

// A difference is a way in which this tree is meant to differ from the release. In what, * stands for any text.
type difference struct{ what, was, now, why string }

// differences are all that are meant. A check that meets another prints the row to add.
var differences = []difference{
	{"* --settle: default", "500ms", "3s", "a queue may forward a refused call seconds later"},
}

var differencesMet sync.Map

// wantSame fails unless what is as it was in the release, or differs as it is meant to.
func wantSame(t *testing.T, what, was, now string) {
	t.Helper()
	if was == now {
		return
	}
	for _, d := range differences {
		fits := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(d.what), `\*`, ".*") + "$")
		if d.was == was && d.now == now && d.why != "" && fits.MatchString(what) {
			differencesMet.Store(d, true)
			return
		}
	}
	t.Errorf("this differs from the release; if that is meant, add it to differences with a reason:\n{%q, %q, %q, \"\"},", what, was, now)
}

// wantDifferencesMet keeps a row from outliving its change, when it could hide another.
func wantDifferencesMet(t *testing.T) {
	for _, d := range differences {
		if _, met := differencesMet.Load(d); !met {
			t.Errorf("no check met the difference %q; delete it", d)
		}
	}
}
