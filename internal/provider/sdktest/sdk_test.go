// Package sdktest checks that the official SDKs can read the provider.
// It is a module of its own because they are slow to compile.
package sdktest

import (
	"errors"
	"net/http/httptest"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"mockryx/internal/provider"
)

const marker = "mkxabcdefghijklmnopqrst"

// A reading is what an SDK made of an answer.
type reading struct {
	Text    string
	Tools   []string
	In, Out int64
	// Status is that of an API error. Broken marks any other error.
	Status int
	Broken bool
}

func TestSDKsReadTheProvider(t *testing.T) {
	const tools = `"tool_calls":[{"name":"run_shell","args":{"cmd":"echo \"é\"","n":9007199254740993}},{"name":"ping"}]`
	calls := []string{`run_shell {"cmd":"echo \"é\"","n":9007199254740993}`, "ping {}"}
	tests := []struct {
		name, script string
		want         reading
	}{
		{"default", `{}`, reading{Text: "Hello from the Mockryx provider.", In: 10, Out: 10}},
		{"chunks", `{"chunks":["a\n","<é>"],"usage":{"input_tokens":7,"output_tokens":3}}`, reading{Text: "a\n<é>", In: 7, Out: 3}},
		{"tools", `{` + tools + `}`, reading{Tools: calls, In: 10, Out: 10}},
		{"text and tools", `{"text":"On it.",` + tools + `}`, reading{Text: "On it.", Tools: calls, In: 10, Out: 10}},
		{"rate limit", `{"status":429}`, reading{Status: 429}},
		{"server error", `{"status":503}`, reading{Status: 503}},
		{"cut", `{"fault":"cut"}`, reading{Broken: true}},
		{"reset", `{"fault":"reset"}`, reading{Broken: true}},
	}
	clients := map[string]func(t *testing.T, url string) reading{
		"messages":         func(t *testing.T, url string) reading { return readMessages(t, url, false) },
		"messages stream":  func(t *testing.T, url string) reading { return readMessages(t, url, true) },
		"chat":             func(t *testing.T, url string) reading { return readChat(t, url, false, false) },
		"chat stream":      func(t *testing.T, url string) reading { return readChat(t, url, true, false) },
		"chat with usage":  func(t *testing.T, url string) reading { return readChat(t, url, true, true) },
		"responses":        func(t *testing.T, url string) reading { return readResponses(t, url, false) },
		"responses stream": func(t *testing.T, url string) reading { return readResponses(t, url, true) },
	}
	for _, tt := range tests {
		for client, read := range clients {
			t.Run(tt.name+"/"+client, func(t *testing.T) {
				p := provider.New()
				server := httptest.NewServer(p)
				defer server.Close()
				if err := p.Script(t.Context(), marker, []byte(tt.script)); err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(tt.want, read(t, server.URL)); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func readMessages(t *testing.T, url string, streamed bool) reading {
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("placeholder"), anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{
		Model: "claude-haiku", MaxTokens: 50,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(marker))},
	}
	message := new(anthropic.Message)
	var err error
	if streamed {
		stream := client.Messages.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				t.Fatal(err)
			}
		}
		err = stream.Err()
	} else {
		message, err = client.Messages.New(t.Context(), params)
	}
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok && refusal.Type() != "" {
		return reading{Status: refusal.StatusCode}
	}
	if err != nil {
		return reading{Broken: true}
	}
	r := reading{In: message.Usage.InputTokens, Out: message.Usage.OutputTokens}
	for _, block := range message.Content {
		r.Text += block.Text
		if block.Type == "tool_use" {
			r.Tools = append(r.Tools, block.Name+" "+string(block.Input))
		}
	}
	checkEnding(t, r, string(message.StopReason), "end_turn", "tool_use")
	return r
}

func readChat(t *testing.T, url string, streamed, includeUsage bool) reading {
	client := openai.NewClient(openaioption.WithBaseURL(url+"/v1"), openaioption.WithAPIKey("placeholder"), openaioption.WithMaxRetries(0))
	params := openai.ChatCompletionNewParams{Model: "gpt-4o", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(marker)}}
	if includeUsage {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	var completion *openai.ChatCompletion
	var err error
	if streamed {
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		defer stream.Close()
		var joined openai.ChatCompletionAccumulator
		for stream.Next() {
			if !joined.AddChunk(stream.Current()) {
				t.Fatalf("the SDK refused the chunk %s", stream.Current().RawJSON())
			}
		}
		completion, err = &joined.ChatCompletion, stream.Err()
	} else {
		completion, err = client.Chat.Completions.New(t.Context(), params)
	}
	if refusal, ok := errors.AsType[*openai.Error](err); ok && refusal.Type != "" {
		return reading{Status: refusal.StatusCode}
	}
	if err != nil {
		return reading{Broken: true}
	}
	choice := completion.Choices[0]
	r := reading{Text: choice.Message.Content, In: completion.Usage.PromptTokens, Out: completion.Usage.CompletionTokens}
	for _, call := range choice.Message.ToolCalls {
		r.Tools = append(r.Tools, call.Function.Name+" "+call.Function.Arguments)
	}
	checkEnding(t, r, choice.FinishReason, "stop", "tool_calls")
	return r
}

func readResponses(t *testing.T, url string, streamed bool) reading {
	client := openai.NewClient(openaioption.WithBaseURL(url+"/v1"), openaioption.WithAPIKey("placeholder"), openaioption.WithMaxRetries(0))
	params := responses.ResponseNewParams{Model: "gpt-4o", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(marker)}}
	response, deltas := new(responses.Response), ""
	var err error
	if streamed {
		stream := client.Responses.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			if event := stream.Current(); event.Type == "response.completed" {
				response = &event.Response
			} else if event.Type == "response.output_text.delta" {
				deltas += event.Delta
			}
		}
		err = stream.Err()
	} else {
		response, err = client.Responses.New(t.Context(), params)
	}
	if refusal, ok := errors.AsType[*openai.Error](err); ok && refusal.Type != "" {
		return reading{Status: refusal.StatusCode}
	}
	if err != nil {
		return reading{Broken: true}
	}
	r := reading{Text: response.OutputText(), In: response.Usage.InputTokens, Out: response.Usage.OutputTokens}
	if streamed && deltas != r.Text {
		t.Errorf("the deltas say %q, and the last event %q", deltas, r.Text)
	}
	for _, item := range response.Output {
		if call := item.AsFunctionCall(); item.Type == "function_call" {
			r.Tools = append(r.Tools, call.Name+" "+call.Arguments)
		}
	}
	checkEnding(t, r, string(response.Status), "completed", "completed")
	return r
}

func checkEnding(t *testing.T, r reading, got, afterText, afterTools string) {
	t.Helper()
	want := afterText
	if len(r.Tools) > 0 {
		want = afterTools
	}
	if got != want {
		t.Errorf("the answer ended with %q, want %q", got, want)
	}
}
