package observe

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
)

// An RPC is a JSON-RPC reply. With neither Code nor Result, there was none.
type RPC struct {
	Code    *int
	Message string
	Result  bool
	// AsksBack is set if it is no result yet, but a question to the caller.
	AsksBack bool
	// Final is met if the result is all of it: neither such a question nor one page of several.
	Final verdict.Condition
}

// RPCReply returns the JSON-RPC reply in an answer. In a stream, notifications may come first.
func RPCReply(reply *dialect.Reply) gjson.Result {
	body := gjson.ParseBytes(reply.JSON)
	if reply.Streamed {
		return body.Get("frames.#(id)")
	}
	return body
}

// ReadRPC reads the body as a JSON-RPC reply.
func (a *Answer) ReadRPC() {
	body := RPCReply(a.Reply())
	code, kind := body.Get("error.code"), body.Get("result.resultType")
	a.RPC = &RPC{
		Message:  body.Get("error.message").Str,
		Result:   body.Get("result").Exists() && body.Get("error").Type == gjson.Null,
		AsksBack: kind.Exists() && kind.Str != "complete",
	}
	a.RPC.Final = verdict.If(!a.RPC.AsksBack, "the answer is no result yet: its resultType is not complete").
		And(verdict.If(body.Get("result.nextCursor").Str == "", "the result is one page of several, and only the first is read"))
	if code.Type == gjson.Number && code.Num == float64(code.Int()) {
		a.RPC.Code = new(int(code.Int()))
	}
	if body.IsObject() {
		a.Reply().JSON = withResultOnTop(body)
	}
}

// withResultOnTop lets a body path start at the reply or at its result.
func withResultOnTop(body gjson.Result) []byte {
	members := map[string]json.RawMessage{}
	for _, holder := range []gjson.Result{body.Get("result"), body} {
		for name, value := range holder.Map() {
			members[name] = json.RawMessage(value.Raw)
		}
	}
	return template.Encode(members)
}
