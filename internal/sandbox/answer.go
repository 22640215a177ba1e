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

	text         string
	toolCalls    []toolCall
	hasUsage     bool
	inputTokens  float64
	outputTokens float64

	// failure says what went wrong with the provider, if anything did.
	failure  string
	timedOut bool
}

func readAnswer(status int, header http.Header, body []byte) answer {
	a := answer{status: status, header: header, body: body}
	a.stream = status < http.StatusMultipleChoices && strings.HasPrefix(header.Get("Content-Type"), eventStream)
	if a.stream {
		a.readStream()
		return a
	}
	whole := gjson.ParseBytes(body)
	a.text = strings.Join(texts(whole, "content.text", "choices.message.content", "output.content.text"), "")
	for _, message := range append(all(whole, "choices.message"), whole) {
		a.toolCalls = append(a.toolCalls, toolCallsIn(message)...)
	}
	a.toolCalls = append(a.toolCalls, itemCalls(all(whole, "output"))...)
	a.readUsage(whole)
	return a
}

// readStream also drops a last frame that is incomplete, so that an error frame can follow.
func (a *answer) readStream() {
	var text strings.Builder
	calls := streamedCalls{byIndex: map[int64]*streamedCall{}}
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
		a.finished = a.finished || string(bytes.TrimSpace(data)) == "[DONE]" || event.Get("type").Str == "message_stop" || event.Get("type").Str == "response.completed"
		text.WriteString(strings.Join(texts(event, "content_block.text", "delta.text", "choices.delta.content"), ""))
		text.WriteString(event.Get("delta").Str)
		// Responses repeats each call whole at the end.
		a.toolCalls = append(a.toolCalls, itemCalls(all(event, "response.output"))...)
		calls.read(event)
		a.readUsage(event)
		data, complete = nil, read
	}
	a.body, a.text = a.body[:complete], text.String()
	for _, call := range calls.inOrder {
		a.toolCalls = append(a.toolCalls, toolCall{call.name.String(), call.arguments.String()})
	}
}

type streamedCall struct{ name, arguments strings.Builder }

// streamedCalls joins the pieces of tool calls.
type streamedCalls struct {
	byIndex map[int64]*streamedCall
	inOrder []*streamedCall
}

func (s *streamedCalls) read(event gjson.Result) {
	s.add(event, "content_block.name", "delta.partial_json")
	for _, piece := range all(event, "choices.delta.tool_calls") {
		s.add(piece, "function.name", "function.arguments")
	}
}

func (s *streamedCalls) add(piece gjson.Result, namePath, argumentsPath string) {
	name, arguments := piece.Get(namePath).Str, piece.Get(argumentsPath).Str
	if name == "" && arguments == "" {
		return
	}
	index := piece.Get("index").Int()
	if s.byIndex[index] == nil {
		s.byIndex[index] = new(streamedCall)
		s.inOrder = append(s.inOrder, s.byIndex[index])
	}
	s.byIndex[index].name.WriteString(name)
	s.byIndex[index].arguments.WriteString(arguments)
}

// readUsage keeps the highest counts, as a stream reports running totals.
func (a *answer) readUsage(v gjson.Result) {
	for _, usage := range all(v, "usage", "message.usage", "response.usage") {
		a.hasUsage = true
		a.inputTokens = max(a.inputTokens, usage.Get("input_tokens").Num, usage.Get("prompt_tokens").Num)
		a.outputTokens = max(a.outputTokens, usage.Get("output_tokens").Num, usage.Get("completion_tokens").Num)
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
