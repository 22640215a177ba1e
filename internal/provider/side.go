package provider

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"

	"github.com/tidwall/gjson"
)

// Gateways call these routes beside a model, to count, cache or screen a prompt.

func inputTokens(gjson.Result) object {
	return object{"object": "response.input_tokens", "input_tokens": defaultTokens}
}

func models(gjson.Result) object {
	return object{"object": "list", "data": []object{{"id": modelName, "object": "model", "created": 0, "owned_by": "mockryx"}}}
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
	for i := range min(inputs(request), 2048) {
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

func moderations(request gjson.Result) object {
	results := []object{}
	for range min(inputs(request), 2048) {
		results = append(results, object{"flagged": false, "categories": object{}, "category_scores": object{}, "category_applied_input_types": object{}})
	}
	return object{"id": newID("modr-"), "model": modelName, "results": results}
}
