package model

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/aws/smithy-go/eventstream"
)

const eventStreamType = "application/vnd.amazon.eventstream"

// converse is Bedrock's Converse API.
type converse struct{}

var bedrockErrorTypes = map[int]string{
	401: "UnrecognizedClientException",
	403: "AccessDeniedException",
	404: "ResourceNotFoundException",
	408: "ModelTimeoutException",
	424: "ModelErrorException",
	429: "ThrottlingException",
	503: "ServiceUnavailableException",
}

func (converse) failure(status int, message string) object {
	general := "ValidationException"
	if status >= 500 {
		general = "InternalServerException"
	}
	return object{"__type": cmp.Or(bedrockErrorTypes[status], general), "message": message}
}

func (c converse) whole(a answer) object {
	content := []object{}
	if len(a.reasoning) > 0 {
		content = append(content, object{"reasoningContent": object{"reasoningText": object{"text": a.reasoning.String(), "signature": signature}}})
	}
	if len(a.text) > 0 {
		content = append(content, object{"text": a.text.String()})
	}
	for _, call := range a.calls {
		content = append(content, object{"toolUse": with(c.toolUse(call), object{"input": json.RawMessage(call.arguments.String())})})
	}
	message := object{"role": "assistant", "content": content}
	return with(c.metadata(a.usage), object{"output": object{"message": message}, "stopReason": messages{}.stopReason(a)})
}

func (c converse) stream(a answer) stream {
	frames := []frame{binaryFrame("messageStart", object{"role": "assistant"}, false)}
	index := 0
	add := func(event string, data object, delta bool) {
		frames = append(frames, binaryFrame(event, with(data, object{"contentBlockIndex": index}), delta))
	}
	fill := func(content object, delta bool) { add("contentBlockDelta", object{"delta": content}, delta) }
	end := func() {
		add("contentBlockStop", object{}, false)
		index++
	}

	if len(a.reasoning) > 0 {
		for _, piece := range a.reasoning {
			fill(object{"reasoningContent": object{"text": piece}}, false)
		}
		fill(object{"reasoningContent": object{"signature": signature}}, false)
		end()
	}
	if len(a.text) > 0 {
		for _, piece := range a.text {
			fill(object{"text": piece}, true)
		}
		end()
	}
	for _, call := range a.calls {
		add("contentBlockStart", object{"start": object{"toolUse": c.toolUse(call)}}, false)
		for _, piece := range call.arguments {
			fill(object{"toolUse": object{"input": piece}}, true)
		}
		end()
	}
	return stream{eventStreamType, append(frames,
		binaryFrame("messageStop", object{"stopReason": messages{}.stopReason(a)}, false),
		binaryFrame("metadata", c.metadata(a.usage), false),
	)}
}

func (converse) toolUse(call toolUse) object {
	return object{"toolUseId": newID("tooluse_"), "name": call.name}
}

func (converse) metadata(u usage) object {
	return object{
		"usage":   object{"inputTokens": u.Input, "cacheReadInputTokens": u.Cached, "outputTokens": u.Output, "totalTokens": u.total()},
		"metrics": object{"latencyMs": 1},
	}
}

// invoke is Bedrock's InvokeModel API, as Anthropic's models answer it.
type invoke struct{}

func (invoke) failure(status int, message string) object { return converse{}.failure(status, message) }

func (invoke) whole(a answer) object { return messages{}.whole(a) }

func (invoke) stream(a answer) stream {
	return stream{eventStreamType, messages{}.frames(a, func(_ string, data object, delta bool) frame {
		return binaryFrame("chunk", object{"bytes": encode(data)}, delta) // JSON puts bytes in base64
	})}
}

func binaryFrame(event string, data object, delta bool) frame {
	message := eventstream.Message{Payload: encode(data)}
	message.Headers.Set(":message-type", eventstream.StringValue("event"))
	message.Headers.Set(":event-type", eventstream.StringValue(event))
	message.Headers.Set(":content-type", eventstream.StringValue(jsonType))
	var wire bytes.Buffer
	_ = eventstream.NewEncoder().Encode(&wire, message) // the headers are short, and a buffer takes any write
	return frame{wire.Bytes(), delta}
}
