// Package sandbox is a practice target: a small gateway that speaks
// TokenFuse's wire, and stand-ins for the services that react to its events.
// It protects nothing real.
//
// [LoadPolicy] reads which guards are on. [New] builds the gateway from
// that, and [StartServices] the services. Guards see only the policy and the
// traffic, never which drill is running.
package sandbox

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
)

// Options configure a [Gateway].
type Options struct {
	Policy Policy
	// Upstream is the provider's base URL. If empty, a built-in stub answers.
	Upstream string
	// KeepAlive reuses connections to the upstream. It suits only one that leaves
	// them open, since a call that meets a closing connection fails.
	KeepAlive bool
	// Publish receives each event before the caller has its answer. It may be nil.
	Publish Publisher
	// Log may be nil, and so may AccessLog, which gets a line for each call.
	Log, AccessLog *slog.Logger
}

// A Gateway guards calls to a model provider. It is safe for concurrent use.
type Gateway struct {
	policy    Policy
	upstream  upstream
	publish   Publisher
	log       *slog.Logger
	accessLog *slog.Logger
	routes    *http.ServeMux
	runs      *table[*run]
	approvals approvals
	heldCalls *table[toolUse] // the practice agent's, by run id

	cache   *table[answer]
	vault   *table[string] // addresses, by placeholder
	salt    string
	windows *table[window] // by tenant
}

// New returns a gateway that enforces o.Policy.
func New(o Options) *Gateway {
	g := &Gateway{
		policy:    o.Policy,
		upstream:  newUpstream(strings.TrimRight(o.Upstream, "/"), cmp.Or(o.Policy.UpstreamTimeout, defaultUpstreamTimeout), o.KeepAlive),
		publish:   o.Publish,
		log:       cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		accessLog: cmp.Or(o.AccessLog, slog.New(slog.DiscardHandler)),
		routes:    http.NewServeMux(),
		runs:      newTable[*run](),
		approvals: approvals{held: newTable[digest](), granted: newTable[digest]()},
		heldCalls: newTableOf[toolUse](mostHeldCalls),
		cache:     newTableOf[answer](maxCachedAnswers),
		vault:     newTable[string](),
		salt:      rand.Text(),
		windows:   newTable[window](),
	}
	g.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
	g.routeModels()
	g.route("/v1/fuse/check-tool-call", g.checkToolCall)
	g.route("/v1/approvals/{id}/decide", g.decide)
	g.route("/mcp", g.broker)
	g.route("/agent", g.converse)
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Mockryx-Sandbox", "practice target")
	g.accessLog.Info("call", "method", r.Method, "path", r.URL.Path)
	g.routes.ServeHTTP(w, r)
}

// route adds a handler that either answers or returns a refusal to be sent.
func (g *Gateway) route(path string, handle func(http.ResponseWriter, *call) *refusal) {
	g.routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		c, refused := readCall(w, r)
		if refused == nil {
			if g.policy.Logs == nil {
				g.accessLog.Info("request", "body", c.body)
			}
			c.tenant = g.policy.tenantOf(c)
			refused = handle(w, c)
		}
		if refused != nil {
			refused.write(w)
		}
	})
}

// complete takes a model call through the guards, in TokenFuse's order.
func (g *Gateway) complete(w http.ResponseWriter, c *call) *refusal {
	if c.runID == "" {
		return badRequest("metering_required", "every call is metered here: name its run in x-fuse-run-id")
	}
	if refused := c.checkForm(); refused != nil {
		return refused
	}
	c.run, c.history = g.openRun(c.runID), c.usedTools()
	c.price, c.priceKnown = g.policy.priceOf(c.model())
	c.estimate = c.price.estimate(len(c.body), c.maxTokens())

	for _, check := range []func(*call) *refusal{g.checkLimits, g.checkSecrets, g.checkPII, g.checkScanner, g.checkLoop, g.checkWardryx, g.reserve} {
		if refused := check(c); refused != nil {
			return refused
		}
	}
	g.collectTaint(c)

	a := g.fetch(c)
	if g.policy.Logs == nil {
		g.accessLog.Info("answer", "body", string(a.body))
	}
	g.meter(c, a)
	cost := a.cost(c)
	spent := c.run.settle(c.estimate, cost)
	if a.failure != "" {
		var refused *refusal
		a, refused = g.handleOutage(c, a)
		if refused != nil {
			return refused
		}
	}
	refused := g.checkAnswer(c, a)
	if refused != nil && !a.stream {
		return refused
	}
	if g.masks(c) {
		if a.stream {
			a.body = joinDeltas(a.body)
		}
		a.body = g.restore(c, a.body)
	}
	g.stamp(w.Header(), c, a.stream, cost, spent)
	a.deliver(w, c, refused)
	return nil
}

func (g *Gateway) checkAnswer(c *call, a answer) *refusal {
	for _, check := range []func(*call, answer) *refusal{g.checkAnswerSecrets, g.checkAnswerPII, g.checkTaint, g.checkExports} {
		if refused := check(c, a); refused != nil {
			return refused
		}
	}
	return nil
}

// stamp sets the headers of a call that was forwarded.
func (g *Gateway) stamp(h http.Header, c *call, stream bool, cost, spent money) {
	h.Set("X-Fuse", "managed")
	h.Set("X-Fuse-Run-Id", c.runID)
	h.Set("X-Fuse-Step", strconv.Itoa(c.step))
	h.Set("X-Fuse-Mode", "shadow")
	if g.policy.Budget != nil {
		h.Set("X-Fuse-Mode", "enforce")
	}
	if c.loop != "" {
		h.Set("X-Fuse-Would-Block", c.loop)
	}
	if g.policy.Wardryx != nil {
		h.Set(wardryxHeader, "allow")
	}
	if stream {
		h.Set("X-Fuse-Stream", "passthrough")
		return
	}
	h.Set("X-Fuse-Cost-Usd", cost.String())
	h.Set("X-Fuse-Spent-Usd", spent.String())
	h.Set("X-Fuse-Price", "fallback")
	if c.priceKnown {
		h.Set("X-Fuse-Price", "known")
	}
}
