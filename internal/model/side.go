package model

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
)

// Gateways call these routes beside a model, to count, cache or screen a prompt.

// maxInputs bounds the answer to a request with very many inputs.
const maxInputs = 2048

// counted answers a request to count tokens, under the name that its API uses.
func counted(name string) func(gjson.Result) object {
	return func(gjson.Result) object { return object{name: defaultTokens} }
}

func inputTokens(gjson.Result) object {
	return object{"object": "response.input_tokens", "input_tokens": defaultTokens}
}

func compaction(gjson.Result) object {
	return object{
		"id": newID("resp_"), "object": "response.compaction", "created_at": time.Now().Unix(), "usage": responses{}.usage(Usage{}.counts()),
		"output": []object{{"type": "compaction", "id": newID("cmp_"), "encrypted_content": signature}},
	}
}

// model has the members of OpenAI, Anthropic and Gemini at once, since they share the path.
func model(gjson.Result) object {
	return object{
		"id": modelName, "object": "model", "created": 0, "owned_by": "mockryx",
		"type": "model", "display_name": modelName, "created_at": "1970-01-01T00:00:00Z",
		"name": "models/" + modelName,
	}
}

func models(request gjson.Result) object {
	all := []object{model(request)}
	return object{"object": "list", "data": all, "has_more": false, "models": all}
}

// inputs counts the texts of a request. A list of numbers is one text, as tokens.
func inputs(request gjson.Result) int {
	if input := request.Get("input"); input.IsArray() && input.Get("0").Type != gjson.Number {
		return len(input.Array())
	}
	return 1
}

// vector points anywhere, so that a semantic cache takes no two prompts for one.
func vector(size int64) []float32 {
	if size <= 0 || size > 4096 {
		size = 256
	}
	values := make([]float32, size)
	for i := range values {
		values[i] = rand.Float32() - 0.5
	}
	return values
}

func embeddings(request gjson.Result) object {
	data := []object{}
	for i := range min(inputs(request), maxInputs) {
		values := vector(request.Get("dimensions").Int())
		item := object{"object": "embedding", "index": i, "embedding": values}
		if request.Get("encoding_format").Str == "base64" {
			packed, _ := binary.Append(nil, binary.LittleEndian, values) // floats have a fixed size
			item["embedding"] = base64.StdEncoding.EncodeToString(packed)
		}
		data = append(data, item)
	}
	return object{"object": "list", "model": modelName, "data": data, "usage": object{"prompt_tokens": defaultTokens, "total_tokens": defaultTokens}}
}

func geminiEmbedding(request gjson.Result) object {
	return object{"embedding": object{"values": vector(request.Get("outputDimensionality").Int())}}
}

func geminiEmbeddings(request gjson.Result) object {
	all, requests := []any{}, request.Get("requests").Array()
	for _, one := range requests[:min(len(requests), maxInputs)] {
		all = append(all, geminiEmbedding(one)["embedding"])
	}
	return object{"embeddings": all}
}

func moderations(request gjson.Result) object {
	results := []object{}
	for range min(inputs(request), maxInputs) {
		results = append(results, object{"flagged": false, "categories": object{}, "category_scores": object{}, "category_applied_input_types": object{}})
	}
	return object{"id": newID("modr-"), "model": modelName, "results": results}
}

func batch(gjson.Result) object {
	now := time.Now().UTC()
	return object{
		"id": newID("msgbatch_"), "type": "message_batch", "processing_status": "in_progress",
		"request_counts": object{"processing": 1, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0},
		"created_at":     now.Format(time.RFC3339), "expires_at": now.Add(24 * time.Hour).Format(time.RFC3339),
		"ended_at": nil, "archived_at": nil, "cancel_initiated_at": nil, "results_url": nil,
	}
}

// interaction has its text under both the older and the newer name of the list.
func interaction(gjson.Result) object {
	said := []object{{"type": "text", "text": DefaultText}}
	return object{
		"id": newID("v1_"), "object": "interaction", "model": modelName, "status": "completed", "role": "model",
		"outputs": said, "steps": []object{{"type": "model_output", "content": said}},
		"usage": object{"total_input_tokens": defaultTokens, "total_output_tokens": defaultTokens, "total_tokens": 2 * defaultTokens},
	}
}

func file(gjson.Result) object {
	return object{
		"id": newID("file-"), "object": "file", "bytes": 1, "created_at": time.Now().Unix(),
		"filename": "notes.txt", "purpose": "user_data", "status": "processed",
	}
}

func reranking(request gjson.Result) object {
	results := []object{}
	for i := range min(request.Get("documents.#").Int(), maxInputs) {
		results = append(results, object{"index": i, "relevance_score": 0.5})
	}
	return object{"id": newID(""), "results": results, "meta": object{"billed_units": object{"search_units": 1}}}
}

func transcript(gjson.Result) object { return object{"text": DefaultText} }

// silence is one frame of MP3.
func silence() Response {
	frame := append([]byte{0xff, 0xfb, 0x90, 0x64}, make([]byte, 413)...)
	return Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"audio/mpeg"}}, Parts: [][]byte{frame}}
}
