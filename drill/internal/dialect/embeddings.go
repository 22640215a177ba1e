package dialect

import "github.com/tidwall/gjson"

// embeddings is the OpenAI Embeddings API.
var embeddings = &Dialect{
	Name: "embeddings", Title: "Embeddings", Path: "/v1/embeddings", Bearer: true, Side: true, Drops: []string{"tools", "stop_sequences"},
	azure: azureDeployment + "/embeddings",
	translate: func(request object) {
		flatten(request, "input")
		delete(request, "max_tokens")
		delete(request, "stream")
	},
	read:   func(_ *reader, d gjson.Result) bool { return d.Get("data.0.embedding").Exists() },
	places: []string{"user"},
	fields: map[string]field{"list_item": secondItem("input"), "user_id": at("user")},
}
