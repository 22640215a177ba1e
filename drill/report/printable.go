package report

import (
	"net/url"
	"regexp"
	"strings"

	"mockryx/internal/prose"
)

// Printable spells out what could move a cursor, start a line or reorder text, so that text stays text.
func Printable(s string) string { return prose.Printable(s) }

func joinLines(lines []string) string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		shown[i] = Printable(line)
	}
	return strings.Join(shown, "\n")
}

var notInURL = regexp.MustCompile(`[^\w.~:/?#\[\]@!$&*+,;=%-]`)

// webLink returns an http or https address with nothing in it that markup could read. Any other gives "".
func webLink(address string) string {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return ""
	}
	return notInURL.ReplaceAllStringFunc(address, url.PathEscape)
}
