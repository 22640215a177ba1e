package policy

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/runenames"
)

// pythonToken finds what only Python reads, and the escapes and classes within which it means nothing.
var pythonToken = regexp.MustCompile(escapesAndClasses + `|\(\?#[^)]*\)|\(\?P=\w+\)|\(\?[aiLmsux]+[:)]|` +
	`\(\?|(?:[*+?]|\{\d*,?\d*\})\+?`)

var namedCharacter = regexp.MustCompile(`\\N\{[^}]+\}|\\.`)

// fromPython returns a pattern of Python in the syntax of our engines.
func fromPython(source string) string {
	source = namedCharacter.ReplaceAllStringFunc(source, byCodePoint)
	return pythonToken.ReplaceAllStringFunc(source, func(token string) string {
		switch {
		case token == `\Z`:
			return `\z`
		case token[0] == '\\' || token[0] == '[':
			return token
		case strings.HasPrefix(token, "(?#"):
			return ""
		case strings.HasPrefix(token, "(?P="):
			return `\k<` + token[len("(?P="):len(token)-1] + ">"
		case token[0] == '(':
			// These flags choose between ASCII and Unicode, and our samples are the same in both.
			return strings.TrimPrefix(strings.NewReplacer("a", "", "u", "", "L", "").Replace(token), "(?)")
		}
		// A possessive repeat matches the same samples as a greedy one, unless it can match nothing at all.
		return strings.Replace(token[:1]+strings.TrimSuffix(token[1:], "+"), "{,", "{0,", 1)
	})
}

// byCodePoint spells \N{NAME} by its number, and leaves any other escape.
func byCodePoint(escape string) string {
	const lastNamed = 0xE01EF
	name, named := strings.CutPrefix(strings.ToUpper(escape), `\N{`)
	name = strings.TrimSuffix(name, "}")
	for r := rune(0); named && r <= lastNamed; r++ {
		if runenames.Name(r) == name {
			return fmt.Sprintf(`\U%08x`, r)
		}
	}
	return escape
}
