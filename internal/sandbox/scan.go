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

// A scanGuard names the kinds of text that may not pass.
type scanGuard struct {
	Kinds []string `yaml:"kinds"`
}

// A scanner knows some kinds of sensitive text. Where two overlap, the earlier is the one found.
type scanner struct {
	noun  string
	kinds []textKind
}

type textKind struct {
	name    string
	pattern *regexp.Regexp
	// confirm, if set, tells a true match from a look-alike.
	confirm func(string) bool
}

func (g *scanGuard) validate(guard string, s scanner) error {
	if g == nil {
		return nil
	}
	var known []string
	for _, kind := range s.kinds {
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
func (s scanner) find(g *scanGuard, texts ...string) string {
	if g == nil {
		return ""
	}
	// One secret shows in several readings, so the highest count is the true one.
	counts := map[string]int{}
	for _, reading := range readings(strings.Join(texts, "\x00"), maxBase64Depth) {
		for _, kind := range s.kinds {
			if !slices.Contains(g.Kinds, kind.name) {
				continue
			}
			var n int
			if reading, n = kind.strike(reading); n > counts[kind.name] {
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
	return fmt.Sprintf("%d %s: %s", total, s.noun, strings.Join(slices.Sorted(maps.Keys(counts)), ", "))
}

// strike counts the matches and takes them out, so that no other kind counts them again.
func (k textKind) strike(text string) (rest string, n int) {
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
)

var (
	jsonEscapes = regexp.MustCompile(`(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+`)
	base64Run   = regexp.MustCompile(`[A-Za-z0-9+/_-]{11,}`)
	urlAlphabet = strings.NewReplacer("-", "+", "_", "/")
)

// readings returns text as written and with each disguise taken off. It never
// parses the text, so duplicated keys and broken JSON hide nothing.
func readings(text string, base64Depth int) []string {
	found := []string{text}
	for range maxEscapeDepth {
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
	for _, run := range base64Run.FindAllString(text, -1) {
		if data, err := base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(run)); err == nil && utf8.Valid(data) {
			decoded = append(decoded, string(data))
		}
	}
	return strings.Join(decoded, "\x00")
}
