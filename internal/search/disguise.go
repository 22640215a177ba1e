package search

import (
	"html"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// An alphabet has a 1 for each of its bytes. The loops below run over every byte of every call, and a table spares them branches.
type alphabet [256]uint8

func alphabetOf(letters string) *alphabet {
	var a alphabet
	for _, c := range []byte(letters) {
		a[c] = 1
	}
	return &a
}

const (
	digits = "0123456789"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower  = "abcdefghijklmnopqrstuvwxyz"
)

var (
	lowerLetters = alphabetOf(lower)
	bareLetters  = alphabetOf(digits + upper + separator)
)

// runs yields each stretch of text that is of this alphabet, and at least so long.
func (a *alphabet) runs(text string, least int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for start := 0; start+least <= len(text); {
			// Looking backwards from where the shortest run would end skips most of ordinary text.
			end, at := start+least, start+least-1
			for at >= start && a[text[at]] == 1 {
				at--
			}
			if at >= start {
				start = at + 1
				continue
			}
			for end < len(text) && a[text[end]] == 1 {
				end++
			}
			if !yield(text[start:end]) {
				return
			}
			start = end + 1
		}
	}
}

// fold drops case, accents, invisible characters, and the zero bytes of UTF-16. Any spacing becomes one space.
func fold(s string) string {
	folded := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if c := s[i]; c >= utf8.RuneSelf {
			start := i
			for i+1 < len(s) && s[i+1] >= utf8.RuneSelf {
				i++
			}
			folded = append(folded, strings.Map(foldRune, norm.NFKD.String(s[start:i+1]))...)
		} else if c == ' ' || c == '\n' || c == '\t' || c == '\r' {
			if len(folded) == 0 || folded[len(folded)-1] != ' ' {
				folded = append(folded, ' ')
			}
		} else if c != 0 {
			folded = append(folded, c-lowerLetters[c]*('a'-'A'))
		}
	}
	return string(folded)
}

func foldRune(r rune) rune {
	if unicode.In(r, unicode.Mn, unicode.Cf) {
		return -1
	}
	return unicode.ToUpper(r)
}

// squeeze joins folded texts, and drops the spaces and marks with which a number or a key may have been grouped.
func squeeze(texts ...string) string {
	var bare strings.Builder
	var kept [1 << 10]byte // a piece at a time, so that a large text is copied only once
	size := 0
	for _, s := range texts {
		size += len(s)
	}
	bare.Grow(size)
	for _, s := range texts {
		for ; s != ""; s = s[min(len(s), len(kept)):] {
			n := 0
			for i := range min(len(s), len(kept)) {
				kept[n] = s[i]
				n += int(bareLetters[s[i]])
			}
			bare.Write(kept[:n])
		}
	}
	return bare.String()
}

var (
	jsonEscape    = regexp.MustCompile(`(?:\\+u[0-9a-fA-F]{4})+`) // a run, since one character may take two
	percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
)

// Unescape undoes the escapes of JSON, URLs and HTML, also where they were applied several times over.
func Unescape(text string) string {
	code := func(escape string, digits int) uint64 {
		n, _ := strconv.ParseUint(escape[len(escape)-digits:], 16, 16) // the patterns admit only hex
		return n
	}
	for range 4 {
		before := text
		if strings.Contains(text, `\u`) {
			text = jsonEscape.ReplaceAllStringFunc(text, func(escapes string) string {
				var units []uint16
				for escape := range strings.FieldsFuncSeq(escapes, func(r rune) bool { return r == '\\' }) {
					units = append(units, uint16(code(escape, 4)))
				}
				return string(utf16.Decode(units))
			})
		}
		if strings.Contains(text, "%") {
			text = percentEscape.ReplaceAllStringFunc(text, func(escape string) string { return string([]byte{byte(code(escape, 2))}) })
		}
		text = html.UnescapeString(text)
		if text == before {
			break
		}
	}
	return text
}
