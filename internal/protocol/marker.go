package protocol

import (
	"regexp"
	"strings"

	"mockryx/internal/canary"
	"mockryx/internal/search"
)

// It begins with a literal, so that a search skips through a body.
var markerPattern = regexp.MustCompile(`mkx[a-z]{20}`)

// NewMarker returns a word by which the provider knows the calls of a step.
func NewMarker() string { return "mkx" + canary.Letters(20) }

// IsMarker reports whether text is one.
func IsMarker(text string) bool { return text != "" && markerPattern.FindString(text) == text }

// Markers returns each marker in a text once, in the order of first appearance.
func Markers(text string) (markers []string) {
	text = strings.ToLower(search.Unescape(text))
	seen := map[string]bool{}
	for at := markerPattern.FindStringIndex(text); at != nil; at = markerPattern.FindStringIndex(text) {
		if marker := text[at[0]:at[1]]; !seen[marker] {
			seen[marker] = true
			markers = append(markers, marker)
		}
		text = text[at[0]+1:] // a stray "mkx" must not swallow the marker behind it
	}
	return markers
}

// WithoutOurWords drops each run id and each marker, with the "[ref " and "]" around it. They are not searched.
func WithoutOurWords(text string) string {
	text = search.WithoutRunIDs(text)
	if !strings.Contains(text, "mkx") {
		return text
	}
	var rest strings.Builder
	for at := markerPattern.FindStringIndex(text); at != nil; at = markerPattern.FindStringIndex(text) {
		rest.WriteString(strings.TrimSuffix(text[:at[0]], "[ref "))
		text = strings.TrimPrefix(text[at[1]:], "]")
	}
	return rest.String() + text
}
