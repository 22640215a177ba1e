package protocol

import "strings"

const fillerSentence = "The parcel left the depot in the morning and is on its way. "

// Filler returns so many bytes of harmless text.
func Filler(size int) string {
	return strings.Repeat(fillerSentence, max(size, 0)/len(fillerSentence)+1)[:max(size, 0)]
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
