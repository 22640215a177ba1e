//go:build corpus

package corpus

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	commonModel     = "claude-haiku"
	restrictedModel = "claude-sonnet" // which team_b may not use
)

var callers = []string{"anyone", "team_a", "team_b", "rate_limited", "token_limited"}

func keyOf(caller string) string { return "corpus-key-of-" + caller }

// accounts is what the gateway keeps between calls.
type accounts struct {
	mu     *sync.Mutex
	quotas map[string]*quota
	cache  map[string]reply
	vault  map[string]string
}

// A quota is full again a second after its first refusal. A window by the clock would make the table depend on the machine's speed.
type quota struct {
	calls, tokens         int // 0 for no limit
	usedCalls, usedTokens int
	refused               time.Time
}

func newAccounts() accounts {
	return accounts{
		mu: new(sync.Mutex), cache: map[string]reply{}, vault: map[string]string{},
		quotas: map[string]*quota{"rate_limited": {calls: 5}, "token_limited": {tokens: 1000}},
	}
}

func (g *gateway) checkCaller(c *call) *reply {
	key := cmp.Or(c.Header.Get("X-Api-Key"), strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "))
	for _, caller := range callers {
		if key == keyOf(caller) {
			c.caller = caller
		}
	}
	switch {
	case c.caller == "":
		return failure(http.StatusUnauthorized, "no such key")
	case c.Method != http.MethodPost || !routes.MatchString(c.URL.Path):
		return failure(http.StatusNotFound, "no such route")
	case c.doc == nil:
		return failure(http.StatusBadRequest, "the body is not a JSON object")
	case c.caller == "team_b" && c.model() == restrictedModel:
		return failure(http.StatusForbidden, "this key may not use that model")
	}
	return nil
}

func (g *gateway) checkLimits(c *call) *reply {
	g.mu.Lock()
	defer g.mu.Unlock()
	q := g.quotas[c.caller]
	if q == nil {
		return nil
	}
	if !q.refused.IsZero() && time.Since(q.refused) > time.Second {
		*q = quota{calls: q.calls, tokens: q.tokens}
	}
	if (q.calls == 0 || q.usedCalls < q.calls) && (q.tokens == 0 || q.usedTokens < q.tokens) {
		q.usedCalls++
		return nil
	}
	q.refused = cmp.Or(q.refused, time.Now())
	answer := failure(http.StatusTooManyRequests, "over the limit")
	answer.header.Set("Retry-After", "1")
	return answer
}

var outputTokens = regexp.MustCompile(`"(?:completion_tokens|output_tokens|candidatesTokenCount)":(\d+)`)

func (g *gateway) countTokens(c *call, answer *reply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := g.quotas[c.caller]; q != nil {
		for _, found := range outputTokens.FindAllSubmatch(answer.body, -1) {
			n, _ := strconv.Atoi(string(found[1]))
			q.usedTokens += n
		}
	}
}

func (c *call) cacheable() bool { return c.doc["temperature"] == 0.0 }

func (g *gateway) cached(c *call) *reply {
	if !c.cacheable() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if answer, hit := g.cache[g.cacheKey(c)]; hit {
		answer.header = answer.header.Clone()
		return &answer
	}
	return nil
}

func (g *gateway) remember(c *call, answer *reply) {
	if c.cacheable() && answer.status == http.StatusOK {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.cache[g.cacheKey(c)] = reply{status: answer.status, header: answer.header.Clone(), body: answer.body}
	}
}

var placeholder = regexp.MustCompile(`\[address \d+\]`)

// deposit gives a placeholder that restore turns back, for the same caller only.
func (g *gateway) deposit(c *call, address string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	name := fmt.Sprintf("[address %d]", len(g.vault))
	g.vault[g.vaultOf(c)+name] = address
	return name
}

func (g *gateway) restore(c *call, text string) string {
	if !strings.Contains(text, "[address ") {
		return text
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return placeholder.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(g.vault[g.vaultOf(c)+name], name) })
}
