package model

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const healthPath = "/healthz"

// A speaker puts an answer, or an error, into one API's JSON.
type speaker interface {
	whole(a answer) object
	failure(status int, message string) object
}

// A dialect is the speaker of a model API, which can stream too.
type dialect interface {
	speaker
	stream(a answer) stream
}

// A streaming says who decides whether a route streams.
type streaming int

const (
	ifAsked streaming = iota // the body's "stream"
	always
	never
)

// A route is the end of a path, since gateways and clouds put prefixes of their own before it.
// It has a dialect if it generates, and else a plain answer, sound or the MCP server.
type route struct {
	suffix    string
	dialect   dialect
	streaming streaming
	side      func(request gjson.Result) object
	sound     bool
	mcp       bool
	// modelAfter precedes the model's name, if that is in the path.
	modelAfter string
}

const (
	geminiModel  = "/models/"
	bedrockModel = "/model/"
	azureModel   = "/deployments/"
)

// The first row that fits counts.
var routes = []route{
	{suffix: "/messages", dialect: messages{}},
	{suffix: "/chat/completions", dialect: chat{}, modelAfter: azureModel},
	{suffix: "/completions", dialect: completions{}, modelAfter: azureModel},
	{suffix: "/responses", dialect: responses{}, modelAfter: azureModel},
	{suffix: ":generateContent", dialect: gemini{}, streaming: never, modelAfter: geminiModel},
	{suffix: ":streamGenerateContent", dialect: gemini{}, streaming: always, modelAfter: geminiModel},
	{suffix: ":rawPredict", dialect: messages{}, streaming: never, modelAfter: geminiModel},
	{suffix: ":streamRawPredict", dialect: messages{}, streaming: always, modelAfter: geminiModel},
	{suffix: "/converse", dialect: converse{}, streaming: never, modelAfter: bedrockModel},
	{suffix: "/converse-stream", dialect: converse{}, streaming: always, modelAfter: bedrockModel},
	{suffix: "/invoke", dialect: invoke{}, streaming: never, modelAfter: bedrockModel},
	{suffix: "/invoke-with-response-stream", dialect: invoke{}, streaming: always, modelAfter: bedrockModel},

	{suffix: "/messages/count_tokens", side: counted("input_tokens")},
	{suffix: "/responses/input_tokens", side: inputTokens},
	{suffix: "/responses/compact", side: compaction},
	{suffix: "/embeddings", side: embeddings, modelAfter: azureModel},
	{suffix: "/moderations", side: moderations},
	{suffix: "/messages/batches", side: batch},
	{suffix: "/interactions", side: interaction},
	{suffix: "/files", side: file},
	{suffix: "/rerank", side: reranking},
	{suffix: "/audio/transcriptions", side: transcript, modelAfter: azureModel},
	{suffix: "/audio/speech", sound: true, modelAfter: azureModel},
	{suffix: "/models", side: models},
	{suffix: ":countTokens", side: counted("totalTokens"), modelAfter: geminiModel},
	{suffix: ":embedContent", side: geminiEmbedding, modelAfter: geminiModel},
	{suffix: ":batchEmbedContents", side: geminiEmbeddings, modelAfter: geminiModel},
	{suffix: "/count-tokens", side: counted("inputTokens"), modelAfter: bedrockModel},

	{suffix: "/mcp", mcp: true},
}

// Routes returns the end of each path that is served, in the order in which they are tried.
func Routes() (suffixes []string) {
	for _, r := range routes {
		suffixes = append(suffixes, r.suffix)
	}
	return suffixes
}

func routeOf(method, path string) route {
	path = strings.TrimRight(path, "/")
	for _, r := range routes {
		if strings.HasSuffix(path, r.suffix) {
			return r
		}
	}
	if method == http.MethodGet && strings.Contains(path, "/models/") {
		return route{side: model, modelAfter: "/models/"}
	}
	return route{}
}

func (to route) generates(method string) bool { return to.dialect != nil && method == http.MethodPost }

func (to route) streams(r Call) bool {
	return to.streaming == always || to.streaming == ifAsked && gjson.Get(r.Body, "stream").Type == gjson.True
}

// modelOf returns the model that a call names, in its path or else in its body.
func (to route) modelOf(r Call) string {
	path := strings.TrimSuffix(strings.TrimRight(r.URL.Path, "/"), to.suffix)
	if at := strings.LastIndex(path, to.modelAfter); to.modelAfter != "" && at >= 0 {
		return path[at+len(to.modelAfter):]
	}
	return gjson.Get(r.Body, "model").String()
}
