package scenario

import (
	"slices"

	"mockryx/drill/internal/match"
)

var refusalKeys = []string{"status", "header", "body", "reply"}

// ParseRefusal reads a YAML mapping of matchers that tell a gateway's way of refusing. name stands in its errors.
func ParseRefusal(name, text string) (refusal Expect, err error) {
	r := &reader{file: name}
	r.openScope(nil)
	for n := range r.documents([]byte(text)) {
		f := r.fields(n, "a refusal", refusalKeys)
		refusal = r.answer(f)
		// FAIL-CLOSED loader-refusal-of-anything
		if r.faults == 0 && fitsServed(refusal) {
			r.fail(n, "name an error status, or a text of its reply or body", "an answer that was served could fit this refusal too")
		}
		// END-FAIL-CLOSED
	}
	if !refusal.asserts() && len(r.errs) == 0 {
		r.failAt(Position{File: name}, 0, "", "the refusal is empty")
	}
	if len(r.errs) > 0 {
		return Expect{}, r.errs
	}
	return refusal, nil
}

func fitsServed(refusal Expect) bool {
	worded := func(c match.Check) bool { return len(c.Matcher.Wording()) > 0 }
	isError := refusal.Status != nil && !refusal.Status.Holds(match.Count(200), nil)
	return !isError && len(refusal.Reply.Wording()) == 0 && !slices.ContainsFunc(refusal.Body, worded)
}
