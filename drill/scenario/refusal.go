package scenario

import (
	"slices"

	"mockryx/drill/internal/match"
	"mockryx/internal/strictyaml"
)

var refusalKeys = []string{"status", "header", "body", "reply"}

// ParseRefusal reads a YAML mapping of matchers that tell a gateway's way of refusing. name stands in its errors.
func ParseRefusal(name, text string) (refusal Expect, err error) {
	r := &reader{Reader: strictyaml.Reader{File: name}}
	r.openScope(nil)
	for n := range r.Documents([]byte(text)) {
		f := r.Fields(n, "a refusal", refusalKeys)
		refusal = r.answer(f, KindRequest)
		// FAIL-CLOSED loader-refusal-of-anything
		if r.Faults == 0 && fitsServed(refusal) {
			r.Fail(n, "name an error status, or a text of its reply or body", "an answer that was served could fit this refusal too")
		}
		// END-FAIL-CLOSED
	}
	if !refusal.Asserts() && r.Faults == 0 {
		r.FailAt(Position{File: name}, 0, "", "the refusal is empty")
	}
	if err := r.Err(); err != nil {
		return Expect{}, err
	}
	return refusal, nil
}

func fitsServed(refusal Expect) bool {
	worded := func(c match.Check) bool { return len(c.Matcher.Wording()) > 0 }
	isError := refusal.Status != nil && !refusal.Status.Holds(match.Count(200), nil)
	return !isError && len(refusal.Reply.Wording()) == 0 && !slices.ContainsFunc(refusal.Body, worded)
}
