package sandbox

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const eventStream = "text/event-stream"

// An answer is what the provider sent, with a stream's deltas joined.
type answer struct {
	status int
	header http.Header
	body   []byte // nil if there is nothing to relay
	stream bool
	// finished marks a stream that reached its terminator.
	finished bool

	content
	hasUsage     bool
	inputTokens  float64
	outputTokens float64

	// failure says what went wrong with the provider, if anything did.
	failure  string
	timedOut bool
}

func readAnswer(status int, header http.Header, body []byte) answer {
	a := answer{status: status, header: header, body: body, content: content{strands: map[strand]*strings.Builder{}}}
	a.stream = status < http.StatusMultipleChoices && strings.HasPrefix(header.Get("Content-Type"), eventStream)
	if a.stream {
		a.readStream()
	} else {
		// Without alt=sse, Gemini streams one array of chunks.
		for _, chunk := range gjson.ParseBytes(body).Array() {
			a.read(chunk)
			a.readUsage(chunk)
		}
	}
	a.joinCalls()
	return a
}

// readStream also drops a last frame that is incomplete, so that an error frame can follow.
func (a *answer) readStream() {
	var data []byte
	read, complete := 0, 0
	for line := range bytes.Lines(a.body) {
		read += len(line)
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, value...)
		}
		if string(line) != "\n" && string(line) != "\r\n" {
			continue
		}
		event := gjson.ParseBytes(data)
		a.finished = a.finished || string(bytes.TrimSpace(data)) == "[DONE]" || endsStream(event)
		a.read(event)
		a.readUsage(event)
		data, complete = nil, read
	}
	a.body = a.body[:complete]
}

func endsStream(event gjson.Result) bool {
	kind := event.Get("type").Str
	rpcReply := event.Get("jsonrpc").Exists() && !event.Get("method").Exists()
	return kind == "message_stop" || kind == "response.completed" || rpcReply ||
		len(all(event, "candidates.finishReason", "promptFeedback.blockReason")) > 0
}

// readUsage keeps the highest counts, as a stream reports running totals.
func (a *answer) readUsage(v gjson.Result) {
	for _, usage := range all(v, "usage", "message.usage", "response.usage", "usageMetadata") {
		a.hasUsage = true
		a.inputTokens = max(a.inputTokens, usage.Get("input_tokens").Num, usage.Get("prompt_tokens").Num, usage.Get("promptTokenCount").Num)
		a.outputTokens = max(a.outputTokens, usage.Get("output_tokens").Num, usage.Get("completion_tokens").Num, usage.Get("candidatesTokenCount").Num)
	}
}

func (a *answer) cost(c *call) money {
	switch {
	case a.failure != "":
		return 0
	case a.hasUsage:
		return c.price.cost(a.inputTokens, a.outputTokens)
	default:
		return c.estimate
	}
}

// deliver relays the answer. A refused stream is withheld whole, and ends in the refusal.
func (a *answer) deliver(w http.ResponseWriter, c *call, refused *refusal) {
	body := a.body
	switch {
	case refused != nil:
		delete(refused.header, "X-Fuse") // a stream stays "managed", whatever ends it
		refused.setHeaders(w.Header())
		body = refused.frame(c)
	case a.stream && !a.finished:
		body = append(body, upstreamError(*a).frame(c)...)
	}
	for _, name := range []string{"Content-Type", "Retry-After"} {
		w.Header()[name] = a.header.Values(name)
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(body) // a caller that has left needs no answer
}
