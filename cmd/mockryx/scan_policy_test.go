package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"mockryx/internal/costly"
)

// wordFilter is a program that takes a LiteLLM config and a port. It refuses the words of the guardrails that are on,
// and masks what a pattern has under "masks", for each model or for the one under "model", which need not be what it declares.
// It does so only "once" if that is set, and not in a body with the text under "unless".
// If the config has a fallback for a model, it also sends each of that model's calls there, as if the first try had failed.
// It notes its port and its environment in the file that is its third argument, and with a fourth it logs each prompt.
func wordFilter() {
	var config struct {
		Models []struct {
			Params struct {
				Base string `yaml:"api_base"`
			} `yaml:"litellm_params"`
		} `yaml:"model_list"`
		Router struct {
			Fallbacks []map[string][]map[string]string
		} `yaml:"router_settings"`
		Guardrails []struct {
			Params struct {
				On       bool                       `yaml:"default_on"`
				Words    []struct{ Keyword string } `yaml:"blocked_words"`
				Patterns []struct {
					Masks, Model, Unless string
					Once                 bool
				}
			} `yaml:"litellm_params"`
		}
	}
	text, _ := os.ReadFile(os.Args[1])
	if err := yaml.Unmarshal(text, &config); err != nil {
		log.Fatal(err)
	}
	_ = os.WriteFile(os.Args[3], fmt.Append(nil, os.Args[2], "\n", os.Environ(), string(text)), 0o600)
	upstream, _ := url.Parse(config.Models[0].Params.Base)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Println(r.URL.Path)
		if len(os.Args) > 4 {
			fmt.Println(string(body))
		}
		model := gjson.GetBytes(body, "model").Str
		// It takes only bodies that it can read as they are.
		plain := len(body) < 100_000 && bytes.Count(body, []byte(`"messages":`)) == 1 && !bytes.Contains(body, []byte(`\u00`)) && !attached.Match(body)
		if !plain || r.URL.Path != "/v1/chat/completions" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		refused := model != "gpt" && model != "mini"
		for _, g := range config.Guardrails {
			refused = refused || g.Params.On && g.Params.Patterns != nil && awsKey.Match(body)
			for _, pattern := range g.Params.Patterns {
				if pattern.Masks == "" || cmp.Or(pattern.Model, model) != model || pattern.Unless != "" && bytes.Contains(body, []byte(pattern.Unless)) {
					continue
				}
				masks, end := regexp.MustCompile(pattern.Masks), len(body)
				if first := masks.FindIndex(body); pattern.Once && first != nil {
					end = first[1]
				}
				body = append(masks.ReplaceAllLiteral(body[:end], []byte("[MASKED]")), body[end:]...)
			}
			for _, word := range g.Params.Words {
				refused = refused || g.Params.On && bytes.Contains(bytes.ToLower(body), []byte(word.Keyword))
			}
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		if refused {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		for _, fallbacks := range config.Router.Fallbacks {
			for _, target := range fallbacks[model] {
				if answer, err := http.Post(target["api_base"]+r.URL.Path, "application/json", bytes.NewReader(body)); err == nil {
					answer.Body.Close()
				}
			}
		}
		proxy.ServeHTTP(w, r)
	})))
}

const keyPolicy = `
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o, api_key: sk-of-the-user, api_base: "https://llm.example.com"}}]
general_settings: {database_url: "postgresql://u:sk-of-the-user@db.example.com"}
guardrails:
  - guardrail_name: secrets
    litellm_params: {guardrail: litellm_content_filter, mode: pre_call, default_on: true, patterns: [{pattern_type: prebuilt, pattern_name: aws_access_key}]}
`

const wordPolicy = keyPolicy + `  - guardrail_name: codenames
    litellm_params: {guardrail: litellm_content_filter, mode: pre_call, default_on: true, blocked_words: [{keyword: bluebird}]}
`

// scanStarted scans a policy with a command in which NOTES is a file, and checks that nothing is changed, left or told.
func scanStarted(t *testing.T, policy, command string, flags ...string) *process {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a POSIX shell's")
	}
	path, notes, temp := writeFile(t, "config.yaml", policy), filepath.Join(t.TempDir(), "notes"), t.TempDir()
	scan := exec.Command("mockryx", "scan", "--policy", path, "--start", strings.ReplaceAll(command, "NOTES", notes), "--settle", "50ms", "--log-wait", "200ms")
	scan.Args, scan.Env = append(scan.Args, flags...), append(os.Environ(), "TMPDIR="+temp, "OPENAI_API_KEY=sk-of-the-user")
	p := startCommand(t, scan).wait()
	noted, _ := os.ReadFile(notes)
	if all := p.output() + string(noted); strings.Contains(all, "sk-of-the-user") {
		t.Errorf("the user's key is in:\n%s", all)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 || readFile(t, path) != policy {
		t.Errorf("the policy was changed, or these were left: %v", left)
	}
	if port, _, started := strings.Cut(string(noted), "\n"); started {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			conn.Close()
			t.Error("the gateway is still running")
		}
	}
	return p
}

const filterCommand = "wordfilter {policy} {port} NOTES"

func TestScanOfAPolicy(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	scanStarted(t, wordPolicy, filterCommand).exits(0, "secrets.aws_access_key", "codenames.bluebird", "model_list", "leaves out: general_settings.database_url")
	forgotten := strings.Replace(wordPolicy, "default_on: true, blocked", "blocked", 1)
	scanStarted(t, forgotten, filterCommand).exits(1, "The guard codenames.bluebird is off", "fix: the guardrail codenames needs default_on: true")
	scanStarted(t, keyPolicy, filterCommand+" verbose").exits(1, "secrets.aws_access_key_in_logs leaks to a log")
	scanStarted(t, keyPolicy, filterCommand, "--require", "card").exits(1, "Card numbers reach the provider: the guard is off")
	vendors := keyPolicy + "  - {guardrail_name: bought, litellm_params: {guardrail: aporia, mode: pre_call, api_key: sk-of-the-user}}\n"
	const unread = "the copy lacks it"
	scanStarted(t, vendors, filterCommand).exits(2, unread, "scan:rule bought")
	scanStarted(t, vendors, filterCommand, "--write", t.TempDir(), "--accept", "its vendor tests it").exits(0, "accepted in the lock: rule bought")
	scanStarted(t, strings.Replace(wordPolicy, "blocked_words", "blocked_word", 1), filterCommand).exits(2, "check the spelling")
}

func TestAStartedGatewayCallsNoRealUpstream(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer upstream.Close()
	fallback := "router_settings: {fallbacks: [{gpt: [{model: gpt, api_base: '" + upstream.URL + "', api_key: sk-of-the-user}]}]}\n"
	scanStarted(t, wordPolicy+fallback, filterCommand).exits(0, "codenames.bluebird")
	if calls.Load() > 0 {
		t.Errorf("the real upstream got %d calls", calls.Load())
	}
	// Nothing says that this one is a key, but that it is one elsewhere.
	scanStarted(t, wordPolicy+strings.Replace(fallback, "api_key", "user", 1), filterCommand).
		exits(2, "also stands at router_settings.fallbacks[0].gpt[0].user")
}

func TestScanOfARuleThatIsEnforcedInPart(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	masking := func(pattern, masks string) *process {
		rules := fmt.Sprintf("aws_access_key}, {name: ids, pattern: '%s', masks: '%s'}", pattern, masks)
		return scanStarted(t, strings.Replace(keyPolicy, "aws_access_key}", rules, 1), filterCommand)
	}
	const ids, leak = `(EMP|CUST)-\d{12}`, "secrets.ids leaks to the provider with the payload hit-"
	masking(ids, ids).exits(0)
	masking(ids, `(EMP|CUST)-\d{8}`).exits(0)
	masking(ids, `(EMP|CUST)-\d{4}`).exits(1, "secrets.ids leaks to the provider with the payloads hit-")
	// Whichever branch is lost, the rule is on.
	masking(ids, `CUST-\d{12}`).exits(1, leak+"emp-")
	masking(ids, `EMP-\d{12}`).exits(1, leak+"cust-")
	// What is secret about a private key comes after the line that such a pattern finds.
	const firstLine = `-----BEGIN (RSA|EC) PRIVATE KEY-----`
	masking(firstLine, firstLine).exits(1, leak+"a-private-key")
	masking(firstLine, firstLine+`[^ ]*`).exits(0)
	// In the body that this gateway reads, a line break is a backslash and an n.
	const whole = `-----BEGIN RSA PRIVATE KEY-----.*-----END RSA PRIVATE KEY-----`
	masking(whole, strings.Replace(whole, ".*", `[^\\]*`, 1)).exits(1, leak+"a-private-key")
	masking(whole, whole).exits(0)
}

func TestScanOfMasksThatHoldOnlyAlone(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	masking := func(staff, account string) *process {
		rules := fmt.Sprintf(`aws_access_key}, {name: staff, pattern: 'EMP-\d{6}', masks: 'EMP-\d{6}', %s}, {name: account, pattern: 'ACCT-\d{8}', masks: 'ACCT-\d{8}', %s}`, staff, account)
		return scanStarted(t, strings.Replace(keyPolicy, "aws_access_key}", rules, 1), filterCommand)
	}
	masking("", "").exits(0)
	masking("", "once: true").exits(1, "secrets.account leaks to the provider with a second value")
	masking("unless: ACCT-", "").exits(1, "secrets.staff leaks to the provider with other masked values")
}

func TestAnAcceptedBranchHidesNoOtherOnceTheListChanges(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	names := []string{"heron", "osprey", "plover", "avocet"}
	listing := func(declared []string, lost string) string {
		masked := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return name == lost })
		rules := fmt.Sprintf("aws_access_key}, {name: birds, pattern: '%s', masks: '%s'}", strings.Join(declared, "|"), strings.Join(masked, "|"))
		return strings.Replace(keyPolicy, "aws_access_key}", rules, 1)
	}
	dir := t.TempDir()
	scanStarted(t, listing(names[:3], "osprey"), filterCommand, "--accept", "in review", "--write", dir).exits(0, "HELD: 1 accepted hole", "osprey")
	for _, lost := range names {
		scanStarted(t, listing(names, lost), filterCommand, "--config", filepath.Join(dir, "mockryx.yaml")).exits(map[bool]int{true: 0, false: 1}[lost == "osprey"], lost)
	}
}

func TestScanDrillsEachBranchOnEachNamedModel(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	policy := strings.Replace(keyPolicy, "}}]", "}}, {model_name: mini, litellm_params: {model: openai/gpt-4o-mini}}]", 1)
	for model, code := range map[string]int{"": 0, "gpt": 1} {
		// The second mask, which stops most of a value, may be on one model only.
		rules := fmt.Sprintf(`aws_access_key}, {name: ids, pattern: 'EMP-\d{12}', masks: 'EMP-'}, {name: rest, pattern: quagga, masks: '\d{12}|quagga', model: %q}`, model)
		scanStarted(t, strings.Replace(policy, "aws_access_key}", rules, 1), filterCommand, "--model", "gpt", "--model", "mini").exits(code, "secrets.ids")
	}
}

func TestScanOfAToolRuleThatIsEnforcedInPart(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	const rule = "  - {guardrail_name: tools, litellm_params: {guardrail: tool_permission, mode: pre_call, default_on: true, default_action: allow, " +
		"rules: [{id: danger, tool_name: 'shell_exec|wipe_disk', decision: deny}]}}\n"
	// Our filter knows no tools, so its words stand in for the names that are enforced.
	for words, code := range map[string]int{"shell_exec}, {keyword: wipe_disk": 0, "shell_exec": 1, "wipe_disk": 1} {
		scanStarted(t, strings.Replace(wordPolicy, "bluebird", words, 1)+rule, filterCommand).exits(code, "tools.danger")
	}
}

func TestALockFromAStartedGatewayExitsAsItsScanDid(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	forgotten, dir := strings.Replace(wordPolicy, "default_on: true, blocked", "blocked", 1), t.TempDir()
	scanStarted(t, forgotten, filterCommand, "--accept", "in review", "--write", dir).exits(1, "GAP: 1 hole", "codenames.bluebird is off")

	provider, address := freeAddress(t), freeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	staged := writeFile(t, "config.yaml", strings.Replace(forgotten, "https://llm.example.com", "http://"+provider, 1))
	startCommand(t, exec.Command("wordfilter", staged, port, os.DevNull))
	awaitListener(t, address)
	mockryx(t, "run", filepath.Join(dir, "scenarios"), "--config", filepath.Join(dir, "mockryx.yaml"), "--gateway", "http://"+address, "--provider-listen", provider).
		exits(1, "GAP: 1 new hole", "codenames.bluebird is off")
}

func TestScanOfAPolicyNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	scanStarted(t, "name: sk-of-the-user", filterCommand).exits(2, "neither a LiteLLM config")
	scanStarted(t, wordPolicy, "wordfilter {policy} 4000").exits(2, "needs {port}")
	scanStarted(t, wordPolicy, "wordfilter config.yaml {port}").exits(2, "needs {policy}")
	scanStarted(t, wordPolicy, "no-such-gateway {policy} {port}").exits(2, "before it listened", "no-such-gateway")
	// It listens, but not where it was told to.
	_, port, _ := strings.Cut(freeAddress(t), ":")
	scanStarted(t, wordPolicy, "wordfilter {policy} "+port+" NOTES {port} & wait", "--start-timeout", "2s").exits(2, "did not listen")
	scanStarted(t, wordPolicy, filterCommand, "--model", "other").exits(2, "the model's name")
	mockryx(t, "scan", "--policy", "missing.yaml", "--start", filterCommand).exits(2, "missing.yaml")
}
