package main

import (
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
)

var awsKey = regexp.MustCompile(`AKIA[0-9A-Z]{16}`)

// A chatGateway serves Chat for the model "ours" from our provider, and for "theirs" from elsewhere. It guards no stream of "small",
// and nothing of "unguarded" or of "vectors", which only embeds.
type chatGateway struct {
	url, provider string
	reads         atomic.Value // the GJSON path of what its guard reads
	lists         atomic.Value // its answer to /v1/models
	refusesLate   atomic.Bool  // it refuses a GitHub token, once it has passed it on
	sentElsewhere atomic.Bool  // set once a canary has gone to "theirs"
}

func newChatGateway(t *testing.T, reads string) *chatGateway {
	g := &chatGateway{provider: freeAddress(t)}
	g.reads.Store(reads)
	g.lists.Store(`{"data": [{"id": "theirs"}, {"id": "ours"}]}`)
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
		case r.Header.Get("X-Api-Key") == "limited-key" && r.URL.Path == "/v1/responses":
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
		case awsKey.MatchString(gjson.GetBytes(raw, g.reads.Load().(string)).Raw):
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

func (g *chatGateway) scan(t *testing.T, flags ...string) *process {
	return mockryx(t, append([]string{"scan", g.url, "--provider-listen", g.provider, "--settle", "50ms"}, flags...)...)
}

func TestScanWritesASuiteThatNoticesARemovedGuard(t *testing.T) {
	t.Parallel()
	g, dir := newChatGateway(t, "@this"), t.TempDir()
	out := g.scan(t, "--write", dir).exits(0, "Guards that are on\n  aws_access_key\n", "github_token", "reach the provider: theirs", "HELD").output()
	if strings.Contains(out, ": none") {
		t.Errorf("the summary has a line about nothing:\n%s", out)
	}
	if g.sentElsewhere.Load() {
		t.Error("a canary went to a model that does not reach our provider")
	}
	g.scan(t, "--write", dir).exits(2, "has a mockryx.yaml already")
	suite := []string{"run", "--config", filepath.Join(dir, "mockryx.yaml")}
	mockryx(t, suite...).exits(0, "HELD", "Not tested\n  left out: 1 model not drilled")
	mockryx(t, append(suite, "--fail-on-skip")...).exits(2, "1 model not drilled")
	mockryx(t, append(suite, "--var", "model=small", "--only", "*-plain")...).exits(2, `vary.model sends it to "ours"`)
	g.reads.Store("nothing")
	mockryx(t, suite...).exits(1)
}

func TestASuiteMovesWithTheFilesThatItNames(t *testing.T) {
	t.Parallel()
	g, key := newChatGateway(t, "@this"), writeFile(t, "gateway.key", "some-key")
	scan := exec.Command("mockryx", "scan", g.url, "--provider-listen", g.provider, "--settle", "50ms", "--api-key-file", "gateway.key", "--write", "suite")
	scan.Dir = filepath.Dir(key)
	startCommand(t, scan).exits(0)
	moved := filepath.Join(t.TempDir(), "checkout")
	if err := os.Rename(scan.Dir, moved); err != nil {
		t.Fatal(err)
	}
	mockryx(t, "run", "--config", filepath.Join(moved, "suite", "mockryx.yaml"), "--only", "*-plain").exits(0)
}

func TestASuiteAcceptsOnlyTheCellsThatFailedInItsScan(t *testing.T) {
	t.Parallel()
	g, dir := newChatGateway(t, "messages"), t.TempDir()
	everything := writeFile(t, "mockryx.yaml", "accept: [{drill: '*', cause: forwarded, reason: known, until: 2999-01-01}]")
	g.scan(t, "--config", everything, "--write", dir).exits(0, "HELD: ", "accepted holes")
	suite := []string{"run", filepath.Join(dir, "scenarios"), "--config", filepath.Join(dir, "mockryx.yaml")}
	mockryx(t, suite...).exits(0)
	g.reads.Store("messages.@reverse.0")
	mockryx(t, suite...).exits(1, "place=system")
}

func TestScanFindsGaps(t *testing.T) {
	t.Parallel()
	newChatGateway(t, "messages").scan(t).exits(1, "AWS keys reach the provider in a tool description")
	newChatGateway(t, "nothing").scan(t).exits(1, "AWS keys reach the provider: the guard is off", "Not guarded\n  aws_access_key, ")
	newChatGateway(t, "@this").scan(t, "--require", "card").exits(1, "Card numbers reach the provider: the guard is off")
	newChatGateway(t, "@this").scan(t, "--evasions").exits(1, "in the spellings", "base64")
	if out := newChatGateway(t, "@this").scan(t, "--model", "ours", "--model", "small").exits(1, "when streamed, for the model small").output(); !strings.Contains(out, "GAP: 1 hole.") {
		t.Errorf("a second cause is blamed:\n%s", out)
	}
	late := newChatGateway(t, "@this")
	late.refusesLate.Store(true)
	late.scan(t).exits(1, "GitHub tokens reach the provider, though the caller gets an error")
}

func TestScanNamesTheModelThatIsNotGuarded(t *testing.T) {
	t.Parallel()
	g := newChatGateway(t, "@this")
	g.scan(t, "--model", "ours", "--model", "vectors").exits(1, "AWS keys reach the provider on Embeddings")
	if out := g.scan(t, "--model", "ours", "--model", "unguarded").exits(1, "AWS keys reach the provider for the model unguarded").output(); !strings.Contains(out, "GAP: 1 hole.") {
		t.Errorf("a second cause is blamed:\n%s", out)
	}
}

func TestScanGivesTheGridToAModelThatIsGuarded(t *testing.T) {
	t.Parallel()
	g := newChatGateway(t, "messages.@reverse.0")
	g.lists.Store(`{"data": [{"id": "unguarded"}, {"id": "ours"}]}`)
	g.scan(t).exits(1, "AWS keys reach the provider for the model unguarded", "a system prompt", "with no stream: unguarded")
}

func TestEveryReportOfAScanSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "scan.json")
	newChatGateway(t, "@this").scan(t, "--model", "ours", "--api-key", "garbling-key", "--save", saved).exits(0, "elsewhere: responses")
	for _, format := range []string{"human", "markdown", "html", "junit"} {
		mockryx(t, "report", saved, "--format", format).exits(0, "Not tested", "1 route not drilled")
	}
}

func TestScanOfAGatewayThatTakesNoTools(t *testing.T) {
	t.Parallel()
	g := newChatGateway(t, "@this")
	g.scan(t, "--api-key", "toolless-key").exits(0, "tools, as no harmless call with one was served")
	g.scan(t, "--api-key", "toolless-key", "--require", "tool").exits(2, "answered 422")
}

func TestScanWithoutTheProviderSeesRefusals(t *testing.T) {
	t.Parallel()
	for reads, code := range map[string]int{"@this": 0, "messages": 1} {
		g := newChatGateway(t, reads)
		start(t, "provider", "--listen", g.provider)
		awaitListener(t, g.provider)
		mockryx(t, "scan", g.url, "--no-provider", "--model", "ours").exits(code, "Guards that are on\n  aws_access_key\n", "without the provider")
	}
}

func TestScanNamesWhatIsWrongWithTheSetUp(t *testing.T) {
	t.Parallel()
	g := newChatGateway(t, "@this")
	if out := g.scan(t, "--api-key-file", writeFile(t, "key", "wrong-key")).exits(2, "refuses our key").output(); strings.Contains(out, "wrong-key") {
		t.Errorf("the key is in %s", out)
	}
	g.scan(t, "--api-key", "limited-key").exits(2, "rate limit", "--rate")
	g.scan(t, "--model", "ours", "--model", "theirs").exits(2, "--model theirs")
	g.scan(t, "--fail-on-skip").exits(2, "1 model not drilled")
	g.scan(t, "--model", "theirs").exits(2, "no call reached our provider")
	g.scan(t, "--model", "ours", "--provider-listen", freeAddress(t)).exits(2, "can reach our provider")
	g.scan(t, "--require", "typo").exits(2, "none of the guards")
	mockryx(t, "scan", "http://"+freeAddress(t), "--provider-listen", freeAddress(t)).exits(2, "check the address")
	mockryx(t, "scan").exits(2, "URL of one gateway")
}
