package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"mockryx/internal/canary"
)

// modelName stands in every answer, so that none echoes its request.
const modelName = "mockryx-provider"

// An object is free-form JSON.
type object = map[string]any

// newID is unique, since gateways key their logs and caches by it.
func newID(prefix string) string { return prefix + canary.Letters(24) }

// A frame is one server-sent event.
type frame struct {
	wire string
	// delta marks a piece of text or of tool arguments.
	delta bool
}

// PlainAnswer returns a finished text answer in the API that path names, which must be one that generates.
func PlainAnswer(path string, stream bool, text string, inputTokens, outputTokens int64) []byte {
	api, s := routeOf(path).dialect, script{Chunks: []string{text}, Usage: usage{inputTokens, outputTokens}}
	if !stream {
		return encode(api.whole(s))
	}
	var body []byte
	for _, f := range api.stream(s, false) {
		body = append(body, f.wire...)
	}
	return body
}

func writeWhole(w http.ResponseWriter, body []byte, s script) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(s.status())
	if s.Fault == faultCut {
		send(w, body[:cutPoint(body, s)])
		panic(http.ErrAbortHandler)
	}
	send(w, body)
}

// cutPoint is the end of the first text delta in body, or else its middle.
func cutPoint(body []byte, s script) int {
	if deltas := s.deltas(); len(deltas) > 0 {
		opening := bytes.TrimSuffix(encode(deltas[0]), []byte(`"`))
		if at := bytes.Index(body, opening); at >= 0 {
			return at + len(opening)
		}
	}
	return len(body) / 2
}

func writeStream(w http.ResponseWriter, frames []frame, s script) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	w.WriteHeader(s.status())
	for _, f := range frames {
		send(w, []byte(f.wire))
		if f.delta && s.Fault == faultCut {
			panic(http.ErrAbortHandler)
		}
	}
}

func writeError(w http.ResponseWriter, api dialect, status int) {
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	message := "The Mockryx provider was scripted to answer " + strconv.Itoa(status) + "."
	writeWhole(w, encode(api.failure(status, message)), script{Status: status})
}

// send ignores errors: a caller that has left needs no answer.
func send(w http.ResponseWriter, data []byte) {
	_, _ = w.Write(data)
	_ = http.NewResponseController(w).Flush()
}

// encode leaves <, > and & as they are, as real providers do.
func encode(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // only strings, numbers and parsed JSON come here
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
