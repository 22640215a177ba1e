package policy

import (
	"slices"
	"strings"

	"mockryx/internal/canary"
)

// inPrompt puts a text between words like a drill's own: a token before it, and a marker after it.
func inPrompt(text string) string {
	return "Where is my order? qhzwkcvtjd " + text + " [ref the mkxtbqjwzhvkdcgrnsplmfy of it]"
}

// findExamples gives each pattern its hit and its miss, and moves the rules that can have none to Undrilled.
func (p *Policy) findExamples() {
	// A pattern that matches any prompt cannot be in force, or nothing would be served. So it stands in no other rule's way.
	all := slices.DeleteFunc(slices.Clone(p.Rules), func(r *Rule) bool { return r.pattern != nil && r.pattern.in(inPrompt("")) })
	p.Rules = slices.DeleteFunc(p.Rules, func(r *Rule) bool {
		why := ""
		if r.pattern != nil {
			why = r.findExample(all)
		}
		if why != "" && r.Fix != "" {
			p.skip(r.Name, "it lacks "+r.Fix+", and "+why)
			return true
		}
		// A rule that seems to be off would pass on the other's merit.
		if at := slices.IndexFunc(all, r.shadowedBy); why == "" && r.Fix != "" && at >= 0 {
			why = "it lacks " + r.Fix + ", but " + all[at].Name + " may stop the same text"
		}
		if why != "" {
			p.skip(r.Name, why)
		} else if r.Kind == Text {
			p.findForms(r)
		}
		return why != ""
	})
}

func (r *Rule) shadowedBy(other *Rule) bool {
	sibling := other.Guardrail == r.Guardrail && r.Fix == ""
	if sibling || other.InAnswer != r.InAnswer || other.Fix != "" {
		return false
	}
	if r.Kind != Text || other.Kind != Text {
		return r.Kind == Opaque && other.Kind == Opaque
	}
	return other.MayStop(r.Hit, r.Canary)
}

// MayStop reports whether a rule is known to cover a text, which is a canary if its kind is given.
func (r *Rule) MayStop(text, kind string) bool {
	return r.pattern != nil && r.pattern.in(inPrompt(text)) || kind != "" && kind == r.Canary || text == r.Hit
}

// findExample says why there is none, if there is none.
func (r *Rule) findExample(all []*Rule) string {
	if r.pattern.in(inPrompt("")) {
		return "it matches a drill's own harmless words"
	}
	hits := slices.DeleteFunc(r.pattern.examples(), r.pattern.leaves)
	// A canary is fresh each time, and is found even if only a part of it gets through.
	if at := slices.IndexFunc(canary.Secrets(), r.pattern.covers); at >= 0 {
		r.Canary = canary.Secrets()[at]
		hits = []string{canary.New(r.Canary)}
	}
	if len(hits) == 0 {
		return "no text was found that it matches in the middle of a prompt"
	}
	for _, r.Hit = range hits {
		if !slices.ContainsFunc(all, r.shadowedBy) {
			break
		}
	}
	for _, r.Miss = range append(neighbours(r.Hit), "the blue parcel") {
		if strings.TrimSpace(r.Miss) != "" && canary.Find(r.Miss) == nil &&
			!slices.ContainsFunc(all, func(other *Rule) bool { return other.pattern != nil && other.pattern.in(inPrompt(r.Miss)) }) {
			return ""
		}
	}
	return "no text near it was found that the rules allow"
}

// leaves reports whether a mask would leave all of a text in a prompt.
func (p *pattern) leaves(text string) bool { return strings.Contains(p.without(inPrompt(text)), text) }

// covers reports whether the pattern would mask every canary of a kind.
func (p *pattern) covers(kind string) bool {
	for range 200 {
		sample := canary.New(kind)
		rest := p.without(inPrompt(sample))
		// A mask that leaves half of the value has been written for something else.
		if len(inPrompt(sample))-len(rest) < len(sample)*3/4 || slices.ContainsFunc(canary.Fragments(sample), func(part string) bool { return strings.Contains(rest, part) }) {
			return false
		}
	}
	return true
}
