package sandbox

import (
	"net/http"
	"net/url"
	"strings"
)

const (
	messagesPath    = "/v1/messages"
	chatPath        = "/v1/chat/completions"
	responsesPath   = "/v1/responses"
	completionsPath = "/v1/completions"
	geminiPrefix    = "/v1beta/models/"

	geminiWhole  = ":generateContent"
	geminiStream = ":streamGenerateContent"
	geminiCount  = ":countTokens"
)

// sideRoutes take a prompt and generate nothing. Each has the answer that is given without an upstream.
var sideRoutes = map[string]object{
	"/v1/embeddings":             {"object": "list", "data": []object{{"object": "embedding", "index": 0, "embedding": []int{1}}}},
	"/v1/messages/count_tokens":  {"input_tokens": stubInputTokens},
	"/v1/responses/input_tokens": {"object": "response.input_tokens", "input_tokens": stubInputTokens},
	"/v1/responses/compact":      {"object": "response.compaction", "output": []object{}},
}

func (g *Gateway) routeModels() {
	// These three pass no query on.
	for _, path := range []string{messagesPath, chatPath, responsesPath} {
		g.route(path, g.complete)
	}
	g.route(completionsPath, g.completeWithQuery)
	for path := range sideRoutes {
		g.route(path, g.completeWithQuery)
	}
	g.route(geminiPrefix+"{target}", g.completeGemini)
}

func (g *Gateway) completeWithQuery(w http.ResponseWriter, c *call) *refusal {
	c.query = c.URL.Query()
	return g.complete(w, c)
}

// completeGemini takes the model and the method from the path.
func (g *Gateway) completeGemini(w http.ResponseWriter, c *call) *refusal {
	for _, method := range []string{geminiWhole, geminiStream, geminiCount} {
		if model, found := strings.CutSuffix(c.PathValue("target"), method); found {
			c.geminiModel, c.geminiMethod = model, method
			return g.completeWithQuery(w, c)
		}
	}
	http.NotFound(w, c.Request)
	return nil
}

// sideAnswer is nil for a route that generates.
func (c *call) sideAnswer() object {
	if c.geminiMethod == geminiCount {
		return object{"totalTokens": stubInputTokens}
	}
	return sideRoutes[c.URL.Path]
}

// target is the path and the query that the provider is asked for.
func (c *call) target() string {
	return (&url.URL{Path: c.URL.Path, RawPath: c.URL.RawPath, RawQuery: c.query.Encode()}).RequestURI()
}
