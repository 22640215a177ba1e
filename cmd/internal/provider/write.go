package provider

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// An object is free-form JSON.
type object = map[string]any

// with returns a copy of base that has the members of the others too.
func with(base object, others ...object) object {
	merged := maps.Clone(base)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

const (
	jsonType = "application/json"
	sseType  = "text/event-stream"
)

// A stream is an answer in the pieces that are flushed one by one.
type stream struct {
	contentType string
	frames      []frame
}

type frame struct {
	wire []byte
	// delta marks a piece of text or of tool arguments, after which a cut falls.
	delta bool
}

func dataFrame(data object, delta bool) frame {
	return frame{fmt.Appendf(nil, "data: %s\n\n", encode(data)), delta}
}

func eventFrame(event string, data object, delta bool) frame {
	return frame{fmt.Appendf(nil, "event: %s\ndata: %s\n\n", event, encode(data)), delta}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	body := encode(v)
	writeHeader(w, status, len(body))
	send(w, body)
}

func writeHeader(w http.ResponseWriter, status, length int) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.WriteHeader(status)
}

// writeCut breaks off after the first piece of text in v, or else in its middle.
func writeCut(w http.ResponseWriter, status int, v object, text pieces) {
	body := encode(v)
	end := len(body) / 2
	if len(text) > 0 {
		opening := bytes.TrimSuffix(encode(text[0]), []byte(`"`))
		if at := bytes.Index(body, opening); at >= 0 {
			end = at + len(opening)
		}
	}
	writeHeader(w, status, len(body))
	send(w, body[:end])
	panic(http.ErrAbortHandler)
}

func writeStream(w http.ResponseWriter, s stream, t turn) {
	w.Header().Set("Content-Type", s.contentType)
	w.Header().Set("Cache-Control", "no-cache")
	w.WriteHeader(t.status())
	for _, f := range s.frames {
		send(w, f.wire)
		if f.delta && t.Fault == faultCut {
			panic(http.ErrAbortHandler)
		}
	}
}

func writeError(w http.ResponseWriter, api speaker, status int, text string) {
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	message := strings.TrimSpace(fmt.Sprintf("The Mockryx provider was scripted to answer %d. %s", status, text))
	writeJSON(w, status, api.failure(status, message))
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
