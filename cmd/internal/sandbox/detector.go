package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A detectorGuard names the kinds of text that may not pass.
type detectorGuard struct {
	Kinds []string `yaml:"kinds"`
}

// A detector knows some kinds of sensitive text. Where two overlap, the earlier is the one found.
type detector struct {
	noun  string
	kinds []textKind
}

type textKind struct {
	name    string
	pattern *regexp.Regexp
	// likely, if set, is a quick test that every text with a match passes.
	// A pattern that does not begin with a literal is slow without one.
	likely func(string) bool
	// confirm, if set, tells a true match from a look-alike.
	confirm func(string) bool
}

func holdsAny(literals ...string) func(string) bool {
	return func(text string) bool {
		return slices.ContainsFunc(literals, func(literal string) bool { return strings.Contains(text, literal) })
	}
}

func (g *detectorGuard) validate(guard string, d detector) error {
	if g == nil {
		return nil
	}
	var known []string
	for _, kind := range d.kinds {
		known = append(known, kind.name)
	}
	if len(g.Kinds) == 0 {
		return fmt.Errorf("%s needs kinds, out of %s", guard, strings.Join(known, ", "))
	}
	for _, kind := range g.Kinds {
		if !slices.Contains(known, kind) {
			return fmt.Errorf("%s has no kind %q; its kinds are %s", guard, kind, strings.Join(known, ", "))
		}
	}
	return nil
}

// find sums up what the texts hold, as in "1 secret(s): jwt".
// It is empty if they hold nothing or the guard is off.
func (d detector) find(g *detectorGuard, texts ...string) string {
	if g == nil {
		return ""
	}
	// One secret shows in several readings, so the highest count is the true one.
	counts := map[string]int{}
	for _, reading := range readings(strings.Join(texts, "\x00"), maxBase64Depth) {
		for _, kind := range d.kinds {
			if !slices.Contains(g.Kinds, kind.name) {
				continue
			}
			var n int
			reading, n = kind.strike(reading)
			if n > counts[kind.name] {
				counts[kind.name] = n
			}
		}
	}
	total := 0
	for _, n := range counts {
		total += n
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s: %s", total, d.noun, strings.Join(slices.Sorted(maps.Keys(counts)), ", "))
}

// strike counts the matches and takes them out, so that no other kind counts them again.
func (k textKind) strike(text string) (rest string, n int) {
	if k.likely != nil && !k.likely(text) {
		return text, 0
	}
	rest = k.pattern.ReplaceAllStringFunc(text, func(match string) string {
		if k.confirm != nil && !k.confirm(match) {
			return match
		}
		n++
		return "\x00"
	})
	return rest, n
}

const (
	maxEscapeDepth = 4
	maxBase64Depth = 2
	minBase64Run   = 11
)

var (
	jsonEscapes = regexp.MustCompile(`(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+`)
	urlAlphabet = strings.NewReplacer("-", "+", "_", "/")
)

// readings returns text as written and with each disguise taken off. It never
// parses the text, so duplicated keys and broken JSON hide nothing.
func readings(text string, base64Depth int) []string {
	found := []string{text}
	for depth := 0; depth < maxEscapeDepth && strings.Contains(text, `\`); depth++ {
		text = jsonEscapes.ReplaceAllStringFunc(text, unescape)
		found = append(found, text)
	}
	text = plain(text)
	found = slices.Compact(append(found, text))
	if base64Depth == 0 {
		return found
	}
	if decoded := decodeBase64Runs(text); decoded != "" {
		found = append(found, readings(decoded, base64Depth-1)...)
	}
	return found
}

func unescape(escapes string) (text string) {
	_ = json.Unmarshal([]byte(`"`+escapes+`"`), &text) // the pattern admits only valid escapes
	return text
}

// plain drops accents and invisible characters.
func plain(text string) string {
	if utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text) {
		return text // ASCII has neither
	}
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
}

// decodeBase64Runs joins the runs that decode to text. Ordinary words decode to noise.
func decodeBase64Runs(text string) string {
	var decoded []string
	for run := range strings.FieldsFuncSeq(text, outsideBase64) {
		if len(run) < minBase64Run {
			continue
		}
		if data, err := base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(run)); err == nil && utf8.Valid(data) {
			decoded = append(decoded, string(data))
		}
	}
	return strings.Join(decoded, "\x00")
}

func outsideBase64(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && r != '+' && r != '/' && r != '_' && r != '-'
}
