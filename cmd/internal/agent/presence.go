package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/drill"
	"mockryx/internal/wait"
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
func readPresences(ctx context.Context, conn *bus.Conn, deploySubject string) ([]presence, error) {
	rows, err := storage.NewTable(conn, leaseBucket).All(ctx, presenceKey(deploySubject, "*"))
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

// warnOfOverlaps logs each other agent that would drill one of our deploys elsewhere, and again every minute.
func (a *Agent) warnOfOverlaps(ctx context.Context, plan *Plan) error {
	running, err := readPresences(ctx, a.session.Bus, a.settings.DeploySubject)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(running, func(p presence) bool { return p.ID == a.id }); at >= 0 && a.arrived.IsZero() {
		a.arrived = running[at].written
	}
	ours, warned := a.presence(plan.Routes), map[string]time.Time{}
	for _, other := range running {
		// One that has not been heard from since we came may be the one that we replace.
		if other.ID == a.id || !other.written.After(a.arrived) {
			continue
		}
		if here, there := overlap(ours, other); here != nil {
			warned[other.ID] = a.warned[other.ID]
			if time.Since(warned[other.ID]) > time.Minute {
				warned[other.ID] = time.Now()
				a.log.Error("another agent's triggers overlap ours, and it drills another gateway; a deploy that fits both cannot hold",
					"trigger", here.String(), "gateway", here.Host, "its_trigger", there.String(), "its_gateway", there.Host)
			}
		}
	}
	a.warned = warned
	a.metrics.overlaps.Set(float64(len(warned)))
	return nil
}

// overlap returns two routes that would take one deploy to different gateways, or nils.
func overlap(ours, theirs presence) (here, there *routeSummary) {
	for _, a := range ours.Routes {
		for _, b := range theirs.Routes {
			if a.Gateway == b.Gateway {
				continue
			}
			// An earlier route may take all that the two have in common.
			both := drill.Trigger{
				Service: sample(a.Service, b.Service), Namespace: sample(a.Namespace, b.Namespace),
				Environment: sample(a.Environment, a.Within, b.Environment, b.Within),
			}
			here, there = ours.takes(both), theirs.takes(both)
			if here != nil && there != nil && here.Gateway != there.Gateway {
				return here, there
			}
		}
	}
	return nil, nil
}

// sample returns a name that fits all the globs, if any does, and as few others as it can.
func sample(globs ...string) string {
	var start, end string
	var middle []string
	for _, glob := range slices.DeleteFunc(globs, func(glob string) bool { return glob == "" }) {
		pieces := strings.Split(glob, "*")
		last := len(pieces) - 1
		if last == 0 {
			return glob
		}
		if len(pieces[0]) > len(start) {
			start = pieces[0]
		}
		if len(pieces[last]) > len(end) {
			end = pieces[last]
		}
		middle = append(middle, pieces[1:last]...)
	}
	return strings.Join(slices.Concat([]string{start}, middle, []string{end}), "\x00")
}

// findRival says why the deploy has no one gateway, if another agent would drill it elsewhere.
// An agent that was just killed is still listed, so only one that renews its word counts.
func (a *Agent) findRival(ctx context.Context, t *ticket, here routeSummary) (objection string, err error) {
	firstSeen := map[string]time.Time{}
	for deadline := time.Now().Add(ackWait); time.Now().Before(deadline); {
		running, err := readPresences(ctx, a.session.Bus, a.settings.DeploySubject)
		if err != nil {
			return "", err
		}
		contested := false
		for _, other := range running {
			there := other.takes(t.Trigger)
			if other.ID == a.id || there == nil || there.Gateway == here.Gateway {
				continue
			}
			if written, seen := firstSeen[other.ID]; seen && other.written.After(written) {
				return fmt.Sprintf("two agents take this deploy, and drill different gateways: %s for \"%s\", and %s for \"%s\"; narrow the triggers of one",
					here.Host, here, there.Host, there), nil
			}
			firstSeen[other.ID], contested = other.written, true
		}
		if !contested {
			break
		}
		t.slot.Release()
		if !wait.For(ctx, retryPause) {
			return "", context.Cause(ctx)
		}
	}
	return "", nil
}
