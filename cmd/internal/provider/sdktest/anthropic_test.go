package sdktest

import (
	"errors"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func anthropicClient(url string) anthropic.Client {
	return anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(url), option.WithAPIKey(placeholder), option.WithMaxRetries(0))
}

func readMessages(t *testing.T, url string, streamed bool) reading {
	client := anthropicClient(url)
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
		r.Reasoning += block.Thinking
		if block.Type == "tool_use" {
			r.Tools = append(r.Tools, block.Name+" "+string(block.Input))
		}
	}
	checkEnding(t, r, string(message.StopReason), "end_turn", "tool_use")
	return r
}

func TestAnthropicSideRoutes(t *testing.T) {
	client := anthropicClient(start(t, "{}"))
	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{
		Model: "claude-haiku", Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(marker))},
	})
	if err != nil || count.InputTokens != 10 {
		t.Errorf("count = %+v, %v", count, err)
	}
}
