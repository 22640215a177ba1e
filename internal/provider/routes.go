package provider

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A dialect is one API's way to say what a script holds.
type dialect interface {
	whole(s script) object
	// stream is told whether the caller asked for usage in a frame of its own.
	stream(s script, usageFrame bool) []frame
	failure(status int, message string) object
}

// A route is the end of a path, since gateways put prefixes of their own before it.
// It has a dialect if it generates, and else a plain answer.
type route struct {
	suffix  string
	dialect dialect
	side    func(request gjson.Result) object
}

var routes = []route{
	{suffix: "/messages", dialect: messages{}},
	{suffix: "/chat/completions", dialect: chat{}},
	{suffix: "/responses", dialect: responses{}},

	{suffix: "/messages/count_tokens", side: func(gjson.Result) object { return object{"input_tokens": defaultTokens} }},
	{suffix: "/responses/input_tokens", side: inputTokens},
	{suffix: "/embeddings", side: embeddings},
	{suffix: "/moderations", side: moderations},
	{suffix: "/models", side: models},
}

func routeOf(path string) route {
	for _, r := range routes {
		if strings.HasSuffix(strings.TrimRight(path, "/"), r.suffix) {
			return r
		}
	}
	return route{}
}
