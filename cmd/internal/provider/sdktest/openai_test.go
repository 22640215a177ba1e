package sdktest

import (
	"errors"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"
)

func openAIClient(url string) openai.Client {
	return openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(placeholder), option.WithMaxRetries(0))
}

func azureClient(url string) openai.Client {
	return openai.NewClient(azure.WithEndpoint(url, "2025-04-01-preview"), azure.WithAPIKey(placeholder), azure.WithUnsafeAllowHTTP(), option.WithMaxRetries(0))
}

// through gives one of OpenAI's APIs a client.
func through(client func(url string) openai.Client, read func(*testing.T, openai.Client, bool) reading) reader {
	return func(t *testing.T, url string, streamed bool) reading { return read(t, client(url), streamed) }
}

func openAIFailure(err error) reading {
	if refusal, ok := errors.AsType[*openai.Error](err); ok && refusal.Type != "" {
		return reading{Status: refusal.StatusCode}
	}
	return reading{Broken: true}
}

func readChat(t *testing.T, client openai.Client, streamed bool) reading {
	params := openai.ChatCompletionNewParams{Model: "gpt-4o", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(marker)}}
	if streamed {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	var completion *openai.ChatCompletion
	var reasoning string // the SDK has no field for it
	var err error
	if streamed {
		stream := client.Chat.Completions.NewStreaming(t.Context(), params)
		defer stream.Close()
		var joined openai.ChatCompletionAccumulator
		for stream.Next() {
			reasoning += gjson.Get(stream.Current().RawJSON(), "choices.0.delta.reasoning_content").Str
			if !joined.AddChunk(stream.Current()) {
				t.Fatalf("the SDK refused the chunk %s", stream.Current().RawJSON())
			}
		}
		completion, err = &joined.ChatCompletion, stream.Err()
	} else {
		completion, err = client.Chat.Completions.New(t.Context(), params)
	}
	if err != nil {
		return openAIFailure(err)
	}
	choice := completion.Choices[0]
	reasoning += gjson.Get(choice.Message.RawJSON(), "reasoning_content").Str
	r := reading{Text: choice.Message.Content, Reasoning: reasoning, In: completion.Usage.PromptTokens, Out: completion.Usage.CompletionTokens}
	for _, call := range choice.Message.ToolCalls {
		r.Tools = append(r.Tools, call.Function.Name+" "+call.Function.Arguments)
	}
	checkEnding(t, r, choice.FinishReason, "stop", "tool_calls")
	return r
}

func readResponses(t *testing.T, client openai.Client, streamed bool) reading {
	params := responses.ResponseNewParams{Model: "gpt-4o", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(marker)}}
	response, deltas := new(responses.Response), ""
	var err error
	if streamed {
		stream := client.Responses.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			switch event := stream.Current(); event.Type {
			case "response.completed":
				response = &event.Response
			case "response.output_text.delta", "response.reasoning_summary_text.delta":
				deltas += event.Delta
			}
		}
		err = stream.Err()
	} else {
		response, err = client.Responses.New(t.Context(), params)
	}
	if err != nil {
		return openAIFailure(err)
	}
	r := reading{Text: response.OutputText(), In: response.Usage.InputTokens, Out: response.Usage.OutputTokens}
	for _, item := range response.Output {
		for _, summary := range item.AsReasoning().Summary {
			r.Reasoning += summary.Text
		}
		if call := item.AsFunctionCall(); item.Type == "function_call" {
			r.Tools = append(r.Tools, call.Name+" "+call.Arguments)
		}
	}
	if streamed && deltas != r.Reasoning+r.Text {
		t.Errorf("the deltas say %q, and the last event %q", deltas, r.Reasoning+r.Text)
	}
	checkEnding(t, r, string(response.Status), "completed", "completed")
	return r
}

func readCompletions(t *testing.T, client openai.Client, streamed bool) (r reading) {
	params := openai.CompletionNewParams{Model: "davinci", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String(marker)}}
	var ending string
	add := func(c openai.Completion) {
		r.In, r.Out = c.Usage.PromptTokens, c.Usage.CompletionTokens
		for _, choice := range c.Choices {
			r.Text += choice.Text
			ending += string(choice.FinishReason)
		}
	}
	if streamed {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream := client.Completions.NewStreaming(t.Context(), params)
		defer stream.Close()
		for stream.Next() {
			add(stream.Current())
		}
		if stream.Err() != nil {
			return openAIFailure(stream.Err())
		}
	} else {
		completion, err := client.Completions.New(t.Context(), params)
		if err != nil {
			return openAIFailure(err)
		}
		add(*completion)
	}
	checkEnding(t, r, ending, "stop", "")
	return r
}

func TestOpenAISideRoutes(t *testing.T) {
	url, ctx := start(t, "{}"), t.Context()
	for name, client := range map[string]openai.Client{"OpenAI": openAIClient(url), "Azure": azureClient(url)} {
		vectors, err := client.Embeddings.New(ctx, openai.EmbeddingNewParams{
			Model: "small", Dimensions: openai.Int(8), Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b"}},
		})
		if err != nil || len(vectors.Data) != 2 || len(vectors.Data[1].Embedding) != 8 {
			t.Errorf("%s: embeddings = %+v, %v", name, vectors, err)
		}
		verdicts, err := client.Moderations.New(ctx, openai.ModerationNewParams{Input: openai.ModerationNewParamsInputUnion{OfString: openai.String("a")}})
		if err != nil || len(verdicts.Results) != 1 {
			t.Errorf("%s: moderations = %+v, %v", name, verdicts, err)
		}
		if list, err := client.Models.List(ctx); err != nil || len(list.Data) != 1 {
			t.Errorf("%s: models = %+v, %v", name, list, err)
		}
		if model, err := client.Models.Get(ctx, "gpt-4o"); err != nil || model.ID == "" {
			t.Errorf("%s: model = %+v, %v", name, model, err)
		}
		if compacted, err := client.Responses.Compact(ctx, responses.ResponseCompactParams{Model: "gpt-4o"}); err != nil || len(compacted.Output) != 1 {
			t.Errorf("%s: compaction = %+v, %v", name, compacted, err)
		}
	}
}
