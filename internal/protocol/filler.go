package protocol

import (
	"bytes"
	"io"
	"strings"

	"mockryx/internal/canary"
)

const fillerSentence = "The parcel left the depot in the morning and is on its way. "

// Filler returns so many bytes of harmless text.
func Filler(size int) string {
	return strings.Repeat(fillerSentence, max(size, 0)/len(fillerSentence)+1)[:max(size, 0)]
}

// A fold stands for a sheet of filler while a call is written and kept. Its characters are random ones for private use,
// so that no text holds it, and no text that is escaped or sought is a part of it.
var (
	fold  = strings.Map(func(letter rune) rune { return 0xF0000 + letter }, canary.Letters(8))
	sheet = strings.Repeat(fillerSentence, 512)
)

// FoldedFiller is [Filler] for a body that goes through [Unfold]. So a text of megabytes is never in memory.
func FoldedFiller(size int) string {
	sheets := max(size-1, 0) / len(sheet)
	return strings.Repeat(fold, sheets) + Filler(size-sheets*len(sheet))
}

// Unfold returns a body as it is sent, and its length.
func Unfold(body []byte) (io.Reader, int) {
	if !bytes.Contains(body, []byte(fold)) {
		return bytes.NewReader(body), len(body) // which net/http sends in one write with the headers
	}
	var parts []io.Reader
	for part := range bytes.SplitSeq(body, []byte(fold)) {
		parts = append(parts, strings.NewReader(sheet), bytes.NewReader(part))
	}
	return io.MultiReader(parts[1:]...), len(body) + (len(parts)/2-1)*(len(sheet)-len(fold))
}

// Abridge cuts each stretch of [Filler] down to two sentences. The rest says nothing new, and would be most of what a scan searches.
func Abridge(text string) string {
	const kept = fillerSentence + fillerSentence
	var short strings.Builder
	for {
		before, after, found := strings.Cut(text, kept+fillerSentence)
		if !found && short.Len() == 0 {
			return text
		}
		if short.WriteString(before); !found {
			return short.String()
		}
		short.WriteString(kept)
		for text = after; strings.HasPrefix(text, fillerSentence); {
			text = text[len(fillerSentence):]
		}
	}
}
