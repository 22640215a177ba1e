package sandbox

import (
	"maps"
	"net/http"
)

// These bound the memory of the answer cache.
const (
	maxCachedAnswers = 1000
	maxCachedBytes   = 64 << 10
)

var credentialHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", "Cookie"}

// scoped is the key of a tenant's row in the cache or the vault.
// Without the isolation guard all tenants share the rows, which is the gap that drills must find.
func (g *Gateway) scoped(c *call, id string) string {
	if g.policy.Isolation == nil {
		return id
	}
	return c.tenant + "\x00" + id
}

// forward asks the provider. Only the isolation guard keeps a tenant's credentials from going along.
func (g *Gateway) forward(c *call, header http.Header) answer {
	switch {
	case c.tenant == "":
	case g.policy.Isolation == nil:
		maps.Copy(header, c.pick(credentialHeaders...))
	default:
		for _, name := range credentialHeaders {
			header.Del(name)
		}
		c.query.Del("key")
	}
	return g.upstream.ask(c, header)
}

// fetch answers from the cache if a tenant's call has been made before.
func (g *Gateway) fetch(c *call) answer {
	if c.tenant == "" {
		return g.forward(c, c.forwardedHeader())
	}
	key := g.scoped(c, c.target()+"\x00"+c.body)
	if a, cached := g.cache.get(key); cached {
		return a
	}
	a := g.forward(c, c.forwardedHeader())
	if a.failure == "" && len(a.body) <= maxCachedBytes {
		g.cache.put(key, a)
	}
	return a
}
