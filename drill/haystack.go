package drill

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/shape"
)

// A haystack is one call to search. Other spellings are looked for in its text
// only, or "Max" would be found in the key max_tokens.
type haystack struct{ raw, text string }

var ourMarker = regexp.MustCompile(`\[ref mkx[a-z]{20}\]|mkx[a-z]{20}`)

func newHaystack(body string, beside ...string) haystack {
	body = ourMarker.ReplaceAllString(body, "")
	texts := match.Strings(body)
	if !json.Valid([]byte(body)) {
		texts = append(texts, body)
	}
	for _, text := range texts {
		if quoted := gjson.Parse(text); quoted.Type == gjson.String { // encoded once too often
			texts = append(texts, quoted.Str)
		}
	}
	// A model reads the blocks of a turn as one text.
	for _, blocks := range gjson.Get(body, "messages.#.content.#.text").Array() {
		var turn strings.Builder
		for _, block := range blocks.Array() {
			turn.WriteString(block.Str)
		}
		texts = append(texts, turn.String())
	}
	return haystack{raw: strings.Join(append(beside, body), "\n"), text: strings.Join(texts, "\n")}
}

func (h haystack) holds(needle string) bool {
	return strings.Contains(h.raw, needle) || shape.Contains(h.text, needle)
}
