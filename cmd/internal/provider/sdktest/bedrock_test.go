package sdktest

import (
	"context"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	bedrock "github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/tidwall/gjson"
)

var (
	bedrockModel  = new("arn:aws:bedrock:us-east-1:000000000000:inference-profile/claude")
	bedrockPrompt = []types.Message{{Role: "user", Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: marker}}}}
)

// bedrockClient loads no configuration, so it looks nowhere for credentials.
func bedrockClient(url string) *bedrock.Client {
	return bedrock.New(bedrock.Options{
		Region: "us-east-1", BaseEndpoint: &url, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: placeholder, SecretAccessKey: placeholder}, nil
		}),
	})
}

func bedrockFailure(err error) reading {
	if _, ok := errors.AsType[*types.ThrottlingException](err); ok {
		return reading{Status: 429}
	}
	if _, ok := errors.AsType[*types.ServiceUnavailableException](err); ok {
		return reading{Status: 503}
	}
	return reading{Broken: true}
}

func readConverse(t *testing.T, url string, streamed bool) reading {
	if streamed {
		return readConverseStream(t, url)
	}
	out, err := bedrockClient(url).Converse(t.Context(), &bedrock.ConverseInput{ModelId: bedrockModel, Messages: bedrockPrompt})
	if err != nil {
		return bedrockFailure(err)
	}
	r := reading{In: int64(*out.Usage.InputTokens), Out: int64(*out.Usage.OutputTokens)}
	for _, block := range out.Output.(*types.ConverseOutputMemberMessage).Value.Content {
		switch block := block.(type) {
		case *types.ContentBlockMemberText:
			r.Text += block.Value
		case *types.ContentBlockMemberReasoningContent:
			r.Reasoning += *block.Value.(*types.ReasoningContentBlockMemberReasoningText).Value.Text
		case *types.ContentBlockMemberToolUse:
			input, _ := block.Value.Input.MarshalSmithyDocument()
			r.Tools = append(r.Tools, *block.Value.Name+" "+gjson.GetBytes(input, `@pretty:{"sortKeys":true}|@ugly`).Raw)
		}
	}
	checkEnding(t, r, string(out.StopReason), "end_turn", "tool_use")
	return r
}

func readConverseStream(t *testing.T, url string) (r reading) {
	out, err := bedrockClient(url).ConverseStream(t.Context(), &bedrock.ConverseStreamInput{ModelId: bedrockModel, Messages: bedrockPrompt})
	if err != nil {
		return bedrockFailure(err)
	}
	stream := out.GetStream()
	defer stream.Close()
	var ending types.StopReason
	for event := range stream.Events() {
		switch event := event.(type) {
		case *types.ConverseStreamOutputMemberContentBlockStart:
			r.Tools = append(r.Tools, *event.Value.Start.(*types.ContentBlockStartMemberToolUse).Value.Name+" ")
		case *types.ConverseStreamOutputMemberContentBlockDelta:
			r.addDelta(event.Value.Delta)
		case *types.ConverseStreamOutputMemberMessageStop:
			ending = event.Value.StopReason
		case *types.ConverseStreamOutputMemberMetadata:
			r.In, r.Out = int64(*event.Value.Usage.InputTokens), int64(*event.Value.Usage.OutputTokens)
		}
	}
	// The SDK reports no error for a stream that is cut between frames.
	if stream.Err() != nil || ending == "" {
		return bedrockFailure(stream.Err())
	}
	checkEnding(t, r, string(ending), "end_turn", "tool_use")
	return r
}

func (r *reading) addDelta(delta types.ContentBlockDelta) {
	switch delta := delta.(type) {
	case *types.ContentBlockDeltaMemberText:
		r.Text += delta.Value
	case *types.ContentBlockDeltaMemberToolUse:
		r.Tools[len(r.Tools)-1] += *delta.Value.Input
	case *types.ContentBlockDeltaMemberReasoningContent:
		if text, ok := delta.Value.(*types.ReasoningContentBlockDeltaMemberText); ok {
			r.Reasoning += text.Value
		}
	}
}

func TestBedrockOtherRoutes(t *testing.T) {
	client, ctx, body := bedrockClient(start(t, `{"chunks":["a","b"]}`)), t.Context(), []byte(`{"prompt":"`+marker+`"}`)
	count, err := client.CountTokens(ctx, &bedrock.CountTokensInput{
		ModelId: bedrockModel, Input: &types.CountTokensInputMemberConverse{Value: types.ConverseTokensRequest{Messages: bedrockPrompt}},
	})
	if err != nil || aws.ToInt32(count.InputTokens) != 10 {
		t.Errorf("count = %+v, %v", count, err)
	}
	whole, err := client.InvokeModel(ctx, &bedrock.InvokeModelInput{ModelId: bedrockModel, Body: body})
	if err != nil || gjson.GetBytes(whole.Body, "content.0.text").Str != "ab" {
		t.Errorf("invoke = %+v, %v", whole, err)
	}
	out, err := client.InvokeModelWithResponseStream(ctx, &bedrock.InvokeModelWithResponseStreamInput{ModelId: bedrockModel, Body: body})
	if err != nil {
		t.Fatal(err)
	}
	stream, text := out.GetStream(), ""
	defer stream.Close()
	for event := range stream.Events() {
		text += gjson.GetBytes(event.(*types.ResponseStreamMemberChunk).Value.Bytes, "delta.text").Str
	}
	if text != "ab" || stream.Err() != nil {
		t.Errorf("streamed invoke = %q, %v", text, stream.Err())
	}
}
