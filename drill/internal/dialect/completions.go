package dialect

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// completions is OpenAI's legacy Completions API.
var completions = &Dialect{
	Name: "completions", Title: "legacy Completions", Path: "/v1/completions", Bearer: true, Drops: []string{"tools"},
	azure:     azureDeployment + "/completions",
	translate: func(request object) { flatten(request, "prompt") }, read: readCompletions,
	places: []string{"user", answerText},
	fields: map[string]field{
		"list_item": secondItem("prompt"), "suffix": at("suffix"), "stop": listAt("stop"), "user_id": at("user"),
		answerChoice: func(request object, _ string) { request["n"] = 2 },
	},
}

// flatten puts all the text of a request's turns into one member.
func flatten(request object, key string) {
	var texts []string
	var gather func(node any)
	gather = func(node any) {
		switch node := node.(type) {
		case string:
			texts = append(texts, node)
		case []any:
			for _, item := range node {
				gather(item)
			}
		case object:
			for _, name := range slices.Sorted(maps.Keys(node)) {
				if name != "role" && name != "type" {
					gather(node[name])
				}
			}
		}
	}
	gather([]any{request["system"], request["messages"]})
	toChat(request)
	delete(request, "messages")
	request[key] = strings.Join(texts, "\n")
}

// secondItem makes a list of a text, with the payload after it.
func secondItem(key string) field {
	return func(request object, payload string) { request[key] = []any{request[key], payload} }
}

func readCompletions(r *reader, d gjson.Result) bool {
	for _, choice := range d.Get("choices").Array() {
		r.write(slot{choice: readChoice(r, choice)}, choice.Get("text"))
	}
	return d.Get("choices").IsArray() && !d.Get("choices.0.message").Exists() && !d.Get("choices.0.delta").Exists()
}
