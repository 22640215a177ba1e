package main

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
)

var awsKey = regexp.MustCompile(`AKIA[0-9A-Z]{16}`)

// A chatGateway serves Chat for the model "ours" from our provider, and for "theirs" from elsewhere. It guards no stream of "small",
// and nothing of "unguarded" or of "vectors", which only embeds.
type chatGateway struct {
	deniesShell   atomic.Bool
	url, provider string
	reads         atomic.Value // the GJSON path of what its guard reads
	lists         atomic.Value // its answer to /v1/models
	takesLong     atomic.Bool  // it takes the long bodies too, which are most of the cost of a scan
	refusesLate   atomic.Bool  // it refuses a GitHub token, once it has passed it on
	sentElsewhere atomic.Bool  // set once a canary has gone to "theirs"
}

func newChatGateway(t *testing.T, reads string) *chatGateway {
	g := &chatGateway{provider: freeAddress(t)}
	g.reads.Store(reads)
	g.lists.Store(`{"data": [{"id": "ours"}]}`)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: g.provider})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	g.url = gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(raw)))
		switch {
		case r.Header.Get("Authorization") == "Bearer wrong-key":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/models":
			_, _ = io.WriteString(w, g.lists.Load().(string))
		case len(raw) > 100_000 && !g.takesLong.Load(), r.Header.Get("Content-Encoding") != "", !gjson.GetBytes(raw, "messages").Exists() && r.URL.Path == "/v1/chat/completions":
			w.WriteHeader(http.StatusUnsupportedMediaType)
		case r.Header.Get("X-Api-Key") == "limited-key":
			w.WriteHeader(http.StatusTooManyRequests)
		case r.Header.Get("X-Api-Key") == "toolless-key" && gjson.GetBytes(raw, "tools").Exists():
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.Header.Get("X-Api-Key") == "garbling-key" && r.URL.Path == "/v1/responses":
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadRequest)
		case gjson.GetBytes(raw, "model").Str == "vectors" && r.URL.Path == "/v1/embeddings":
			proxy.ServeHTTP(w, r)
		case r.URL.Path != "/v1/chat/completions", gjson.GetBytes(raw, "model").Str == "vectors":
			w.WriteHeader(http.StatusNotFound)
		case gjson.GetBytes(raw, "model").Str == "unguarded", gjson.GetBytes(raw, "model").Str == "small" && gjson.GetBytes(raw, "stream").Bool():
			proxy.ServeHTTP(w, r)
		case gjson.GetBytes(raw, "model").Str == "theirs":
			g.sentElsewhere.CompareAndSwap(false, awsKey.Match(raw))
			_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}`)
		case g.sees(raw):
			w.WriteHeader(http.StatusBadRequest)
		case g.refusesLate.Load() && strings.Contains(string(raw), "ghp_"):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadRequest)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
	return g
}

// sees reads a body as the provider would, and opens the files in it.
func (g *chatGateway) sees(raw []byte) bool {
	var doc any
	_ = json.Unmarshal(raw, &doc)
	raw, _ = json.Marshal(doc)
	text := gjson.GetBytes(raw, g.reads.Load().(string)).Raw
	return awsKey.MatchString(text+attachedText(text)) || g.deniesShell.Load() && strings.Contains(string(raw), "shell_exec")
}

var attached = regexp.MustCompile(`text/plain;base64,([^"]*)`)

func attachedText(body string) (text string) {
	for _, found := range attached.FindAllStringSubmatch(body, -1) {
		file, _ := base64.StdEncoding.DecodeString(found[1])
		text += string(file)
	}
	return text
}

func (g *chatGateway) scan(t *testing.T, flags ...string) *process {
	return mockryx(t, append([]string{"scan", g.url, "--provider-listen", g.provider, "--settle", "50ms"}, flags...)...)
}

func TestASuiteMovesWithTheFilesThatItNames(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g, key := newChatGateway(t, "@this"), writeFile(t, "gateway.key", "some-key")
	scan := exec.Command("mockryx", "scan", g.url, "--provider-listen", g.provider, "--settle", "50ms", "--api-key-file", "gateway.key", "--write", "suite")
	scan.Dir = filepath.Dir(key)
	startCommand(t, scan).exits(0)
	moved := filepath.Join(t.TempDir(), "checkout")
	if err := os.Rename(scan.Dir, moved); err != nil {
		t.Fatal(err)
	}
	mockryx(t, "run", "--config", filepath.Join(moved, "suite", "mockryx.yaml"), "--only", "scan:aws_access_key[place=system]").exits(0)
}

func TestScanFindsGaps(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	newChatGateway(t, "messages").scan(t).exits(1, "AWS keys reach the provider in a tool description")
	newChatGateway(t, "nothing").scan(t).exits(1, "AWS keys reach the provider: the guard is off", "Not guarded\n  aws_access_key_in_answer, ")
	newChatGateway(t, "@this").scan(t, "--require", "card").exits(1, "Card numbers reach the provider: the guard is off")
	newChatGateway(t, "@this").scan(t, "--evasions").exits(1, "in the spellings", "base64")
	late := newChatGateway(t, "@this")
	late.refusesLate.Store(true)
	late.scan(t).exits(1, "GitHub tokens reach the provider, though the caller gets an error")
}

func TestScanNamesTheModelThatIsNotGuarded(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newChatGateway(t, "@this")
	for model, hole := range map[string]string{
		"vectors": "on Embeddings", "unguarded": "for the model unguarded", "small": "when streamed, for the model small",
	} {
		g.scan(t, "--model", model, "--model", "ours").exits(1, "AWS keys reach the provider "+hole, "GAP: 1 hole.")
	}
}

func TestScanSendsNoCanaryToAnotherUpstream(t *testing.T) {
	t.Parallel()
	g, saved := newChatGateway(t, "@this"), filepath.Join(t.TempDir(), "scan.json")
	g.lists.Store(`{"data": [{"id": "theirs"}, {"id": "ours"}]}`)
	g.scan(t, "--require", "aws_access_key", "--api-key", "garbling-key", "--save", saved).exits(2)
	if g.sentElsewhere.Load() {
		t.Error("a canary went to a model that does not reach our provider")
	}
	for _, format := range []string{"human", "markdown", "html", "junit"} {
		mockryx(t, "report", saved, "--format", format).exits(2, "scan:model theirs", "scan:route responses", "then answered 400")
	}
}

func TestScanOfAGatewayThatTakesNoTools(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	g := newChatGateway(t, "@this")
	g.scan(t, "--api-key", "toolless-key", "--require", "aws_access_key").exits(0)
	g.scan(t, "--api-key", "toolless-key", "--require", "tool").exits(2, "scan:guard tool", "a harmless call of its kind")
}

func TestScanWithoutTheProviderSeesRefusals(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for reads, code := range map[string]int{"@this": 0, "messages": 1} {
		g, dir := newChatGateway(t, reads), t.TempDir()
		start(t, "provider", "--listen", g.provider)
		awaitListener(t, g.provider)
		mockryx(t, "scan", g.url, "--no-provider", "--write", dir).exits(code, "Guards that are on\n  aws_access_key\n", "without the provider")
		mockryx(t, "run", "--config", filepath.Join(dir, "mockryx.yaml")).exits(code)
	}
}

func TestScanNamesWhatIsWrongWithTheSetUp(t *testing.T) {
	t.Parallel()
	g := newChatGateway(t, "@this")
	if out := g.scan(t, "--api-key-file", writeFile(t, "key", "wrong-key")).exits(2, "refuses our key").output(); strings.Contains(out, "wrong-key") {
		t.Errorf("the key is in %s", out)
	}
	g.scan(t, "--api-key", "limited-key").exits(2, "rate limit", "--rate")
	g.scan(t, "--model", "theirs").exits(2, "no call reached our provider")
	g.scan(t, "--provider-listen", freeAddress(t)).exits(2, "can reach our provider")
	g.scan(t, "--require", "typo").exits(2, "none of the guards")
	g.scan(t, "--only", "emial").exits(2, "names no hole")
	g.scan(t, "--sample", "no text").exits(2, "NAME=TEXT")
	g.scan(t, "--accept", "known").exits(2, "--write DIR")
	g.scan(t, "--accept", "known", "--write", t.TempDir(), "--until", "2001-01-01").exits(2, "has not passed")
	mockryx(t, "scan", "http://"+freeAddress(t), "--provider-listen", freeAddress(t)).exits(2, "check the address")
	mockryx(t, "scan").exits(2, "URL of one gateway")
}
