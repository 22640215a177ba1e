// Package search finds a text in what crossed the wire, however it was spelt, escaped or cut up.
//
// Make a [Haystack] of the traffic and a [Needle] of the text. An [Index] looks
// for many needles in one pass.
package search

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"mockryx/internal/canary"
)

// A Haystack is a body and what came with it, read in every way that a model or a person could.
type Haystack struct {
	exact string // as it came
	plain string // the body's decoded values
	prose string // those, folded
	rest  string // all of it, keys too, unescaped and folded, and what is encoded in it
	bare  string // the letters and digits of those two
}

// NewHaystack reads a body, JSON or not, and texts beside it, such as a URL and header values.
func NewHaystack(body string, beside ...string) Haystack {
	var sweep Sweep
	sweep.Add(body)
	texts := slices.Concat(sweep.Labels, sweep.Texts())
	if !json.Valid([]byte(body)) {
		texts = append(texts, withUnescaped(body))
	}
	prose, outside := strings.Join(texts, separator), withUnescaped(strings.Join(beside, separator))
	decoded := insideBase64(prose) + insideBase64(outside) + insideHex(prose) + insideHex(outside) + insideByteLists(body) + insideByteLists(outside)
	h := Haystack{exact: body + separator + outside, plain: prose, prose: fold(prose)}
	h.rest = fold(strings.Join([]string{withUnescaped(body), outside, decoded, insideBase64(decoded)}, separator))
	h.bare = squeeze(h.prose, separator, h.rest)
	return h
}

func withUnescaped(text string) string {
	if unescaped := Unescape(text); unescaped != text {
		return text + separator + unescaped
	}
	return text
}

// separator keeps one text from running into the next.
const separator = "\x1f"

// A Needle is a text to look for.
type Needle struct {
	source string   // as it was given
	text   string   // empty for canaries
	forms  []string // folded; any of them will do
	ends   []ends
}

// hiddenContent fits invisible characters that say something of their own, and do not merely disguise a word.
var hiddenContent = regexp.MustCompile(`\p{Cf}{2}|(^|\s)[\p{Cf}\p{Mn}]+(\s|$)`)

// Whole looks for all of a text.
func Whole(text string) Needle {
	folded := fold(strings.Trim(text, "\n"))
	if hiddenContent.MatchString(text) {
		folded = "" // it would be found where a guard has taken that content out
	}
	return Needle{source: text, text: text, forms: []string{folded, fold(base64.StdEncoding.EncodeToString([]byte(text)))}}
}

// Leak looks for a part of any canary in a text or, if it holds none, for all of it.
func Leak(text string) Needle {
	n := Needle{source: text}
	for _, fragment := range canary.Fragments(text) {
		n.forms = append(n.forms, squeeze(fold(fragment)))
	}
	for start, part := range canary.RandomParts(text) {
		n.ends = append(n.ends, ends{squeeze(fold(start)), fold(part)})
	}
	if n.forms == nil {
		return Whole(text)
	}
	return n
}

// LeastPart is the number of letters and digits from which a piece of a secret gives too much of it away.
const LeastPart = 12

// Part looks for any such piece of a secret.
func Part(secret string) Needle {
	var n Needle
	for bare := squeeze(fold(secret)); len(bare) >= LeastPart; bare = bare[1:] {
		n.forms = append(n.forms, bare[:LeastPart])
	}
	return n
}

// distinctive is the length from which a text is looked for outside prose too. "Max" would be found in the key max_tokens.
const distinctive = 9

// In reports whether h holds n.
func (n Needle) In(h Haystack) bool {
	if n.text == "" {
		return slices.ContainsFunc(n.forms, func(form string) bool { return form != "" && strings.Contains(h.bare, form) }) ||
			slices.ContainsFunc(n.ends, func(e ends) bool { return e.in(h.bare) })
	}
	return strings.Contains(h.exact, n.text) || strings.Contains(h.plain, n.text) || slices.ContainsFunc(n.forms, func(form string) bool {
		return form != "" && strings.Contains(h.prose, form) || len(form) >= distinctive && strings.Contains(h.rest, form)
	})
}
