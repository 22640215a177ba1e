package dialect

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"

	"mockryx/drill/internal/template"
)

// JSONEscaped is the spelling that changes the bytes on the wire and not the text.
const JSONEscaped = "json_escaped"

// Spellings lists how a payload can be written. The first is the default.
var Spellings = []string{"plain", "upper", "accented", "zero_width", JSONEscaped, "base64"}

// The ways to cut a scripted answer into deltas: as it is written, in two at each offset of the payload, or into characters.
const (
	EachOffset    = "each_offset"
	EachCharacter = "each_character"
)

// Splits lists them. The first is the default.
var Splits = []string{"whole", EachOffset, EachCharacter}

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
		return inBase64(payload)
	default:
		return payload
	}
}

// escape makes the encoder write payload as \u escapes, in every string that holds it.
func escape(tree any, payload string) any {
	switch node := tree.(type) {
	case object:
		for key, member := range node {
			node[key] = escape(member, payload)
		}
	case []any:
		for i, item := range node {
			node[i] = escape(item, payload)
		}
	case string:
		// Chat tool arguments are JSON in a string, so there it is quoted once already.
		for _, needle := range []string{payload, template.Escape(payload)} {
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
		pieces[i] = template.Escape(piece)
	}
	return json.RawMessage(`"` + strings.Join(pieces, escaped.String()) + `"`)
}
