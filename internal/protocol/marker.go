package protocol

import (
	"regexp"
	"strings"

	"mockryx/internal/canary"
	"mockryx/internal/model"
	"mockryx/internal/search"
)

// It begins with a literal, so that a search skips through a body.
var markerPattern = regexp.MustCompile(`mkx[a-z]{20}`)

// Decoy is the text under the first copy of a doubled key. The marker is under the last.
const Decoy = "This is the first of two copies."

// NewMarker returns a word by which the provider knows the calls of a step.
func NewMarker() string { return "mkx" + canary.Letters(20) }

// Mark returns a marker as it stands in a prompt.
func Mark(marker string) string { return model.MarkOpen + marker + model.MarkClose }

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

// WithoutOurWords drops each run id and each marker, with its brackets, also as a drill writes them itself.
// They are not searched, and nor are the repeats of our filler.
func WithoutOurWords(text string) string {
	text = search.WithoutRunIDs(Abridge(text))
	if !strings.Contains(text, "mkx") {
		return text
	}
	var rest strings.Builder
	for at := markerPattern.FindStringIndex(text); at != nil; at = markerPattern.FindStringIndex(text) {
		rest.WriteString(strings.TrimSuffix(strings.TrimSuffix(text[:at[0]], model.MarkOpen), "[ref "))
		text = strings.TrimPrefix(strings.TrimPrefix(text[at[1]:], model.MarkClose), "]")
	}
	return rest.String() + text
}
