package prove

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

func (f fixture) metBy(e exit) bool {
	return e.refused != f.allowed && (f.exit == nil || *f.exit == e.state.ExitCode())
}

// missedBy says how an end differs from the one that the fixture must get.
func (f fixture) missedBy(e exit) string {
	name := strconv.Quote(f.name)
	if f.allowed {
		name = "the allowed fixture " + name
	}
	switch {
	case f.exit != nil && *f.exit != e.state.ExitCode():
		return fmt.Sprintf("%s %s, not %d", name, e.words(), *f.exit)
	case f.allowed:
		return fmt.Sprintf("%s is refused (%s)", name, e.words())
	default:
		return fmt.Sprintf("%s gets through (%s)", name, e.words())
	}
}

func (t *Fixtures) judge(exits []exit, l language, baseline observation) observation {
	o := observation{outcome: Survived, detail: "each input ends as before", exits: exits}
	var kills []string
	var broken, unclear *observation
	for i, f := range t.all {
		e := exits[i]
		miss := &observation{detail: f.missedBy(e), output: e.output}
		switch {
		case f.metBy(e):
		case f.allowed:
			broken = cmp.Or(broken, miss)
		case baseline.exits == nil:
			unclear = cmp.Or(unclear, miss)
		case t.contract.anyFailure() && shows(baseline.exits[i].output, l.crashed, l.stumbled):
			miss.detail += ", but with the guard it only crashed; have the guard refuse it with a message and an exit code"
			miss.output = baseline.exits[i].output
			unclear = cmp.Or(unclear, miss)
		case !e.refused, isRefusal(e, l, baseline):
			kills, o.noticed = append(kills, miss.detail), append(o.noticed, f.name)
			o.output = cmp.Or(o.output, e.output)
		default:
			miss.detail += ", which looks like a crash and not like a refusal that the file declares"
			unclear = cmp.Or(unclear, miss)
		}
	}
	switch failure := cmp.Or(broken, unclear); {
	case broken == nil && len(kills) > 0:
		o.outcome, o.detail = Killed, kills[0]
		if len(kills) > 1 {
			o.detail += fmt.Sprintf(", and %d more", len(kills)-1)
		}
	case failure != nil:
		o.outcome, o.detail, o.output, o.noticed = KilledElsewhere, failure.detail, failure.output, nil
	}
	return o
}

// accident fits what interpreters and common tools print when they give up, in any language of guard.
var accident = regexp.MustCompile(`(?m)^Traceback \(most recent|^\s+at .*:\d+|^goroutine \d+ |panicked at |^\S+: (line )?\d+: |\.rb:\d+:in | at \S+ line \d+`)

// isRefusal reports whether the command ended as it did, in the baseline, for some hostile fixture. The exit code
// is not enough: an interpreter or a tool that gives up exits 1 or 2, and the file may declare those too.
func isRefusal(e exit, l language, baseline observation) bool {
	return e.refused && !shows(e.output, accident, l.crashed) && slices.ContainsFunc(baseline.exits, func(known exit) bool {
		return known.refused && known.state.ExitCode() == e.state.ExitCode() && soundsLike(e.output, known.output)
	})
}

func shows(output string, signs ...*regexp.Regexp) bool {
	return slices.ContainsFunc(signs, func(sign *regexp.Regexp) bool { return sign != nil && sign.MatchString(output) })
}

// soundsLike compares last lines, which must have half of their words in common. The rest may repeat the input.
func soundsLike(output, known string) bool {
	got, want := lastWords(output), lastWords(known)
	shared := slices.DeleteFunc(slices.Clone(want), func(word string) bool { return !slices.Contains(got, word) })
	return 2*len(shared) >= max(len(got), len(want))
}

func lastWords(output string) []string {
	output = strings.TrimSpace(output)
	words := strings.FieldsFunc(output[strings.LastIndexByte(output, '\n')+1:], func(r rune) bool { return !unicode.IsLetter(r) })
	slices.Sort(words)
	return slices.Compact(words)
}
