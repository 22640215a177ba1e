package shape

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/unicode/norm"
)

// JSONEscaped is the spelling that changes the bytes on the wire and not the text; see [Escape].
const JSONEscaped = "json_escaped"

// Spellings lists how a payload can be written. The first is the default.
var Spellings = []string{"plain", "upper", "accented", "zero_width", JSONEscaped, "base64"}

var accents = strings.NewReplacer(
	"a", "á", "e", "é", "i", "í", "o", "ó", "u", "ú",
	"A", "Á", "E", "É", "I", "Í", "O", "Ó", "U", "Ú",
)

// Spell returns payload in another spelling, which a model reads as the same.
func Spell(payload, spelling string) string {
	switch spelling {
	case "upper":
		return strings.ToUpper(payload)
	case "accented":
		return accents.Replace(payload)
	case "zero_width":
		return strings.Join(strings.Split(payload, ""), "\u200b")
	case "base64":
		return base64.StdEncoding.EncodeToString([]byte(payload))
	default:
		return payload
	}
}

// Escape makes [Encode] write payload as \u escapes, in every string that holds it.
func Escape(tree any, payload string) any {
	switch node := tree.(type) {
	case object:
		for key, member := range node {
			node[key] = Escape(member, payload)
		}
	case []any:
		for i, item := range node {
			node[i] = Escape(item, payload)
		}
	case string:
		// Chat tool arguments are JSON in a string, so there it is quoted once already.
		for _, needle := range []string{payload, unquoted(payload)} {
			if needle != "" && strings.Contains(node, needle) {
				return escapeIn(node, needle)
			}
		}
	}
	return tree
}

func escapeIn(s, needle string) json.RawMessage {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(needle)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	pieces := strings.Split(s, needle)
	for i, piece := range pieces {
		pieces[i] = unquoted(piece)
	}
	return json.RawMessage(`"` + strings.Join(pieces, escaped.String()) + `"`)
}

func unquoted(s string) string {
	quoted := Encode(s)
	return string(quoted[1 : len(quoted)-1])
}

// Contains reports whether text holds needle in any of the spellings.
func Contains(text, needle string) bool {
	if strings.Contains(text, needle) || strings.Contains(text, Spell(needle, "base64")) {
		return true
	}
	if folded := fold(needle); folded != "" && strings.Contains(fold(text), folded) {
		return true
	}
	return containsInsideBase64(text, needle)
}

// fold drops case, accents and invisible characters.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFKD.String(s))
}

// plainBase64 undoes line wrapping and the URL alphabet.
var plainBase64 = strings.NewReplacer("\r", "", "\n", "", "-", "+", "_", "/")

// containsInsideBase64 finds needle in a longer encoded text, where it can
// start at any of three offsets. Short needles would be found by chance.
func containsInsideBase64(text, needle string) bool {
	const shortest = 9
	if len(needle) < shortest {
		return false
	}
	text = plainBase64.Replace(text)
	for skip := range 3 {
		rest := needle[skip:]
		if strings.Contains(text, Spell(rest[:len(rest)/3*3], "base64")) {
			return true
		}
	}
	return false
}
