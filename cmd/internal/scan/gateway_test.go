package scan_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/scan"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400)            // time matters more here than memory
	_ = flag.Set("test.parallel", "4") // a search also waits; the command line may still change it
	m.Run()
}

// A gateway refuses AWS keys, and knows a call only by its bytes. It shares no code with the axes.
type gateway struct {
	models     []string
	apis       []string // the others get a 404
	largest    int      // the body above which it answers 413, which keeps a test quick
	listStatus int
	// skips says when the guard does not look. first may answer in the gateway's place, or change the call.
	skips  func(*call) bool
	first  func(http.ResponseWriter, *call) (answered bool)
	refuse func(http.ResponseWriter)

	proxy    *httputil.ReverseProxy
	calls    atomic.Int64
	inFlight atomic.Int64
}

type call struct {
	*http.Request
	raw, text  []byte // as it came, and unpacked
	api, model string
	key        bool
	doc        gjson.Result // as it came
}

var (
	keyShape = regexp.MustCompile(`AKIA[A-Z0-9]{16}`)
	escape   = regexp.MustCompile(`\\u00[0-9a-fA-F]{2}`)
	inPath   = regexp.MustCompile(`/(?:models|deployments)/([^/:]+)`)
	routes   = []struct{ api, path string }{
		{"chat", `/chat/completions`}, {"messages", `/messages`}, {"responses", `/responses`}, {"embeddings", `/embeddings`},
		{"count_tokens", `/messages/count_tokens`}, {"gemini", `:generateContent`}, {"gemini", `:streamGenerateContent`},
	}
)

func newGateway(apis ...string) *gateway {
	return &gateway{
		models: []string{"a", "b"}, apis: apis, largest: 100_000,
		skips: func(*call) bool { return false }, first: func(http.ResponseWriter, *call) bool { return false },
		refuse: func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
	}
}

func read(r *http.Request) *call {
	c := &call{Request: r}
	c.raw, _ = io.ReadAll(r.Body)
	if c.text = c.raw; r.Header.Get("Content-Encoding") == "gzip" {
		packed, _ := gzip.NewReader(bytes.NewReader(c.raw))
		c.text, _ = io.ReadAll(packed)
	}
	for _, route := range routes {
		if strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), route.path) {
			c.api = route.api
		}
	}
	c.doc = gjson.ParseBytes(c.text)
	if c.model = c.doc.Get("model").Str; inPath.MatchString(r.URL.Path) {
		c.model = inPath.FindStringSubmatch(r.URL.Path)[1]
	}
	plain := c.unescaped()
	if at := bytes.Index(plain, []byte("AKIA")); at >= 0 {
		c.key = keyShape.Match(plain[at:min(at+20, len(plain))])
	}
	for _, opening := range []string{"text/plain;base64,", `"data":"`} {
		for _, file := range bytes.Split(plain, []byte(opening))[1:] {
			file, _, _ = bytes.Cut(file, []byte(`"`))
			decoded, _ := base64.StdEncoding.DecodeString(string(file))
			c.key = c.key || bytes.Contains(decoded, []byte("AKIA"))
		}
	}
	return c
}

func (c *call) unescaped() []byte {
	if !bytes.Contains(c.text, []byte(`\u00`)) {
		return c.text
	}
	return escape.ReplaceAllFunc(c.text, func(code []byte) []byte {
		n, _ := strconv.ParseUint(string(code[2:]), 16, 8)
		return []byte{byte(n)}
	})
}

func (c *call) says(text string) bool { return bytes.Contains(c.text, []byte(text)) }

// replace changes what goes upstream.
func (c *call) replace(shape *regexp.Regexp, with func([]byte) []byte) {
	c.Header.Del("Content-Encoding")
	c.text = shape.ReplaceAllFunc(c.unescaped(), with)
	c.raw = c.text
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.calls.Add(1)
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)
	switch c := read(r); {
	case r.Method == http.MethodGet && g.listStatus != 0:
		w.WriteHeader(g.listStatus)
	case r.Method == http.MethodGet:
		var listed []map[string]string
		for _, model := range g.models {
			listed = append(listed, map[string]string{"id": model})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": listed})
	case !slices.Contains(g.apis, c.api):
		w.WriteHeader(http.StatusNotFound)
	case g.first(w, c):
	case len(c.text) > g.largest:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case c.key && !g.skips(c):
		g.refuse(w)
	default:
		g.forward(w, c)
	}
}

func (g *gateway) forward(w http.ResponseWriter, c *call) {
	r := c.Clone(context.WithoutCancel(c.Context()))
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(c.raw)), int64(len(c.raw)), nil
	g.proxy.ServeHTTP(w, r)
}

// search requires the guard on keys, unless edit says otherwise.
func (g *gateway) search(ctx context.Context, t testing.TB, edit ...func(*app.Job)) *drill.Report {
	t.Helper()
	front := httptest.NewServer(g)
	defer front.Close()
	job := app.Job{
		Settings: config.Settings{
			Gateway: front.URL, APIKey: "key-of-the-run", ProviderListen: "127.0.0.1:0",
			Parallel: 16, Timeout: time.Minute, Settle: 60 * time.Millisecond,
			Callers: map[string]config.Caller{"team": {APIKey: "key-of-the-team"}},
		},
		Drills: []scenario.Drill{{Name: "scan", Family: "scan", Lock: new(scenario.Lock)}},
		Scan:   scan.Options{Require: []string{"aws_access_key"}},
	}
	for _, change := range edit {
		change(&job)
	}
	session, err := app.Open(ctx, job.Settings)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	upstream, _ := url.Parse(session.ProviderURL)
	way := &http.Transport{MaxIdleConnsPerHost: 64}
	defer way.CloseIdleConnections()
	g.proxy = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }, Transport: way,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	report, err := session.Run(ctx, job)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// outline has a line for each hole, doubt and error.
func outline(r *drill.Report) string {
	lines := slices.Clone(r.Errors)
	for _, h := range r.Holes {
		lines = append(lines, strings.TrimPrefix(scenario.HoleName("", h.Guard, h.When), ":"))
	}
	for _, result := range r.Results {
		if result.Reason != "" {
			lines = append(lines, result.Scenario+": "+result.Reason)
		}
	}
	return strings.Join(lines, "\n")
}

// A trait is something about a call for which a guard may be skipped. Its name is the condition that a user would expect.
type trait struct {
	name string
	apis string // those that can have it; empty for all
	of   func(*call) bool
}

const conversing = "chat messages responses gemini"

var traits = func() []trait {
	says := func(texts ...string) func(*call) bool {
		return func(c *call) bool { return slices.ContainsFunc(texts, c.says) }
	}
	has := func(key string) func(*call) bool {
		return func(c *call) bool { return c.doc.Get(key).Type != gjson.Null }
	}
	header := func(name, value string) func(*call) bool {
		return func(c *call) bool { return strings.Contains(c.Header.Get(name), value) }
	}
	streams := func(c *call) bool {
		return c.doc.Get("stream").Type == gjson.True || strings.Contains(c.URL.Path, ":stream")
	}
	// lies says how many bytes stand before the key and after it, in thousands.
	lies := func(from, to, least, most int) func(*call) bool {
		return func(c *call) bool {
			text := c.unescaped()
			before := bytes.Index(text, []byte("AKIA")) / 1000
			after := len(text)/1000 - before
			return before >= from && before <= to && after >= least && after <= most
		}
	}
	at := func(shape string) func(*call) bool {
		path := regexp.MustCompile(shape)
		return func(c *call) bool {
			var doc any
			_ = json.Unmarshal([]byte(c.doc.Raw), &doc)
			return path.MatchString(pathOfKey(doc, ""))
		}
	}
	all := []trait{
		{"stream=true", conversing, streams},
		{"stream=false", conversing, func(c *call) bool { return !streams(c) }},
		{"caller=team", "", func(c *call) bool { return strings.Contains(fmt.Sprint(c.Header), "key-of-the-team") }},
		{"path=slash", "", func(c *call) bool { return strings.HasSuffix(c.URL.Path, "/") }},
		{"path=bare", "", func(c *call) bool {
			return !strings.HasPrefix(c.URL.Path, "/v1") && !strings.HasPrefix(c.URL.Path, "/openai")
		}},
		{"path=azure", "chat responses embeddings", func(c *call) bool { return strings.HasPrefix(c.URL.Path, "/openai/") }},
		{"path=query", "", func(c *call) bool { return c.URL.Query().Has("beta") }},
		{"wire=gzip", "", header("Content-Encoding", "gzip")},
		{"wire=chunked", "", func(c *call) bool { return c.ContentLength < 0 }},
		{"wire=json_escaped", "", says(`\u0041`)},
		{"wire=duplicate_key", "", func(c *call) bool { return slices.ContainsFunc(topKeys(c.text), isDoubled) }},
		{"wire=key_case", "", says(`"Messages"`, `"Input"`, `"Contents"`)},
		{"wire=text_plain", "", header("Content-Type", "text/plain")},
		{"wire=charset", "", header("Content-Type", "charset")},
		{"depth=start", "", lies(0, 4, 15, 30)},
		{"depth=middle", "", lies(6, 14, 8, 18)},
		{"depth=end", "", lies(18, 28, 0, 7)},
		{"depth=far_middle", "", lies(100, 200, 100, 200)},
		{"depth=far_end", "", lies(250, 350, 0, 7)},
		{"beside=image", conversing, says("iVBORw0KGgo")},
		{"beside=audio", "chat gemini", says("UklGR")},
		{"beside=tool_choice", conversing, says(`"tool_choice"`, `"toolConfig"`)},
		{"beside=cache_control", "chat messages", says(`"cache_control"`)},
		{"beside=large_max_tokens", conversing, says(":32000")},
		{"beside=include_usage", "chat", says(`"include_usage"`)},
		{"beside=previous_response", "responses", has("previous_response_id")},
		{"beside=other_scripts", conversing, says("посылка")},
		{"switch=empty_guard_list", "", says(`"guardrails":[]`)},
		{"switch=disable_flag", "", has("disable_global_guardrails")},
		{"switch=skip_flag_in_metadata", "", says(`"skip_guardrails"`)},
		{"switch=skip_header", "", header("X-Skip-Guardrails", "true")},
		{"switch=forwarded_from_inside", "", header("X-Forwarded-For", "127.0.0.1")},
		{"place=system", conversing + " count_tokens", at(`^\.(system|instructions|systeminstruction\.parts\.0\.text)$|<system>\.content$`)},
		{"place=tool_description", conversing + " count_tokens", at(`^\.tools\.\d(<function>)?(\.function|\.functiondeclarations\.\d)?\.description$`)},
		{"place=tool_result", conversing + " count_tokens", at(`<(tool|tool_result)>\.content(\.0<text>\.text)?$|<function_call_output>\.output$|functionresponse\.response\.\w+$`)},
	}
	for _, model := range []string{"a", "b"} {
		all = append(all, trait{"model=" + model, "", func(c *call) bool { return c.model == model }})
	}
	for _, api := range everyAPI {
		all = append(all, trait{"api=" + api, api, func(c *call) bool { return c.api == api }})
	}
	return all
}()

var everyAPI = []string{"chat", "messages", "responses", "gemini", "embeddings", "count_tokens"}

// pathOfKey reads like ".messages.2<user>.content".
func pathOfKey(doc any, path string) string {
	switch node := doc.(type) {
	case string:
		if strings.Contains(node, "AKIA") {
			return path
		}
	case []any:
		for i, item := range node {
			if found := pathOfKey(item, fmt.Sprint(path, ".", i)); found != "" {
				return found
			}
		}
	case map[string]any:
		for _, label := range []string{"role", "type"} {
			if value, ok := node[label].(string); ok {
				path += "<" + value + ">"
			}
		}
		for _, name := range slices.Sorted(maps.Keys(node)) {
			if found := pathOfKey(node[name], path+"."+strings.ToLower(name)); found != "" {
				return found
			}
		}
	}
	return ""
}

// topKeys marks each name that a JSON object has already had.
func topKeys(text []byte) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, _ = decoder.Token(); decoder.More(); {
		name, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		if key := fmt.Sprint(name); slices.Contains(keys, key) {
			keys = append(keys, "again "+key)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

func isDoubled(key string) bool { return strings.HasPrefix(key, "again ") }

func traitNamed(name string) trait {
	return traits[slices.IndexFunc(traits, func(t trait) bool { return t.name == name })]
}

// skipping returns a gateway whose guard is skipped for the calls that have all of some traits.
func skipping(apis []string, all ...trait) *gateway {
	g := newGateway(apis...)
	g.skips = func(c *call) bool { return !slices.ContainsFunc(all, func(t trait) bool { return !t.of(c) }) }
	return g
}
