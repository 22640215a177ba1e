package agent

import (
	"strings"
	"sync"

	"mockryx/cmd/internal/transport"
	"mockryx/drill"
	"mockryx/internal/limiter"
)

// A gateway is what the deploys for one address share.
type gateway struct {
	places *limiter.Limiter // for the deploys that are waiting for it or drilling it
	limits *drill.Limits
	// These made the limits.
	parallel int
	rate     float64
}

// gateways outlive a reload, as runs do.
type gateways struct {
	mu     sync.Mutex
	byName map[string]gateway
}

// of returns a route's gateway. Where the plan's routes to it differ, the lowest limits hold.
func (all *gateways) of(plan *Plan, route *Route, deploys int) gateway {
	name, places, parallel, rate := route.gatewayName(), deploys, route.Settings.Parallel, route.Settings.Rate
	for i := range plan.Routes {
		other := &plan.Routes[i]
		if other.gatewayName() != name {
			places = max(deploys-1, 1) // one that says it is ready and then hangs must leave a slot for the others
			continue
		}
		parallel = min(parallel, other.Settings.Parallel)
		if other.Settings.Rate > 0 && (rate == 0 || other.Settings.Rate < rate) {
			rate = other.Settings.Rate
		}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	g, known := all.byName[name]
	if !known {
		g = gateway{nil, drill.NewLimits(parallel, rate), parallel, rate}
	} else if g.parallel != parallel || g.rate != rate {
		g = gateway{g.places, g.limits.With(parallel, rate), parallel, rate}
	}
	if g.places == nil || g.places.Size() != places {
		g.places = limiter.New(places)
	}
	all.byName[name] = g
	return g
}

// gatewayName is the same for the usual ways of writing one address. It holds no password or query.
func (r *Route) gatewayName() string {
	base, err := transport.Base(r.Settings)
	if err != nil {
		return "" // the plan's check refuses it
	}
	port := map[string]string{"http": ":80", "https": ":443"}[base.Scheme]
	return base.Scheme + "://" + strings.TrimSuffix(strings.ToLower(base.Host), port) + base.Path
}
