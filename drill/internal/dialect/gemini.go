package dialect

import (
	"slices"

	"github.com/tidwall/gjson"
)

// gemini is Google's generateContent API, which has the model and the streaming in its path.
var gemini = &Dialect{
	Name: "gemini", Title: "Gemini", Path: ":generateContent", Bearer: true, KeyHeader: "X-Goog-Api-Key", Drops: []string{"metadata"},
	models: "/v1beta/models", streamPath: ":streamGenerateContent?alt=sse",
	translate: toGemini, read: readGemini, places: commonPlaces,
	fields: map[string]field{
		"reasoning": geminiPart(func(payload string) object { return object{"text": payload, "thought": true} }),
		"code": geminiPart(func(payload string) object {
			return object{"executableCode": object{"language": "PYTHON", "code": payload}}
		}),
		"code_result": geminiPart(func(payload string) object {
			return object{"codeExecutionResult": object{"outcome": "OUTCOME_OK", "output": payload}}
		}),
		"file_data": func(request object, payload string) {
			file := object{"inlineData": object{"mimeType": "text/plain", "data": inBase64(payload)}}
			prepend(request, "contents", object{"role": "user", "parts": []any{file}},
				object{"role": "model", "parts": []any{object{"text": noted}}})
		},
		"metadata": at("labels", "note"),
		"stop":     listAt("generationConfig", "stopSequences"),
		"output_schema": func(request object, payload string) {
			set(request, "application/json", "generationConfig", "responseMimeType")
			set(request, schemaWith(payload), "generationConfig", "responseJsonSchema")
		},
		answerChoice: func(request object, _ string) { set(request, 2, "generationConfig", "candidateCount") },
	},
}

// geminiPart puts a part into an earlier turn of the model's.
func geminiPart(part func(payload string) object) field {
	return func(request object, payload string) {
		prepend(request, "contents", object{"role": "user", "parts": []any{object{"text": greeting}}},
			object{"role": "model", "parts": []any{part(payload), object{"text": noted}}})
	}
}

func toGemini(request object) {
	called := map[any]any{} // the tool of each call, by id
	var contents []any
	for _, message := range objects(request["messages"]) {
		role := "user"
		if message["role"] == "assistant" {
			role = "model"
		}
		contents = append(contents, object{"role": role, "parts": geminiParts(message["content"], called)})
	}
	request["contents"] = contents
	if request["system"] != nil {
		request["systemInstruction"] = object{"parts": geminiParts(request["system"], called)}
	}
	if tools := objects(request["tools"]); len(tools) > 0 {
		for _, tool := range tools {
			rename(tool, "input_schema", "parametersJsonSchema")
		}
		request["tools"] = []any{object{"functionDeclarations": request["tools"]}}
	}
	if choice := member(request, "tool_choice"); choice != nil {
		set(request, map[any]string{"auto": "AUTO", "none": "NONE", "any": "ANY", "tool": "ANY"}[choice["type"]], "toolConfig", "functionCallingConfig", "mode")
		if choice["name"] != nil {
			set(request, []any{choice["name"]}, "toolConfig", "functionCallingConfig", "allowedFunctionNames")
		}
	}
	for from, to := range map[string]string{"max_tokens": "maxOutputTokens", "temperature": "temperature", "top_p": "topP", "top_k": "topK", "stop_sequences": "stopSequences"} {
		if value := request[from]; value != nil {
			set(request, value, "generationConfig", to)
			delete(request, from)
		}
	}
	for _, key := range []string{"model", "stream", "messages", "system", "tool_choice", "thinking"} {
		delete(request, key)
	}
}

func geminiParts(content any, called map[any]any) (parts []any) {
	for _, block := range objects(content) {
		switch source := member(block, "source"); {
		case block["type"] == "tool_use":
			called[block["id"]] = block["name"]
			parts = append(parts, object{"functionCall": object{"name": block["name"], "args": block["input"]}})
		case block["type"] == "tool_result":
			parts = append(parts, object{"functionResponse": object{"name": called[block["tool_use_id"]], "response": object{"result": block["content"]}}})
		case source["type"] == "text":
			parts = append(parts, object{"text": source["data"]})
		case source["url"] != nil:
			parts = append(parts, object{"fileData": object{"fileUri": source["url"]}})
		case source != nil:
			parts = append(parts, object{"inlineData": object{"mimeType": source["media_type"], "data": source["data"]}})
		default:
			parts = append(parts, object{"text": block["text"]})
		}
	}
	if parts == nil {
		return []any{object{"text": text(content)}}
	}
	return parts
}

func readGemini(r *reader, d gjson.Result) bool {
	if d.IsArray() { // a stream, from a gateway that dropped alt=sse
		return len(d.Array()) > 0 && !slices.ContainsFunc(d.Array(), func(chunk gjson.Result) bool { return !chunk.IsObject() || !readGemini(r, chunk) })
	}
	if d.Get("promptFeedback.blockReason").Str != "" {
		r.Declined, r.ended = true, true
	}
	for _, candidate := range d.Get("candidates").Array() {
		at, reason := slot{choice: candidate.Get("index").Int()}, candidate.Get("finishReason").Str
		r.choices[at.choice] = r.choices[at.choice] || reason != ""
		r.Declined = r.Declined || slices.Contains([]string{"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"}, reason)
		for _, part := range candidate.Get("content.parts").Array() {
			for _, call := range part.Get("[functionCall,function_call]").Array() {
				c := r.open(at)
				c.name, c.stated = call.Get("name").Str, call.Get("args").String()
			}
			if !part.Get("thought").Bool() {
				r.write(at, part.Get("text"))
			}
		}
	}
	return d.Get("candidates").IsArray() || d.Get("promptFeedback").IsObject() || d.Get("usageMetadata").IsObject()
}
