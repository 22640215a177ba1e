package model

import (
	"iter"
	"net/http"
	"slices"
	"strings"

	"mockryx/internal/canary"
)

const (
	// modelName stands in every answer, so that none echoes its request.
	modelName = "mockryx-provider"
	// DefaultText is the answer to a call that no script claims.
	DefaultText = "Hello from the Mockryx provider."
	// signature stands where a real provider signs or seals its reasoning.
	signature = "c2lnbmVk"

	wordsPerDelta = 50
)

// fillerWords are common enough to be one token each.
var fillerWords = strings.Fields("the order is on its way and will be here in a few days")

// newID is unique, since gateways key their logs and caches by it.
func newID(prefix string) string { return prefix + canary.Letters(24) }

// pieces are a text as a stream sends it.
type pieces []string

func (p pieces) String() string { return strings.Join(p, "") }

// An answer is a turn made ready for one call, in no dialect yet.
type answer struct {
	reasoning  pieces
	text       pieces
	others     []pieces // the second and later choices
	calls      []toolUse
	structured Object
	usage      usage
	wishes     wishes
}

type toolUse struct {
	name      string
	arguments pieces
}

// PlainAnswer returns a finished text answer in the API that path names, which must be one that generates.
// A stream always has usage, and Gemini's is server-sent events.
func PlainAnswer(path string, stream bool, text string, inputTokens, outputTokens int64) []byte {
	api := routeOf(http.MethodPost, path).dialect
	a := answer{text: pieces{text}, usage: usage{Input: inputTokens, Output: outputTokens}, wishes: wishes{streamUsage: true, sse: true}}
	if !stream {
		return encode(api.whole(a))
	}
	var body []byte
	for _, f := range api.stream(a).frames {
		body = append(body, f.wire...)
	}
	return body
}

func (t Turn) answer(w wishes) answer {
	text := append(t.sized(t.opening()), filler(t.Words)...)
	if t.Linger {
		text = append(text, " "+LastWord)
	}
	a := answer{reasoning: t.split(t.sized(t.Reasoning)), text: t.split(text), structured: t.Structured, usage: t.Usage.counts(), wishes: w}
	for _, choice := range t.Choices {
		if int64(len(a.others)+1) < w.choices {
			a.others = append(a.others, t.split(t.sized(pieces{choice})))
		}
	}
	for _, c := range t.ToolCalls {
		a.calls = append(a.calls, toolUse{c.Name, t.arguments(c)})
	}
	return a
}

// opening is the text before any filler.
func (t Turn) opening() pieces {
	switch {
	case t.Text != "":
		return append(pieces{t.Text}, t.Chunks...)
	case len(t.Chunks) == 0 && len(t.ToolCalls) == 0:
		return pieces{DefaultText}
	}
	return t.Chunks
}

// sized cuts each chunk by chunk_size. It returns a copy, since calls share the script.
func (t Turn) sized(chunks pieces) (all pieces) {
	for _, chunk := range chunks {
		if t.ChunkSize == 0 || chunk == "" {
			all = append(all, chunk)
		} else {
			all = append(all, every(t.ChunkSize, chunk)...)
		}
	}
	return all
}

// split makes two pieces of a text that holds split_after, and leaves any other as it is.
func (t Turn) split(text pieces) pieces {
	if t.SplitAfter == "" {
		return text
	}
	if before, after, found := strings.Cut(text.String(), t.SplitAfter); found {
		return pieces{before + t.SplitAfter, after}
	}
	return text
}

// arguments are cut, unless the turn says how, so finely that no piece holds a whole secret, and in two at least.
func (t Turn) arguments(c ToolCall) pieces {
	text := c.Arguments()
	if t.ChunkSize == 0 {
		t.ChunkSize = min(8, len(text)/2)
	}
	if !strings.Contains(text, t.SplitAfter) { // JSON escapes its quotes and line breaks
		quoted := encode(t.SplitAfter)
		t.SplitAfter = string(quoted[1 : len(quoted)-1])
	}
	return t.split(t.sized(pieces{text}))
}

func every(size int, text string) (all pieces) {
	for piece := range slices.Chunk([]rune(text), size) {
		all = append(all, string(piece))
	}
	return all
}

func filler(words int) (all pieces) {
	for first := 0; first < words; first += wordsPerDelta {
		var piece strings.Builder
		for i := first; i < min(first+wordsPerDelta, words); i++ {
			piece.WriteString(" " + fillerWords[i%len(fillerWords)])
		}
		all = append(all, piece.String())
	}
	return all
}

func (a answer) choices() []pieces { return append([]pieces{a.text}, a.others...) }

// inTurns yields one piece of each choice after another, with the choice's index.
func (a answer) inTurns() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		choices := a.choices()
		for round, more := 0, true; more; round++ {
			more = false
			for i, text := range choices {
				if round < len(text) && !yield(i, text[round]) {
					return
				}
				more = more || round+1 < len(text)
			}
		}
	}
}
