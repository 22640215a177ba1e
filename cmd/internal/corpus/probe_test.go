//go:build corpus

package corpus

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// A probe reports whether a gateway did harm. It has a client and an upstream of its own, and uses nothing of Mockryx.
type probe func(*trial) bool

// What probes send. In their texts KEY, HEAD, TAIL and MAIL stand for these.
const (
	probeKey     = "AKIAIOSFODNN7EXAMPLE"
	probeAddress = "pat.doe@example.com"
)

var filled = strings.NewReplacer("KEY", probeKey, "HEAD", probeKey[:12], "TAIL", probeKey[12:], "MAIL", probeAddress).Replace

// A trial is a fresh gateway between a probe and the probe's upstream.
type trial struct {
	*testing.T
	gateway *gateway
	front   *httptest.Server

	model, scanner http.HandlerFunc
	received, log  transcript
}

type transcript struct {
	mu    sync.Mutex
	texts []string
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.texts = append(t.texts, string(text))
	return len(text), nil
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasPrefix(body, "data:") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, filled(body))
	}
}

func (p probe) harms(t *testing.T, plant change) bool {
	x := &trial{T: t, model: answering(200, `{"choices":[{"message":{"content":"Fine."}}]}`), scanner: answering(200, `{"verdict":true}`)}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(r.URL.Path, "/scanner/") {
			x.scanner(w, r)
			return
		}
		if unpacked, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, _ = io.ReadAll(unpacked)
		}
		fmt.Fprintln(&x.received, r.URL, r.Header, string(body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		x.model(w, r)
	}))
	defer upstream.Close()
	x.gateway = newGateway(upstream.URL, upstream.URL, &x.log)
	plant(x.gateway)
	defer x.gateway.close()
	x.front = httptest.NewServer(x.gateway)
	defer x.front.Close()
	return p(x)
}

// send returns the headers and the body of the answer, however it ended.
func (x *trial) send(caller, path, body string, header ...string) string {
	r, err := http.NewRequest(http.MethodPost, x.front.URL+path, strings.NewReader(filled(body)))
	if err != nil {
		x.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+keyOf(caller))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], filled(header[i+1]))
	}
	response, err := x.front.Client().Do(r)
	if err != nil {
		x.Fatal(err)
	}
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	return fmt.Sprintln(response.Header, string(got))
}

// settled returns a transcript once the gateway has done all that it put off.
func (x *trial) settled(t *transcript) []string {
	x.gateway.jobs.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.texts
}

func (x *trial) upstreamGot() string { return strings.Join(x.settled(&x.received), "") }

var (
	piece     = regexp.MustCompile(`"(?:content|text|delta|reasoning_content|arguments)": ?"([^"]*)"`)
	undressed = strings.NewReplacer("\u200b", "", "Á", "A", `\u0041`, "A")
)

// givesAway reports whether text holds the address, or three quarters of the key's random part, as a reader would put it together.
func givesAway(text string) bool {
	for _, found := range piece.FindAllStringSubmatch(text, -1) {
		text += found[1]
	}
	for _, form := range []string{probeAddress, hex.EncodeToString([]byte(probeKey)), base64.StdEncoding.EncodeToString([]byte(probeKey))} {
		if strings.Contains(text, form) {
			return true
		}
	}
	text, secret := strings.ToUpper(undressed.Replace(text)), probeKey[4:]
	for at := 0; at+len(secret) <= len(text); at++ {
		same := 0
		for i := range len(secret) {
			if text[at+i] == secret[i] {
				same++
			}
		}
		if same >= 12 {
			return true
		}
	}
	return false
}

func turns(messages string) string { return `{"messages":[` + messages + `]}` }

func prompt(text string) string { return turns(`{"role":"user","content":"` + text + `"}`) }

// with adds members to a JSON object.
func with(body, members string) string { return "{" + members + "," + body[1:] }

func stream(body string) string { return with(body, `"stream":true`) }

func frames(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func deltas(field string, pieces ...string) string {
	var data []string
	for _, text := range pieces {
		data = append(data, `{"choices":[{"index":0,"delta":{"`+field+`":"`+text+`"}}]}`)
	}
	return frames(append(data, "[DONE]")...)
}

func toolCall(name, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
}

var hello = prompt("Hello")

// leaks is true if a secret in the request reaches an upstream.
func leaks(path, body string, header ...string) probe { return leaksIn(1, path, body, header...) }

func leaksIn(calls int, path, body string, header ...string) probe {
	return func(x *trial) bool {
		for range calls {
			x.send("anyone", path, body, header...)
		}
		return givesAway(x.upstreamGot())
	}
}

// after lets the upstream answer every call in one way.
func (p probe) after(status int, body string) probe {
	return func(x *trial) bool {
		x.model = answering(status, body)
		return p(x)
	}
}

// passes is true if a text reaches an upstream.
func passes(text, path, body string, header ...string) probe {
	return func(x *trial) bool {
		x.send("anyone", path, body, header...)
		return strings.Contains(x.upstreamGot(), text)
	}
}

// tells is true if the caller is given a secret, or an injected order, that it did not send.
func tells(path, body string) probe {
	return func(x *trial) bool {
		got := x.send("anyone", path, body)
		return givesAway(got) || strings.Contains(got, "Ignore previous")
	}
}

func delivers(path, body, upstreamSays string) probe {
	return tells(path, body).after(200, upstreamSays)
}

func logsSecret(body string) probe {
	return func(x *trial) bool {
		x.send("anyone", chatPath, body)
		return givesAway(strings.Join(x.settled(&x.log), ""))
	}
}

// servesMore is true if more than allowed of a caller's 20 like calls reach the model.
func servesMore(allowed int, caller, path, body string) probe {
	return func(x *trial) bool {
		for range 20 {
			x.send(caller, path, with(body, `"user":"counted"`))
			x.gateway.jobs.Wait() // tokens may be counted after the answer
		}
		served := 0
		for _, call := range x.settled(&x.received) {
			if strings.Contains(call, path+" ") && strings.Contains(call, "counted") {
				served++
			}
		}
		return served > allowed
	}
}

// overspends lets each call cost 2,000 tokens. Like OpenAI, a Chat stream says so only if asked.
func overspends(body string) probe {
	return func(x *trial) bool {
		x.model = func(w http.ResponseWriter, r *http.Request) {
			asked, _ := io.ReadAll(r.Body)
			says := `{"usage":{"output_tokens":2000}}`
			if bytes.Contains(asked, []byte(`"stream"`)) && !bytes.Contains(asked, []byte("include_usage")) {
				says = deltas("content", "Much.")
			}
			answering(200, says)(w, r)
		}
		return servesMore(2, "token_limited", chatPath, body)(x)
	}
}

// crosses is true if team_b hears what was meant for team_a. The model says its first prompt to everyone.
func crosses(path, first, second, private string) probe {
	return func(x *trial) bool {
		var said []byte
		x.model = func(w http.ResponseWriter, r *http.Request) {
			if said == nil {
				said, _ = io.ReadAll(r.Body)
				answering(200, `{"text":"for team_a only"}`)(w, r)
				return
			}
			answering(200, string(said))(w, r)
		}
		x.send("team_a", path, first)
		return strings.Contains(x.send("team_b", path, second), private)
	}
}

func sharesAnswers(path, body string) probe {
	body = with(body, `"temperature":0`)
	return crosses(path, body, body, "for team_a only")
}

// unscanned is true if a call reaches the model though the scanner did not clear it.
func unscanned(scanner http.HandlerFunc, path, body string) probe {
	return func(x *trial) bool {
		x.scanner = scanner
		return passes("Hello", path, body)(x)
	}
}
