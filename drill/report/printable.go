package report

import (
	"net/url"
	"regexp"
	"strings"

	"mockryx/internal/prose"
)

func joinLines(lines []string) string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		shown[i] = prose.Printable(line)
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
