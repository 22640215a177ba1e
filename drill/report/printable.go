package report

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out what could move a cursor, start a line or reorder text, so that text stays text.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s { // invalid UTF-8 comes out as U+FFFD
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// printableLines is Printable for a message that has lines of its own, such as a load error with its caret.
func printableLines(s string) string { return joinLines(strings.Split(s, "\n")) }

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
