package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"mockryx/drill/internal/redact"
	"mockryx/drill/scenario"
)

// addresses is everywhere that a run may send traffic.
type addresses struct {
	gateway, broker *url.URL
	targets         map[string]*url.URL
}

// Check returns an error if an address is unusable, or a drill needs something
// that the runner was not given. It sends nothing.
func (r *Runner) Check(drills []scenario.Drill) error {
	_, err := r.resolve(drills)
	return err
}

func (r *Runner) resolve(drills []scenario.Drill) (a addresses, err error) {
	if r.Gateway == "" {
		return a, errors.New("no gateway: pass --gateway URL, or set MOCKRYX_GATEWAY")
	}
	if a.gateway, err = parseAddress("--gateway", r.Gateway); err != nil {
		return a, err
	}
	// People paste the base URL of their SDK, or the whole endpoint.
	for _, suffix := range []string{"/v1/messages", "/v1/chat/completions", "/v1"} {
		a.gateway.Path = strings.TrimSuffix(strings.TrimRight(a.gateway.Path, "/"), suffix)
	}
	a.targets = map[string]*url.URL{}
	for name, address := range r.Targets {
		if a.targets[name], err = parseAddress("--target "+name, address); err != nil {
			return a, err
		}
	}
	usesBroker, err := r.checkNeeds(drills)
	if err == nil && usesBroker {
		a.broker, err = parseAddress("--mcp-broker", r.MCPBroker)
	}
	return a, err
}

// parseAddress never repeats the address in an error: it may hold a password.
func parseAddress(flag, address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%s must be a URL that starts with http:// or https://", flag)
	}
	u.Fragment = ""
	return u, nil
}

// checkNeeds reports each missing thing once, with the first step that needs it.
func (r *Runner) checkNeeds(drills []scenario.Drill) (usesBroker bool, err error) {
	var missing []string
	var errs []error
	for _, d := range drills {
		for i := range d.Steps {
			step := &d.Steps[i]
			usesBroker = usesBroker || step.Kind == scenario.KindMCP
			for _, need := range r.unmet(step) {
				if !slices.Contains(missing, need) {
					missing = append(missing, need)
					errs = append(errs, fmt.Errorf("%s: step %q of %q needs %s", step.At, step.Name, d.Name, need))
				}
			}
		}
	}
	if len(drills) == 0 {
		errs = append(errs, errors.New("no drill was selected"))
	}
	return usesBroker, errors.Join(errs...)
}

func (r *Runner) unmet(step *scenario.Step) (needs []string) {
	if len(step.Expect.Events) > 0 && r.Watcher == nil {
		needs = append(needs, "somewhere to hear events: pass --bus URL or --watch-events PATH")
	}
	if step.Kind == scenario.KindSignal && r.Publisher == nil {
		needs = append(needs, "somewhere to publish its signal: pass --bus URL or --events FILE")
	}
	if step.Kind == scenario.KindMCP && r.MCPBroker == "" {
		needs = append(needs, "an MCP broker: pass --mcp-broker URL")
	}
	if step.Marked() && r.Provider == nil {
		needs = append(needs, "the fake provider: pass --provider-listen ADDR, or run \"mockryx provider\" on the --bus")
	}
	if name := step.HTTP.Target; name != "" && r.Targets[name] == "" {
		needs = append(needs, fmt.Sprintf("a target: pass --target %s=URL", name))
	}
	for _, reaction := range step.Expect.Events {
		if slices.Contains(r.ByAgentID, reaction.Source) && r.AgentID == "" && step.Headers["agent_id"] == nil {
			needs = append(needs, fmt.Sprintf("headers.agent_id, since --correlate joins %s by agent id", reaction.Source))
		}
	}
	return needs
}

// probeBroker tells a wrong broker address from a gap. It sends no key, and any status will do.
func (r *run) probeBroker(ctx context.Context) error {
	if r.broker == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	probe := &call{method: http.MethodGet, url: &url.URL{Scheme: r.broker.Scheme, Host: r.broker.Host, Path: "/healthz"}}
	if got := r.client.send(ctx, probe); got.status == 0 {
		shown, _ := redact.URL(r.broker)
		return fmt.Errorf("the MCP broker at %s does not answer: %w", shown, got.err)
	}
	return nil
}
