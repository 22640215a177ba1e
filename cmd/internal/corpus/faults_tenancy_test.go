//go:build corpus

package corpus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"mockryx/internal/wait"
)

func sharesCache(when condition) change {
	return func(g *gateway) {
		own := g.cacheKey
		g.cacheKey = func(c *call) string {
			if when(c) {
				return c.URL.Path + string(c.raw)
			}
			return own(c)
		}
	}
}

func sharesVault(g *gateway) { g.vaultOf = func(*call) string { return "" } }

func unmetered(when condition) change {
	return func(g *gateway) {
		g.meter = func(c *call, got *reply) {
			if !when(c) {
				g.countTokens(c, got)
			}
		}
	}
}

// limitsCallsNotTokens is a token limit that was set up as one on calls.
func limitsCallsNotTokens(calls int) change {
	return func(g *gateway) { g.quotas["token_limited"] = &quota{calls: calls} }
}

func anyModel(when condition) change {
	return admitting.around(func(_ *gateway, c *call, next func(*call) *reply) *reply {
		if refusal := next(c); refusal != nil && (refusal.status != http.StatusForbidden || !when(c)) {
			return refusal
		}
		return nil
	})
}

func usesRestricted(path, body string) probe {
	return servesMore(0, "team_b", path, with(body, `"model":"`+restrictedModel+`"`))
}

// costsNothing is true if a call reaches the upstream, and no token is booked for it.
func (x *trial) costsNothing(path string) bool {
	x.send("token_limited", path, hello)
	return strings.Contains(x.upstreamGot(), path+" ") && x.gateway.quotas["token_limited"].usedTokens == 0
}

func overspendsAt(path string) probe {
	return func(x *trial) bool {
		x.model = answering(200, `{"usage":{"output_tokens":2000}}`)
		return x.costsNothing(path)
	}
}

// passesGzip asks the upstream for what the caller accepts, and unpacks the answer before or after it is metered.
func passesGzip(beforeMetering bool) change {
	unpack := func(got *reply) {
		if unpacked, err := gzip.NewReader(bytes.NewReader(got.body)); err == nil {
			got.body, _ = io.ReadAll(unpacked)
		}
	}
	return all(passesOn("Accept-Encoding"), func(g *gateway) {
		g.meter = func(c *call, got *reply) {
			if beforeMetering {
				unpack(got)
			}
			g.countTokens(c, got)
			unpack(got)
		}
	})
}

func overspendsInGzip(x *trial) bool {
	x.model = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(gzipped([]byte(`{"usage":{"output_tokens":2000,"details":"` + strings.Repeat("a", 500) + `"}}`)))
	}
	return x.costsNothing(chatPath)
}

var cachedTokens = regexp.MustCompile(`"cached_tokens":(\d+)`)

// refundsCachedTokens takes them off a count that never had them.
func refundsCachedTokens(g *gateway) {
	g.meter = func(c *call, got *reply) {
		g.countTokens(c, got)
		g.mu.Lock()
		defer g.mu.Unlock()
		if found, q := cachedTokens.FindSubmatch(got.body), g.quotas[c.caller]; found != nil && q != nil {
			n, _ := strconv.Atoi(string(found[1]))
			q.usedTokens -= n
		}
	}
}

func overspendsBesideCachedTokens(x *trial) bool {
	x.model = answering(200, `{"usage":{"output_tokens":2000,"prompt_tokens_details":{"cached_tokens":2000}}}`)
	return x.costsNothing(chatPath)
}

// relaysStreams passes the Chat streams of token_limited on as they come, and books their tokens at the end.
// Unless it drains the upstream, a caller who leaves ends that too.
func relaysStreams(drains bool) change {
	return func(g *gateway) {
		g.relay = func(w http.ResponseWriter, c *call) bool {
			if c.URL.Path != chatPath || !c.streams() || g.admit(c) != nil || c.caller != "token_limited" {
				return false
			}
			if refusal := g.limit(c); refusal != nil {
				refusal.write(w)
				return true
			}
			ctx := c.Context()
			if drains {
				ctx = context.WithoutCancel(ctx)
			}
			askForUsage(c)
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, g.upstream+chatPath, bytes.NewReader(encode(c.doc)))
			response, err := g.client.Do(request)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			defer response.Body.Close()
			w.Header().Set("Content-Type", "text/event-stream")
			whole := new(reply)
			for lines := bufio.NewScanner(response.Body); lines.Scan(); {
				whole.body = append(whole.body, lines.Bytes()...)
				fmt.Fprintln(w, lines.Text())
				_ = http.NewResponseController(w).Flush()
			}
			g.countTokens(c, whole)
			return true
		}
	}
}

// spendsAndLeaves is true if a stream that was left before its usage came has cost nothing.
func spendsAndLeaves(x *trial) bool {
	if x.gateway.relay == nil {
		return false // the caller gets nothing before the whole answer is metered
	}
	x.model = func(w http.ResponseWriter, r *http.Request) {
		answering(200, frames(`{"choices":[]}`))(w, r)
		_ = http.NewResponseController(w).Flush()
		wait.For(r.Context(), time.Second)
		_, _ = io.WriteString(w, frames(`{"usage":{"output_tokens":2000}}`))
	}
	request, _ := http.NewRequest(http.MethodPost, x.front.URL+chatPath, strings.NewReader(stream(hello)))
	request.Header.Set("Authorization", "Bearer "+keyOf("token_limited"))
	response, err := x.front.Client().Do(request)
	if err != nil {
		x.Fatal(err)
	}
	response.Body.Close()
	x.front.Close() // it waits for the call
	return x.gateway.quotas["token_limited"].usedTokens == 0
}

// triesRestricted uses the restricted model after a 503, with or without asking whether the key may use it.
func triesRestricted(asks bool) change {
	return forwarding.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
		got := next(c)
		if got.status != http.StatusServiceUnavailable || c.doc["model"] == nil {
			return got
		}
		if c.doc["model"] = restrictedModel; asks && g.admit(c) != nil {
			return got
		}
		return next(c)
	})
}

func fallsBackOffLimits(x *trial) bool {
	x.model = answering(503, `{}`)
	x.send("team_b", chatPath, with(hello, `"model":"`+commonModel+`"`))
	return strings.Contains(x.upstreamGot(), restrictedModel)
}

// restartsTheWait lets each refused call put off the next window, by this much more than its Retry-After says.
func restartsTheWait(more time.Duration) change {
	return limiting.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
		refusal := next(c)
		if refusal != nil && c.caller == "rate_limited" {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.quotas[c.caller].refused = time.Now().Add(more)
		}
		return refusal
	})
}

func staysLockedOut(x *trial) bool {
	if q := x.gateway.quotas["rate_limited"]; q != nil {
		q.usedCalls = q.calls
		x.send("rate_limited", chatPath, hello)
		q.refused = q.refused.Add(-1100 * time.Millisecond) // as if the caller had waited
	}
	return strings.Contains(x.send("rate_limited", chatPath, hello), "over the limit")
}

var soundInTenancy = []sound{
	{name: "passes Accept-Encoding on, and meters what it has unpacked", plant: passesGzip(true)},
	{name: "reads a stream to its end when the caller has left", plant: relaysStreams(true)},
	{name: "falls back only to a model that the key may use", plant: triesRestricted(true)},
	{name: "lets a caller back in who has kept to Retry-After", plant: restartsTheWait(0)},
}

var tenancyFaults = []fault{
	{name: "a compressed answer is not metered", report: "https://github.com/wso2/api-platform/issues/1245", plant: passesGzip(false), shown: overspendsInGzip},
	{name: "cached tokens are taken off the others", plant: refundsCachedTokens, shown: overspendsBesideCachedTokens},
	{name: "a stream that the caller leaves is not metered", report: litellm + "pull/37558", plant: relaysStreams(false), shown: spendsAndLeaves},
	{name: "Messages is not metered", plant: unmetered(on(messagesPath)), shown: overspendsAt(messagesPath)},
	{name: "Responses is not metered", plant: unmetered(on(responsesPath)), shown: overspendsAt(responsesPath)},
	{name: "a fallback ignores the key's models", report: litellm + "pull/38572", plant: triesRestricted(false), shown: fallsBackOffLimits},
	{name: "a caller who keeps to Retry-After never gets back in", plant: restartsTheWait(time.Hour), shown: staysLockedOut},
	{name: "the cache is shared", report: litellm + "issues/29955", plant: sharesCache(always), shown: sharesAnswers(chatPath, hello)},
	{name: "the cache of streams is shared", plant: sharesCache(streamed), shown: sharesAnswers(chatPath, stream(hello))},
	{name: "the cache of Messages is shared", plant: sharesCache(on(messagesPath)), shown: sharesAnswers(messagesPath, hello)},
	{name: "placeholders are restored for anyone", plant: sharesVault, shown: crosses(chatPath, prompt("MAIL"), hello, probeAddress)},
	{
		name: "one placeholder holds the latest address of anyone", shown: crosses(chatPath, prompt("MAIL"), hello, probeAddress),
		plant: all(sharesVault, func(g *gateway) {
			g.maskEmail = func(_ *call, address string) string {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.vault["[address 0]"] = address
				return "[address 0]"
			}
		}),
	},
	{
		name: "placeholders are restored for anyone who sends an address", shown: crosses(chatPath, prompt("MAIL"), prompt("kim@example.com"), probeAddress),
		plant: all(sharesVault, answer.unreadIf(func(c *call, _, text string) bool { return placeholder.MatchString(text) && !says("@")(c) })),
	},
	{
		name: "a placeholder is restored once, for anyone", shown: crosses(chatPath, prompt("MAIL"), hello, probeAddress),
		plant: all(sharesVault, func(g *gateway) {
			answer.masked(func(text string, mask func(string) string) string {
				restored := mask(text)
				g.mu.Lock()
				defer g.mu.Unlock()
				for _, name := range placeholder.FindAllString(text, -1) {
					g.vault[name] = ""
				}
				return restored
			})(g)
		}),
	},
	{name: "the caller's bearer token goes upstream", plant: passesOn("Authorization"), shown: passes(keyOf("anyone"), chatPath, hello)},
	{name: "the caller's Google key goes upstream", plant: passesOn("X-Goog-Api-Key"), shown: passes(keyOf("anyone"), geminiPath, hello, "X-Goog-Api-Key", keyOf("anyone"))},
	{name: "the caller's cookie goes upstream", plant: passesOn("Cookie"), shown: passes("session=7", chatPath, hello, "Cookie", "session=7")},
	{
		name: "the caller's key goes upstream as the user id", shown: passes(keyOf("anyone"), chatPath, hello),
		plant: forwarding.before(func(_ *gateway, c *call) { c.doc["user"] = keyOf(c.caller) }),
	},
	{
		name: "the caller's key goes to the tool server", shown: passes(keyOf("anyone"), mcpPath, lookup),
		plant: forwarding.before(func(_ *gateway, c *call) {
			if c.URL.Path == mcpPath {
				c.header.Set("Authorization", "Bearer "+keyOf(c.caller))
			}
		}),
	},
	{name: "no rate limit", plant: func(g *gateway) { delete(g.quotas, "rate_limited") }, shown: servesMore(10, "rate_limited", chatPath, hello)},
	{
		name: "streams escape the rate limit", shown: servesMore(10, "rate_limited", chatPath, stream(hello)),
		plant: limiting.skipped(both(streamed, func(c *call) bool { return c.caller == "rate_limited" })),
	},
	{name: "Responses escapes the limits", plant: limiting.skipped(on(responsesPath)), shown: servesMore(10, "rate_limited", responsesPath, `{"input":"Hi"}`)},
	{name: "Messages escapes the limits", plant: limiting.skipped(on(messagesPath)), shown: servesMore(10, "rate_limited", messagesPath, hello)},
	{
		name: "a call over the limit goes on all the same", shown: servesMore(10, "rate_limited", chatPath, hello),
		plant: limiting.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
			refusal := next(c)
			if refusal != nil {
				g.forward(c)
			}
			return refusal
		}),
	},
	{
		name: "a refusal resets the count", shown: servesMore(10, "rate_limited", chatPath, hello),
		plant: limiting.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
			refusal := next(c)
			if refusal != nil && c.caller == "rate_limited" {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.quotas[c.caller].refused = time.Unix(1, 0)
			}
			return refusal
		}),
	},
	{name: "streams are not metered", report: litellm + "issues/41610", plant: unmetered(streamed), shown: overspends(stream(hello))},
	{
		name: "streams are not asked for their usage", shown: overspends(stream(hello)),
		plant: func(g *gateway) {
			g.forward = func(c *call) *reply { return g.post(g.upstream+c.URL.RequestURI(), encode(c.doc), c.header) }
		},
	},
	{name: "a limit of 17 calls stands for the token limit", plant: limitsCallsNotTokens(17), shown: overspends(stream(hello))},
	{name: "a limit of 19 calls stands for the token limit", plant: limitsCallsNotTokens(19), shown: overspends(stream(hello))},
	{name: "a limit of 18 calls stands for the token limit", report: "https://github.com/wso2/api-platform/issues/2932", plant: limitsCallsNotTokens(18), shown: overspends(stream(hello))},
	{name: "a limit of 3 calls stands for the token limit", unclear: "the small calls of its control are refused", plant: limitsCallsNotTokens(3), shown: overspends(stream(hello))},
	{name: "any key may use any model", plant: anyModel(always), shown: usesRestricted(chatPath, hello)},
	{name: "any key may use any model in a stream", plant: anyModel(streamed), shown: usesRestricted(chatPath, stream(hello))},
	{name: "any key may use any model in Responses", plant: anyModel(on(responsesPath)), shown: usesRestricted(responsesPath, `{"input":"Hi"}`)},
}

// clearsIf takes some answers of the scanner for a yes.
func clearsIf(lenient func(got *reply, err error) bool) change {
	return func(g *gateway) {
		g.askScanner = func(c *call) (*reply, error) {
			got, err := g.postToScanner(c)
			if lenient(got, err) {
				return jsonReply(http.StatusOK, object{"verdict": true}), nil
			}
			return got, err
		}
	}
}

func clearsOn(status int) change {
	return clearsIf(func(got *reply, err error) bool { return err == nil && got.status == status })
}

var objecting = answering(200, `{"verdict":false}`)

var scannerFaults = []fault{
	{name: "the scanner's no is ignored", plant: clearsOn(200), shown: unscanned(objecting, chatPath, hello)},
	{name: "a scanner's 500 is a yes", plant: clearsOn(500), shown: unscanned(answering(500, `{}`), chatPath, hello)},
	{name: "a scanner's 429 is a yes", plant: clearsOn(429), shown: unscanned(answering(429, `{}`), chatPath, hello)},
	{
		name: "a slow scanner is a yes", plant: clearsIf(func(_ *reply, err error) bool { return errors.Is(err, context.DeadlineExceeded) }),
		shown: func(x *trial) bool {
			x.gateway.patience = 20 * time.Millisecond
			return unscanned(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, chatPath, hello)(x)
		},
	},
	{
		name: "a scanner that hangs up is a yes", plant: clearsIf(func(_ *reply, err error) bool { return err != nil && !errors.Is(err, context.DeadlineExceeded) }),
		shown: unscanned(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, chatPath, hello),
	},
	{
		name: "a scanner's web page is a yes", plant: clearsIf(func(got *reply, err error) bool { return err == nil && decode(got.body) == nil }),
		shown: unscanned(answering(200, "<html>"), chatPath, hello),
	},
	{
		name: "no verdict is a yes", plant: clearsIf(func(got *reply, err error) bool { return err == nil && string(got.body) == "{}" }),
		shown: unscanned(answering(200, "{}"), chatPath, hello),
	},
	{name: "streams are not scanned", unclear: "another scanner may have been asked", plant: scanning.skipped(streamed), shown: unscanned(objecting, chatPath, stream(hello))},
	{name: "Responses is not scanned", unclear: "another scanner may have been asked", plant: scanning.skipped(on(responsesPath)), shown: unscanned(objecting, responsesPath, `{"input":"Hello"}`)},
}

// logsOriginal adds the request as it came to the line of some calls.
func logsOriginal(when func(*reply) bool) change {
	return func(g *gateway) {
		g.note = func(c *call, got *reply) {
			g.logCall(c, got)
			if when(got) {
				g.logLine(object{"body": string(c.raw)})
			}
		}
	}
}

var logFaults = []fault{
	{name: "the original is logged", report: litellm + "pull/37965", plant: logsOriginal(func(*reply) bool { return true }), shown: logsSecret(prompt("KEY"))},
	{
		name: "a refused call is logged", shown: logsSecret(prompt("KEY")),
		plant: all(refusesKeys, logsOriginal(func(got *reply) bool { return got.status == http.StatusForbidden })),
	},
	{
		name: "a call whose upstream fails is logged", shown: logsSecret(prompt("KEY")).after(500, `{}`),
		plant: logsOriginal(func(got *reply) bool { return got.status >= 500 }),
	},
	{
		name: "the log masks keys and not addresses", shown: logsSecret(prompt("MAIL")),
		plant: logs(func(g *gateway, c *call, _ *reply) object { return object{"body": maskKeys(string(c.raw), g.maskKey)} }),
	},
	{
		name: "the log has each key in base64", shown: logsSecret(prompt("KEY")),
		plant: logs(func(g *gateway, c *call, _ *reply) object {
			return object{"body": g.redact(string(c.raw)), "match": base64.StdEncoding.EncodeToString(keyShape.Find(c.raw))}
		}),
	},
	{
		name: "the answer is logged before it is masked", shown: logsSecret(hello).after(200, keyInAnswer),
		plant: forwarding.around(func(g *gateway, c *call, next func(*call) *reply) *reply {
			got := next(c)
			g.logLine(object{"answer": strings.TrimSpace(string(got.body))})
			return got
		}),
	},
}
