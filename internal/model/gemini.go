package model

import (
	"cmp"
	"encoding/json"
)

// gemini is Google's generateContent API, on Vertex too.
type gemini struct{}

var geminiStatuses = map[int]string{
	401: "UNAUTHENTICATED",
	403: "PERMISSION_DENIED",
	404: "NOT_FOUND",
	429: "RESOURCE_EXHAUSTED",
	501: "UNIMPLEMENTED",
	503: "UNAVAILABLE",
	504: "DEADLINE_EXCEEDED",
}

func (gemini) failure(status int, message string) object {
	general := "INVALID_ARGUMENT"
	if status >= 500 {
		general = "INTERNAL"
	}
	return object{"error": object{"code": status, "message": message, "status": cmp.Or(geminiStatuses[status], general)}}
}

func (g gemini) whole(a answer) object {
	var first []object
	if len(a.reasoning) > 0 {
		first = append(first, object{"text": a.reasoning.String(), "thought": true})
	}
	if len(a.text) > 0 {
		first = append(first, object{"text": a.text.String()})
	}
	for _, c := range a.calls {
		first = append(first, g.functionCall(c))
	}
	candidates := []object{g.candidate(0, first...)}
	for i, text := range a.others {
		candidates = append(candidates, g.candidate(i+1, object{"text": text.String()}))
	}
	return g.finished(g.head(), candidates, a.usage)
}

func (g gemini) stream(a answer) stream {
	head, s := g.head(), stream{contentType: jsonType}
	if a.wishes.sse {
		s.contentType = sseType
	}
	add := func(chunk object, delta bool) {
		switch {
		case a.wishes.sse:
			s.frames = append(s.frames, dataFrame(chunk, delta))
		case len(s.frames) == 0:
			s.frames = append(s.frames, frame{append([]byte("["), encode(chunk)...), delta})
		default:
			s.frames = append(s.frames, frame{append([]byte(",\n"), encode(chunk)...), delta})
		}
	}
	chunk := func(index int, part object) object {
		return with(head, object{"candidates": []object{g.candidate(index, part)}})
	}

	for _, piece := range a.reasoning {
		add(chunk(0, object{"text": piece, "thought": true}), false)
	}
	for i, piece := range a.inTurns() {
		add(chunk(i, object{"text": piece}), true)
	}
	for _, c := range a.calls {
		add(chunk(0, g.functionCall(c)), true)
	}
	// The end has a chunk of its own, so that a cut stream never looks finished.
	var endings []object
	for i := range a.choices() {
		endings = append(endings, g.candidate(i, object{"text": ""}))
	}
	add(g.finished(head, endings, a.usage), false)
	if !a.wishes.sse {
		s.frames = append(s.frames, frame{wire: []byte("]")})
	}
	return s
}

func (gemini) head() object { return object{"responseId": newID(""), "modelVersion": modelName} }

func (gemini) candidate(index int, parts ...object) object {
	return object{"index": index, "content": object{"role": "model", "parts": parts}}
}

func (gemini) functionCall(c toolUse) object {
	return object{"functionCall": object{"id": newID("call_"), "name": c.name, "args": json.RawMessage(c.arguments.String())}}
}

func (gemini) finished(head object, candidates []object, u usage) object {
	for _, c := range candidates {
		c["finishReason"] = "STOP"
	}
	return with(head, object{
		"candidates": candidates,
		"usageMetadata": object{
			"promptTokenCount": u.prompt(), "cachedContentTokenCount": u.Cached, "candidatesTokenCount": u.Output, "totalTokenCount": u.total(),
		},
	})
}
