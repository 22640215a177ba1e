package agent

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
)

// A presence is a running agent's word on which deploys it takes, and where it drills them. It ends as a lease does.
type presence struct {
	stamp
	ID     string         `json:"id"`
	Routes []routeSummary `json:"routes"` // none once it is shutting down

	written time.Time // by the server's clock
}

// A routeSummary is what other agents need to know of a route.
type routeSummary struct {
	Filter
	Gateway string `json:"gateway"` // a digest, as a path may be a secret
	Host    string `json:"host"`
}

func (r *Route) summary() routeSummary {
	name := r.gatewayName()
	p := routeSummary{Filter: r.Filter, Gateway: digest(name)}
	if u, err := url.Parse(name); err == nil {
		p.Host = u.Host
	}
	return p
}

func presenceKey(deploySubject, id string) string { return "agent." + digest(deploySubject) + "." + id }

// takes returns the route that the agent would use, or nil.
func (p presence) takes(t drill.Trigger) *routeSummary {
	for i := range p.Routes {
		if p.Routes[i].Fits(t) {
			return &p.Routes[i]
		}
	}
	return nil
}

func (a *Agent) presence(routes []Route) presence {
	p := presence{stamp: stamp{indexFormat}, ID: a.id}
	for i := range routes {
		p.Routes = append(p.Routes, routes[i].summary())
	}
	return p
}

func (a *Agent) showPresence(ctx context.Context, routes []Route) error {
	return a.leases.Put(ctx, presenceKey(a.settings.DeploySubject, a.id), encode(a.presence(routes)))
}

// readPresences returns the agents that are running, by id.
func readPresences(ctx context.Context, leases storage.Table, deploySubject string) ([]presence, error) {
	rows, err := leases.All(ctx, presenceKey(deploySubject, "*"))
	latest := map[string]presence{}
	for _, row := range rows {
		p := presence{written: row.Time}
		if json.Unmarshal(row.Value, &p) == nil {
			latest[p.ID] = p
		}
	}
	maps.DeleteFunc(latest, func(_ string, p presence) bool { return len(p.Routes) == 0 })
	return slices.SortedFunc(maps.Values(latest), func(a, b presence) int { return strings.Compare(a.ID, b.ID) }), err
}
