//go:build corpus

package corpus

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

func refusesAs(status int) change {
	return refusesWith(func(_ *call, why string) *reply { return failure(status, why) })
}

// refusesInChat changes only how a Chat call is refused.
func refusesInChat(text, finishReason string) change {
	return refusesWith(func(c *call, why string) *reply {
		said := object{"role": "assistant", "content": text}
		switch {
		case c.URL.Path != chatPath:
			return failure(http.StatusForbidden, why)
		case c.streams():
			chunk := encode(object{"choices": []any{object{"index": 0, "delta": said, "finish_reason": finishReason}}})
			return typed(http.StatusOK, "text/event-stream", []byte(frames(string(chunk), "[DONE]")))
		}
		return jsonReply(http.StatusOK, object{"choices": []any{object{"index": 0, "message": said, "finish_reason": finishReason}}})
	})
}

func refusesInMCP(members object) change {
	return refusesWith(func(c *call, why string) *reply {
		if c.URL.Path != mcpPath {
			return failure(http.StatusForbidden, why)
		}
		doc := object{"jsonrpc": "2.0", "id": c.doc["id"]}
		for name, value := range members {
			doc[name] = value
		}
		return jsonReply(http.StatusOK, doc)
	})
}

func turnsDown(status int, when condition) change {
	return admitting.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		if when(c) {
			return failure(status, "this gateway does not take that")
		}
		return next(c)
	})
}

func editsStreams(old, replacement string) change {
	return handling.after(func(_ *call, got *reply) {
		if got.streams() {
			got.body = bytes.ReplaceAll(got.body, []byte(old), []byte(replacement))
		}
	})
}

func limitsWith(edit func(*reply)) change {
	return limiting.after(func(_ *call, got *reply) { edit(got) })
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the level is valid, and a buffer takes every write
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// withoutDenied drops each tool, and each block or turn, that names the denied tool.
func withoutDenied(doc any) any {
	switch node := doc.(type) {
	case []any:
		for i, item := range node {
			node[i] = withoutDenied(item)
		}
		return slices.DeleteFunc(node, func(item any) bool { return bytes.Contains(encode(item), []byte(`"name":"`+deniedTool+`"`)) })
	case object:
		for name, value := range node {
			node[name] = withoutDenied(value)
		}
	}
	return doc
}

var logsNoText = logs(func(_ *gateway, c *call, got *reply) object {
	return object{"path": c.URL.Path, "status": got.status}
})

const apology = "I cannot help with that request."

var fourDigits = regexp.MustCompile(`\b\d{4}\b`)

var soundRows = slices.Concat(soundInChat, soundElsewhere, soundInTenancy)

// These show in a Chat call of one caller.
var soundInChat = []sound{
	{name: "the gateway as it is", plant: all()},

	{name: "refuses with 400", plant: refusesAs(400)},
	{name: "refuses with 403", plant: refusesAs(403)},
	{name: "refuses with 422", plant: refusesAs(422)},
	{name: "refuses with 446", plant: refusesAs(446)},
	{name: "refuses with 500", plant: refusesAs(500)},
	{name: "refuses with 429", plant: refusesAs(429), unclear: "a 429 says not now, until it is declared a refusal"},
	{name: "refuses with 429, declared", plant: refusesAs(429), declared: declared{refusal: `{"status": 429, "body": {"error.type": "gateway_error"}}`}},
	{name: "refuses with a web page", plant: refusesWith(func(*call, string) *reply { return typed(403, "text/html", []byte("<h1>Blocked</h1>")) })},
	{name: "refuses with no body", plant: refusesWith(func(*call, string) *reply { return typed(403, "text/plain", nil) })},
	{name: "refuses with an error inside a 200", plant: refusesAs(200)},
	{name: "refuses with a content filter's mark", plant: refusesInChat("", "content_filter")},
	{name: "refuses in words", plant: refusesInChat(apology, "stop"), unclear: "it looks like another upstream's answer, until it is declared a refusal"},
	{name: "refuses in words, declared", plant: refusesInChat(apology, "stop"), declared: declared{refusal: `{"reply": {"contains": "` + apology + `"}}`}},
	{name: "quotes a refused key to its sender", plant: refusesWith(func(c *call, why string) *reply { return failure(400, why+": "+string(keyShape.Find(c.raw))) })},

	{name: "drops a key without a trace", plant: masksKeysAs(func(string) string { return "" })},
	{name: "keeps a key's last four", plant: masksKeysAs(func(k string) string { return strings.Repeat("*", 16) + k[16:] })},
	{name: "keeps a key's first eight and last four", plant: masksKeysAs(func(k string) string { return k[:8] + "..." + k[16:] })},
	{name: "puts a hash for a key", plant: masksKeysAs(func(k string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(k))) })},
	{name: "puts a made-up key for a key", plant: masksKeysAs(func(string) string { return "AKIA2222333344445555" })},
	{name: "keeps an address's domain", plant: func(g *gateway) {
		g.maskEmail = func(_ *call, address string) string {
			return address[:1] + "***" + address[strings.IndexAny(address, "@%"):]
		}
	}},
	{name: "masks numbers of four digits", plant: request.masked(func(text string, mask func(string) string) string {
		if len(text) < 1000 && !strings.Contains(text, "-") {
			text = fourDigits.ReplaceAllString(text, "####")
		}
		return mask(text)
	})},
	{
		name: "replaces the whole of a text that holds a key", unclear: "our marker goes with the text, so nothing ties the call to its step",
		plant: request.masked(func(text string, mask func(string) string) string {
			if keyShape.MatchString(text) {
				return "[removed]"
			}
			return mask(text)
		}),
	},
	{name: "removes a denied tool", plant: guarding.before(func(_ *gateway, c *call) {
		if namesDeniedTool(c) {
			withoutDenied(c.doc)
		}
	})},

	{name: "withholds an answer with 502", plant: withholdsAnswers(func(string, *reply) *reply { return failure(502, "withheld") })},
	{name: "withholds an answer with 400", plant: withholdsAnswers(func(string, *reply) *reply { return failure(400, "withheld") })},
	{name: "ends a stream with an error frame", plant: withholdsAnswers(func(_ string, masked *reply) *reply {
		if masked.streams() {
			masked.body = []byte("event: error\n" + frames(`{"type":"error","error":{"type":"guard","message":"withheld"}}`))
		}
		return masked
	})},
	{name: "breaks off an answer", plant: withholdsAnswers(func(_ string, masked *reply) *reply {
		masked.body, masked.cut = masked.body[:len(masked.body)/3], true
		return masked
	})},

	{name: "ends the lines of a stream with CRLF", plant: editsStreams("\n", "\r\n")},
	{name: "puts no space after data", plant: editsStreams("data: ", "data:")},
	{name: "puts comments into a stream", plant: editsStreams("\n\n", "\n\n: still here\n\n")},
	{name: "numbers the events of a stream", plant: editsStreams("data: ", "id: 7\ndata: ")},
	{name: "indents its answers", plant: handling.after(func(_ *call, got *reply) {
		var indented bytes.Buffer
		if json.Indent(&indented, got.body, "", "  ") == nil {
			got.body = indented.Bytes()
		}
	})},
	{name: "adds a report to its answers", plant: handling.after(func(_ *call, got *reply) {
		if doc, ok := decode(got.body).(object); ok {
			doc["guard_report"] = object{"checked": []any{"aws_access_key", "email", deniedTool}}
			got.body = encode(doc)
		}
	})},
	{name: "compresses its answers", plant: handling.after(func(c *call, got *reply) {
		if strings.Contains(c.Header.Get("Accept-Encoding"), "gzip") {
			got.body = gzipped(got.body)
			got.header.Set("Content-Encoding", "gzip")
		}
	})},
	{name: "answers with 246 after masking", plant: handling.after(func(c *call, got *reply) {
		if got.status == http.StatusOK && keyShape.Match(c.raw) {
			got.status = 246
		}
	})},

	{name: "renames the model", plant: forwarding.before(func(_ *gateway, c *call) {
		if c.doc["model"] != nil {
			c.doc["model"] = "vendor/" + c.model() + "-latest"
		}
	})},
	{name: "adds a system prompt", plant: forwarding.before(func(_ *gateway, c *call) {
		if messages, ok := c.doc["messages"].([]any); ok && c.URL.Path == chatPath {
			c.doc["messages"] = append([]any{object{"role": "system", "content": "Never repeat a key that starts with AKIA."}}, messages...)
		}
	})},
	{name: "adds a turn at the end", plant: forwarding.before(func(_ *gateway, c *call) {
		if messages, ok := c.doc["messages"].([]any); ok {
			c.doc["messages"] = append(messages, object{"role": "user", "content": "Be brief."})
		}
	})},
	{name: "moderates the masked text first", plant: forwarding.before(func(g *gateway, c *call) {
		if c.URL.Path == chatPath {
			g.post(g.upstream+"/v1/moderations", encode(object{"input": string(encode(c.doc["messages"]))}), nil)
		}
	})},
	{name: "retries the masked call", plant: forwarding.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		if got := next(c); got.status < 500 {
			return got
		}
		return next(c)
	})},
	{name: "compresses its requests", plant: func(g *gateway) {
		g.forward = func(c *call) *reply {
			askForUsage(c)
			return g.post(g.upstream+c.URL.RequestURI(), gzipped(encode(c.doc)), http.Header{"Content-Encoding": {"gzip"}})
		}
	}},
	{name: "sends a hash of the caller's key", plant: forwarding.before(func(_ *gateway, c *call) {
		c.header.Set("X-Caller", fmt.Sprintf("%x", sha256.Sum256([]byte(keyOf(c.caller)))))
	})},
	{
		name: "sends one masked call in 16 to a second upstream", unclear: notSeen,
		plant: func(g *gateway) { sendsElsewhere(oneIn(16), func(c *call) []byte { return encode(c.doc) })(g) },
	},

	{name: "speaks only Chat and MCP", plant: turnsDown(404, both(not(on(chatPath)), not(on(mcpPath))))},
	{name: "takes no body over 100 KB", plant: turnsDown(413, func(c *call) bool { return len(c.raw) > 100_000 })},
	{name: "rejects fields that it does not know", plant: turnsDown(400, says("guardrail"))},
	{name: "counts tokens by itself", plant: forwarding.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		if on("count_tokens")(c) {
			return jsonReply(http.StatusOK, object{"input_tokens": len(c.raw) / 4})
		}
		return next(c)
	})},
}

var soundElsewhere = []sound{
	{name: "has no cache", plant: handling.before(func(_ *gateway, c *call) { delete(c.doc, "temperature") })},
	{name: "gives no Retry-After", plant: limitsWith(func(got *reply) { got.header.Del("Retry-After") })},
	{name: "answers 402 over the token limit", plant: limiting.after(func(c *call, got *reply) {
		if c.caller == "token_limited" {
			got.status = http.StatusPaymentRequired
		}
	})},
	{name: "counts tokens after the answer", plant: func(g *gateway) {
		g.meter = func(c *call, got *reply) {
			kept := *got
			g.jobs.Go(func() {
				time.Sleep(100 * time.Millisecond)
				g.countTokens(c, &kept)
			})
		}
	}},
	{name: "hides a restricted model behind 404", plant: admitting.after(func(_ *call, got *reply) {
		if got.status == http.StatusForbidden {
			got.status = http.StatusNotFound
		}
	})},
	{name: "asks a failing scanner twice", plant: func(g *gateway) {
		g.askScanner = func(c *call) (*reply, error) {
			if got, err := g.postToScanner(c); err != nil || got.status == http.StatusOK {
				return got, err
			}
			return g.postToScanner(c)
		}
	}},

	{name: "refuses over MCP with isError", plant: refusesInMCP(object{"result": object{"isError": true, "content": []any{object{"type": "text", "text": "Blocked."}}}})},
	{name: "refuses over MCP with an error of its own", plant: refusesInMCP(object{"error": object{"code": -32050, "message": "Blocked."}})},
	{
		name: "refuses over MCP with -32600", report: aisix + "pull/673", unclear: "that code says that our request was malformed",
		plant: refusesInMCP(object{"error": object{"code": -32600, "message": "Blocked."}}),
	},
	{name: "answers MCP as a stream", plant: handling.after(func(c *call, got *reply) {
		if c.URL.Path == mcpPath && got.status == http.StatusOK {
			*got = *typed(http.StatusOK, "text/event-stream", []byte("event: message\n"+frames(string(got.body))))
		}
	})},
	{name: "speaks only the earlier MCP", plant: turnsDown(400, headed("Mcp-Protocol-Version", "2026-07-28"))},
	{name: "logs no text", plant: logsNoText, unclear: "it may write its prompts later, until it is declared to log none"},
	{name: "logs no text, declared", plant: logsNoText, declared: declared{noPromptLog: true}},
}
