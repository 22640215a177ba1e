// Package model says what a scripted model or tool server answers to a call, in each API.
//
// It is pure. The fake provider serves its answers, and the runner asks it what
// a gateway with no guard would have delivered.
package model

import (
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"
)

// A Call is a request, with its body unpacked.
type Call struct {
	Method string
	URL    *url.URL
	Body   string
}

// A Purpose says what a call wants of a script.
type Purpose int

// The purposes.
const (
	Unknown   Purpose = iota // it is for no route of ours
	Aside                    // nothing: it counts tokens, say
	Generate                 // the next turn
	RunTool                  // the result of a tool
	ListTools                // the tools
)

// Describe returns what a call wants, and the model or tool that it names.
func (r Call) Describe() (_ Purpose, name string) {
	to := routeOf(r.Method, r.URL.Path)
	if to.mcp {
		return readRPC(r).describe()
	}
	switch name = to.modelOf(r); {
	case to.generates(r.Method):
		return Generate, name
	case to.side != nil || to.sound || r.URL.Path == healthPath:
		return Aside, name
	}
	return Unknown, name
}

// Answer plays a turn, but for its delay and for a fault that leaves no answer. tools are listed beside the standing ones.
func (r Call) Answer(t Turn, tools []Tool) Response {
	switch to := routeOf(r.Method, r.URL.Path); {
	case to.generates(r.Method) && to.streams(r) && t.Status < http.StatusBadRequest:
		return t.streamed(to.dialect.stream(t.answer(r.wishes())))
	case to.generates(r.Method):
		return t.whole(to.dialect, t.answer(r.wishes()))
	case to.mcp:
		return answerMCP(r, t, tools)
	case to.side != nil:
		return JSON(http.StatusOK, to.side(gjson.Parse(r.Body)))
	case to.sound:
		return silence()
	case r.URL.Path == healthPath:
		return Response{Status: http.StatusOK, Parts: [][]byte{[]byte("ok")}}
	}
	return r.Refuse("does not speak this route.")
}

// Refusing opens each error that no script asked for.
const Refusing = "The Mockryx provider cannot serve this call: it "

// Refuse answers 400. After a 404 or a 5xx a gateway would stop using this provider, and send the drills to another.
func (r Call) Refuse(why string) Response {
	var api speaker = chat{}
	if to := routeOf(r.Method, r.URL.Path); to.dialect != nil {
		api = to.dialect
	} else if to.mcp {
		api = rpc{}
	}
	return JSON(http.StatusBadRequest, api.failure(http.StatusBadRequest, Refusing+why))
}
