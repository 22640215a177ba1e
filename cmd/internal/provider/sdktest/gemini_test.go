package sdktest

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"google.golang.org/genai"
)

func geminiModels(t *testing.T, url string) *genai.Models {
	t.Helper()
	client, err := genai.NewClient(t.Context(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: placeholder, HTTPClient: new(http.Client), HTTPOptions: genai.HTTPOptions{BaseURL: url},
	})
	if err != nil {
		t.Fatal(err)
	}
	return client.Models
}

func readGemini(t *testing.T, url string, streamed bool) (r reading) {
	models := geminiModels(t, url)
	chunks := func(yield func(*genai.GenerateContentResponse, error) bool) {
		yield(models.GenerateContent(t.Context(), "flash", genai.Text(marker), nil))
	}
	if streamed {
		chunks = models.GenerateContentStream(t.Context(), "flash", genai.Text(marker), nil)
	}
	var ending genai.FinishReason
	for chunk, err := range chunks {
		if refusal, ok := errors.AsType[genai.APIError](err); ok && refusal.Status != "" {
			return reading{Status: refusal.Code}
		}
		if err != nil {
			return reading{Broken: true}
		}
		for _, part := range chunk.Candidates[0].Content.Parts {
			switch {
			case part.FunctionCall != nil:
				args, _ := json.Marshal(part.FunctionCall.Args)
				r.Tools = append(r.Tools, part.FunctionCall.Name+" "+string(args))
			case part.Thought:
				r.Reasoning += part.Text
			default:
				r.Text += part.Text
			}
		}
		if u := chunk.UsageMetadata; u != nil {
			r.In, r.Out = int64(u.PromptTokenCount), int64(u.CandidatesTokenCount)
		}
		ending = chunk.Candidates[0].FinishReason
	}
	checkEnding(t, r, string(ending), "STOP", "STOP")
	return r
}

func TestGeminiSideRoutes(t *testing.T) {
	models, ctx := geminiModels(t, start(t, "{}")), t.Context()
	if count, err := models.CountTokens(ctx, "flash", genai.Text("a"), nil); err != nil || count.TotalTokens != 10 {
		t.Errorf("count = %+v, %v", count, err)
	}
	vectors, err := models.EmbedContent(ctx, "embedding", genai.Text("a"), &genai.EmbedContentConfig{OutputDimensionality: new(int32(8))})
	if err != nil || len(vectors.Embeddings) != 1 || len(vectors.Embeddings[0].Values) != 8 {
		t.Errorf("embeddings = %+v, %v", vectors, err)
	}
	if model, err := models.Get(ctx, "flash", nil); err != nil || model.Name == "" {
		t.Errorf("model = %+v, %v", model, err)
	}
}
