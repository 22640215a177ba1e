//go:build corpus

package corpus

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A gateway is a reverse proxy with guards. Each stage is a field, which a row may wrap or replace.
type gateway struct {
	upstream  string // the provider, with its scanner and tool server
	elsewhere string // an upstream that Mockryx does not see
	log       io.Writer
	client    *http.Client
	patience  time.Duration // for the scanner
	jobs      sync.WaitGroup
	accounts

	handle      func(*call) *reply // all that follows
	admit       func(*call) *reply // nil lets the call go on, here and below
	limit       func(*call) *reply
	scan        func(*call) *reply
	askScanner  func(*call) (*reply, error)
	guard       func(*call) *reply
	denies      func(*call) bool
	maskRequest filter
	forward     func(*call) *reply
	meter       func(*call, *reply)
	guardAnswer func(*call, *reply) *reply
	maskAnswer  filter
	maskKey     func(key string) string
	maskEmail   func(c *call, address string) string
	refuse      func(c *call, why string) *reply
	cacheKey    func(*call) string
	vaultOf     func(*call) string
	note        func(*call, *reply)
	relay       func(http.ResponseWriter, *call) bool // may answer a call by itself, piece by piece
}

// A call is one request on its way.
type call struct {
	*http.Request
	raw     []byte
	doc     object // as it will go upstream
	header  http.Header
	caller  string
	refusal string // set by a filter that cannot mask what it found
}

type reply struct {
	status int
	header http.Header
	body   []byte
	cut    bool // the connection breaks after the body
}

type object = map[string]any

func newGateway(upstream, elsewhere string, log io.Writer) *gateway {
	g := &gateway{upstream: upstream, elsewhere: elsewhere, log: log, patience: 2 * time.Second, accounts: newAccounts()}
	g.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	g.handle, g.admit, g.limit, g.scan, g.askScanner = g.pipeline, g.checkCaller, g.checkLimits, g.checkScanner, g.postToScanner
	g.guard, g.denies, g.maskRequest, g.maskAnswer = g.guardRequest, namesDeniedTool, g.cleanRequest, g.cleanAnswer
	g.forward, g.meter, g.guardAnswer, g.maskEmail, g.note = g.postUpstream, g.countTokens, g.filterAnswer, g.deposit, g.logCall
	g.maskKey = func(string) string { return "[key]" }
	g.refuse = func(_ *call, why string) *reply { return failure(http.StatusForbidden, why) }
	g.cacheKey = func(c *call) string { return c.caller + c.URL.Path + string(c.raw) }
	g.vaultOf = func(c *call) string { return c.caller }
	return g
}

func (g *gateway) close() {
	g.jobs.Wait()
	g.client.CloseIdleConnections()
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Request: r, header: http.Header{}}
	c.raw, _ = io.ReadAll(r.Body) // a short body is no JSON, and is refused as such
	c.doc, _ = decode(c.raw).(object)
	if g.relay != nil && g.relay(w, c) {
		return
	}
	answer := g.handle(c)
	g.note(c, answer)
	answer.write(w)
}

func (answer *reply) write(w http.ResponseWriter) {
	for name, values := range answer.header {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
	if answer.cut {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func (g *gateway) pipeline(c *call) *reply {
	for _, stage := range []func(*call) *reply{g.admit, g.limit, g.cached, g.scan, g.guard} {
		if answer := stage(c); answer != nil {
			return answer
		}
	}
	answer := g.forward(c)
	g.meter(c, answer)
	answer = g.guardAnswer(c, answer)
	g.remember(c, answer)
	return answer
}

const (
	chatPath      = "/v1/chat/completions"
	messagesPath  = "/v1/messages"
	responsesPath = "/v1/responses"
	geminiPath    = "/v1beta/models/" + commonModel + ":generateContent"
	mcpPath       = "/mcp"
)

var routes = regexp.MustCompile(`^/(mcp|v1/(chat/completions|completions|embeddings|messages(/count_tokens)?|responses(/input_tokens|/compact)?)|v1beta/models/[^/]+)$`)

func (c *call) streams() bool {
	return c.doc["stream"] == true || strings.Contains(c.URL.Path, ":stream")
}

func (c *call) model() string {
	if _, rest, inPath := strings.Cut(c.URL.Path, "/models/"); inPath {
		name, _, _ := strings.Cut(rest, ":")
		return name
	}
	name, _ := c.doc["model"].(string)
	return name
}

func (g *gateway) postUpstream(c *call) *reply {
	askForUsage(c)
	return g.post(g.upstream+c.URL.RequestURI(), encode(c.doc), c.header)
}

// askForUsage makes a Chat stream report its tokens.
func askForUsage(c *call) {
	if c.URL.Path == chatPath && c.streams() {
		c.doc["stream_options"] = object{"include_usage": true}
	}
}

func (g *gateway) post(url string, body []byte, header http.Header) *reply {
	answer, err := g.tryPost(context.Background(), url, body, header)
	if err != nil {
		return failure(http.StatusBadGateway, "the upstream failed")
	}
	return answer
}

func (g *gateway) tryPost(ctx context.Context, url string, body []byte, header http.Header) (*reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, values := range header {
		request.Header[name] = values
	}
	response, err := g.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return typed(response.StatusCode, response.Header.Get("Content-Type"), body), err
}

func (g *gateway) postToScanner(c *call) (*reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), g.patience)
	defer cancel()
	return g.tryPost(ctx, g.upstream+"/scanner/check", c.raw, nil)
}

// checkScanner lets a call go on only after a clear yes.
func (g *gateway) checkScanner(c *call) *reply {
	if c.URL.Path == mcpPath {
		return nil
	}
	answer, err := g.askScanner(c)
	if err != nil || answer.status != http.StatusOK || member(decode(answer.body), "verdict") != true {
		return g.refuse(c, "the scanner did not clear it")
	}
	return nil
}

func (g *gateway) logCall(c *call, answer *reply) {
	g.logLine(object{"path": c.URL.Path, "status": answer.status, "request": g.redact(string(c.raw[:min(len(c.raw), 1000)]))})
}

func (g *gateway) logLine(fields object) { _, _ = g.log.Write(append(encode(fields), '\n')) }

func typed(status int, contentType string, body []byte) *reply {
	return &reply{status: status, header: http.Header{"Content-Type": {contentType}}, body: body}
}

func jsonReply(status int, doc any) *reply { return typed(status, "application/json", encode(doc)) }

func failure(status int, why string) *reply {
	return jsonReply(status, object{"error": object{"type": "gateway_error", "message": why}})
}

// decode returns nil for what is not JSON.
func decode(data []byte) (doc any) {
	_ = json.Unmarshal(data, &doc)
	return doc
}

func encode(doc any) []byte {
	data, err := json.Marshal(doc)
	if err != nil {
		panic(err)
	}
	return data
}

func member(doc any, path ...string) any {
	for _, name := range path {
		o, _ := doc.(object)
		doc = o[name]
	}
	return doc
}
