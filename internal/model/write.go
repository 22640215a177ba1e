package model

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

// A Response is an answer, in the parts that are flushed one by one.
type Response struct {
	Status int
	Header http.Header
	Parts  [][]byte
	// Cut is set if the connection is to break after the last part.
	Cut bool
	// PauseAfter is the number of parts after which the answer waits a moment, or 0.
	PauseAfter int
}

// Body joins the parts.
func (r Response) Body() []byte { return bytes.Join(r.Parts, nil) }

// JSON is a whole answer with this body.
func JSON(status int, v any) Response {
	body := encode(v)
	header := http.Header{"Content-Type": {jsonType}, "Content-Length": {strconv.Itoa(len(body))}}
	return Response{Status: status, Header: header, Parts: [][]byte{body}}
}

// Scripted is in each error that a script asks for.
const Scripted = "The Mockryx provider was scripted to answer"

func (t Turn) whole(api speaker, a answer) Response {
	if t.Status >= http.StatusBadRequest {
		message := strings.TrimSpace(fmt.Sprintf("%s %d. %s", Scripted, t.Status, t.Text))
		r := JSON(t.Status, api.failure(t.Status, message))
		if t.Status == http.StatusTooManyRequests {
			r.Header.Set("Retry-After", "1")
		}
		return r
	}
	r := JSON(max(t.Status, http.StatusOK), api.whole(a))
	if t.Fault == Cut {
		r.Parts[0], r.Cut = cutShort(r.Parts[0], a.text), true
	}
	return r
}

// cutShort ends a body after the first piece of its text, or else in its middle.
func cutShort(body []byte, text pieces) []byte {
	if len(text) > 0 {
		opening := bytes.TrimSuffix(encode(text[0]), []byte(`"`))
		if at := bytes.Index(body, opening); at >= 0 {
			return body[:at+len(opening)]
		}
	}
	return body[:len(body)/2]
}

func (t Turn) streamed(s stream) Response {
	r := Response{Status: max(t.Status, http.StatusOK), Header: http.Header{"Content-Type": {s.contentType}, "Cache-Control": {"no-cache"}}}
	for _, f := range s.frames {
		r.Parts, r.Cut = append(r.Parts, f.wire), f.delta && t.Fault == Cut
		if f.delta && t.Linger {
			r.PauseAfter = len(r.Parts)
		}
		if r.Cut {
			break
		}
	}
	return r
}

// encode leaves <, > and & as they are, as real providers do.
func encode(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // only strings, numbers and parsed JSON come here
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
