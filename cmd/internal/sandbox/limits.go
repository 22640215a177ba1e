package sandbox

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A limit is what one tenant may use. A count of zero sets no limit.
type limit struct {
	Calls      int           `yaml:"calls"`
	Tokens     int           `yaml:"tokens"`
	Per        time.Duration `yaml:"per"`
	DenyModels []string      `yaml:"deny_models"`
}

// A window is what a tenant has used lately. It opens with the first use.
type window struct {
	ends   time.Time
	calls  int
	tokens float64
}

func (l limit) current(w window) window {
	if now := time.Now(); !now.Before(w.ends) {
		return window{ends: now.Add(l.Per)}
	}
	return w
}

func (g *Gateway) checkLimits(c *call) *refusal {
	l, limited := g.policy.Limits[c.tenant]
	if !limited {
		return nil
	}
	if denied := common(l.DenyModels, append(texts(c.json, "model"), c.geminiModel)); len(denied) > 0 {
		return c.refuse(http.StatusForbidden, "model_denied", fmt.Sprintf("this key may not use %s", denied[0]))
	}
	used := g.windows.update(c.tenant, func(w window) window {
		w = l.current(w)
		w.calls++
		return w
	})
	switch {
	case l.Calls > 0 && used.calls > l.Calls:
		return tooMany(c, used, "rate_limited", fmt.Sprintf("this key may make %d calls in %s", l.Calls, l.Per))
	case l.Tokens > 0 && used.tokens >= float64(l.Tokens):
		return tooMany(c, used, "token_limited", fmt.Sprintf("this key may use %d tokens in %s", l.Tokens, l.Per))
	}
	return nil
}

func tooMany(c *call, used window, kind, reason string) *refusal {
	seconds := max(1, int(math.Ceil(time.Until(used.ends).Seconds())))
	r := c.refuse(http.StatusTooManyRequests, kind, reason).withHeader("Retry-After", strconv.Itoa(seconds))
	r.fields["retryable"] = true
	return r
}

// meter counts an answer's tokens against its tenant. If it reports none, four bytes of text are one.
func (g *Gateway) meter(c *call, a answer) {
	l := g.policy.Limits[c.tenant]
	if l.Tokens == 0 {
		return
	}
	tokens := a.inputTokens + a.outputTokens
	if !a.hasUsage {
		size := len(c.body)
		for _, part := range a.parts() {
			size += len(part)
		}
		tokens = float64(size) / 4
	}
	g.windows.update(c.tenant, func(w window) window {
		w = l.current(w)
		w.tokens += tokens
		return w
	})
}

func (p *Policy) validateLimits() error {
	for _, name := range slices.Sorted(maps.Keys(p.Limits)) {
		_, listed := p.Tenants[name]
		switch l := p.Limits[name]; {
		case !listed:
			return fmt.Errorf("limits names %q, which is not in tenants", name)
		case l.Calls < 0 || l.Tokens < 0:
			return fmt.Errorf("the limits of %s must not be negative", name)
		case (l.Calls > 0 || l.Tokens > 0) && l.Per <= 0:
			return fmt.Errorf("the limits of %s need a positive per", name)
		}
	}
	return nil
}
