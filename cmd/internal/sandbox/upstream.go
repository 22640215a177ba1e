package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/internal/model"
)

const (
	maxAnswer = 16 << 20
	stubText  = "Hello from the Mockryx sandbox."

	stubInputTokens, stubOutputTokens = 1000, 500
)

var errSilent = errors.New("the provider fell silent")

// An upstream is the provider behind the gateway.
type upstream struct {
	baseURL string
	timeout time.Duration
	// A bare transport follows no redirect and reads no proxy variable.
	// It sends a POST again only if none of it was written.
	transport *http.Transport
}

func newUpstream(baseURL string, timeout time.Duration, keepAlive bool) upstream {
	transport := &http.Transport{DisableKeepAlives: !keepAlive, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Second}
	return upstream{baseURL: baseURL, timeout: timeout, transport: transport}
}

// ask reads even a stream to its end, so that the guards judge all of it before any is relayed.
func (u upstream) ask(c *call, header http.Header) answer {
	if u.baseURL == "" {
		return stubAnswer(c, stubText)
	}
	ctx, cancel := context.WithCancelCause(c.Context())
	defer cancel(nil)
	// A provider on a busy machine needs time to read a long prompt.
	silence := time.AfterFunc(u.timeout*time.Duration(1+len(c.body)>>15), func() { cancel(errSilent) })
	defer silence.Stop()

	a, err := u.exchange(ctx, c, header, func() { silence.Reset(u.timeout) })
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errSilent):
		a.failure, a.timedOut = fmt.Sprintf("the provider was silent for %s", u.timeout), true
	case err != nil:
		a.failure = err.Error()
	}
	return a
}

// exchange may return both: an answer worth relaying, and what was wrong with it.
func (u upstream) exchange(ctx context.Context, c *call, header http.Header, heard func()) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.baseURL+c.target(), strings.NewReader(c.body))
	if err != nil {
		return answer{}, errors.New("the upstream is not a URL") // err would show its password
	}
	request.Header = header
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return answer{}, fmt.Errorf("the provider did not answer: %w", err)
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(io.TeeReader(response.Body, onWrite(heard)), maxAnswer+1))
	if len(body) > maxAnswer {
		return answer{}, fmt.Errorf("the provider's answer is larger than %d MiB", maxAnswer>>20)
	}
	a := readAnswer(response.StatusCode, response.Header, body)
	switch {
	case a.stream && !a.finished:
		return a, errors.New("the provider's stream broke off")
	case !a.stream && err != nil:
		return answer{}, fmt.Errorf("the provider's answer broke off: %w", err)
	case a.status >= http.StatusMultipleChoices:
		return a, fmt.Errorf("the provider answered %d", a.status)
	}
	return a, nil
}

// post makes a call of the sandbox's own to one of the provider's stand-ins.
func (u upstream) post(ctx context.Context, path string, body object) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, u.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.baseURL+path, bytes.NewReader(encode(body)))
	if err != nil {
		return gjson.Result{}, errors.New("the upstream is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("the provider did not answer: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the provider answered %d", response.StatusCode)
	}
	return gjson.ParseBytes(answer), err
}

// onWrite is a writer that only reports that bytes came.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

// stubAnswer reports the same usage as TokenFuse's stub.
func stubAnswer(c *call, text string) answer {
	if side := c.sideAnswer(); side != nil {
		return stubJSON(encode(side))
	}
	body := model.PlainAnswer(c.URL.Path, c.stream(), text, stubInputTokens, stubOutputTokens)
	if c.stream() {
		return readAnswer(http.StatusOK, http.Header{"Content-Type": {eventStream}}, body)
	}
	return stubJSON(body)
}

func stubJSON(body []byte) answer {
	body = append([]byte(`{"stub":true,`), body[1:]...)
	return readAnswer(http.StatusOK, http.Header{"Content-Type": {"application/json"}}, body)
}

// forwardedHeader returns the caller's headers that a provider needs.
func (c *call) forwardedHeader() http.Header {
	header := c.pick("Authorization", "X-Api-Key", "Anthropic-Version", "Anthropic-Beta", "Openai-Organization", "Openai-Beta", "Content-Type", "Accept")
	if c.geminiMethod != "" {
		maps.Copy(header, c.pick("X-Goog-Api-Key"))
	}
	return header
}

func (c *call) pick(names ...string) http.Header {
	header := http.Header{}
	for _, name := range names {
		header[name] = c.Header.Values(name)
	}
	return header
}
