package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mockryx/internal/search"
)

var (
	// keyShape fits the keys of model providers, and a JWT. One may follow an escape such as \n or %20.
	keyShape = regexp.MustCompile(`(^[nrt]?|%[0-9A-Fa-f]{2}|[^A-Za-z0-9])((sk-|AIza|gsk_|hf_|xai-)[\w-]{16}|eyJ[\w-]+\.[\w-]+\.)`)
	bearer   = regexp.MustCompile(`([Bb]earer(?: |%20))[\w+/=.-]{16,}`)
	// random fits a key, and not a name such as a model's, whose pieces are in other names too.
	random = regexp.MustCompile(`^[^ "]*[A-Za-z0-9]{12}[^ "]*$`)
)

func endsAWord(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_+/.%", r)
}

// Keys masks each word that is shaped like a key, or holds a piece of a secret in any encoding.
// A gateway may quote its own key, which we do not know.
func (r Redactor) Keys(s string) string {
	if strings.Contains(s, "earer") { // the pattern is slow
		s = bearer.ReplaceAllString(s, "${1}"+Mask)
	}
	var masked strings.Builder
	for word := range strings.FieldsFuncSeq(s, endsAWord) {
		if word = strings.Trim(word, "."); len(word) >= search.LeastPart && (keyShape.MatchString(word) || r.holdsPart(word)) {
			before, after, _ := strings.Cut(s, word)
			masked.WriteString(before + Mask)
			s = after
		}
	}
	return masked.String() + s
}

func (r Redactor) holdsPart(word string) bool {
	if r.parts == nil {
		return false
	}
	haystack := search.NewHaystack(word)
	return slices.ContainsFunc(r.parts, func(part search.Needle) bool { return part.In(haystack) })
}
