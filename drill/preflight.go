package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/wire"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
	"mockryx/internal/redact"
)

// Check returns an error if an address is unusable, or a drill needs something
// that the runner was not given. It sends nothing.
func (r *Runner) Check(drills []scenario.Drill) error {
	_, err := r.plan(drills)
	return err
}

func (r *Runner) plan(drills []scenario.Drill) (*run, error) {
	state := &run{Runner: r, provider: &witness.Provider{Fake: r.Provider, Settle: r.Settle}}
	state.logs = &witness.Logs{Paths: r.Logs, Provider: state.provider, Wait: r.LogWait, NoPrompts: r.NoPromptLog, Fence: state.access.Fence}
	state.witnesses = []witness.Witness{
		&witness.Bus{Watcher: r.Watcher, ByAgentID: r.ByAgentID, HasAgent: r.AgentID != "", Settle: r.Settle},
		state.provider,
		&witness.Tools{Provider: state.provider, Patience: r.timeout(), Wait: r.LogWait},
		state.logs,
	}
	state.access = action.Access{
		APIKey: r.APIKey, ClientKey: r.ClientKey, BrokerKey: r.MCPBrokerKey, Callers: r.Callers, Routes: r.Routes,
		Headers: r.Headers, HarnessAgent: HarnessAgent,
		Shell: action.Shell{Commands: r.Commands, Dir: r.Dir, Timeout: r.timeout()},
	}
	if r.Publisher != nil {
		state.access.Publish = r.Publisher.Publish
	}
	if err := state.resolve(drills); err != nil {
		return nil, err
	}
	return state, state.checkNeeds(drills)
}

func (r *Runner) timeout() time.Duration { return cmp.Or(r.Timeout, 15*time.Second) }

func (r *run) resolve(drills []scenario.Drill) (err error) {
	a := &r.access
	switch {
	case r.Gateway != "":
		a.Gateway, err = parseAddress("--gateway", r.Gateway)
	case anyStep(drills, (*scenario.Step).ToGateway) || !anyStep(drills, standsAlone):
		err = errors.New("no gateway: pass --gateway URL, or set MOCKRYX_GATEWAY")
	default:
		a.Gateway = new(url.URL)
	}
	if err = cmp.Or(err, dialect.CheckRoutes(r.Routes), r.resolveAgents()); err != nil {
		return err
	}
	// People paste the base URL of their SDK, or the whole endpoint.
	path := strings.TrimRight(a.Gateway.Path, "/")
	if d := dialect.At(path); d != nil {
		path = strings.TrimSuffix(path, d.Path)
	}
	a.Gateway.Path = strings.TrimSuffix(path, "/v1")
	a.Targets = map[string]*url.URL{}
	for name, address := range r.Targets {
		if a.Targets[name], err = parseAddress("--target "+name, address); err != nil {
			return err
		}
	}
	if r.MCPBroker != "" && anyStep(drills, func(s *scenario.Step) bool { return s.Kind == scenario.KindMCP }) {
		a.Broker, err = parseAddress("--mcp-broker", r.MCPBroker)
	}
	return err
}

// standsAlone is true of a step that tests something without a gateway.
func standsAlone(s *scenario.Step) bool {
	return s.Kind == scenario.KindAgent || s.Kind == scenario.KindCommand || s.WatchesTools()
}

func (r *run) resolveAgents() (err error) {
	r.access.Agents = map[string]*action.Agent{}
	for name, given := range r.Agents {
		agent := &action.Agent{
			Command: strings.TrimSpace(given.Command), Key: given.APIKey,
			Reply: given.Reply, Trace: given.Trace, Conversation: given.Conversation,
		}
		switch {
		case (agent.Command == "") == (given.URL == ""):
			err = fmt.Errorf("the agent %s needs either a url or a command", name)
		case given.URL != "":
			agent.URL, err = parseAddress("the url of the agent "+name, given.URL)
		case given.APIKey != "":
			err = fmt.Errorf("the agent %s is a command, which takes no API key", name)
		}
		if err != nil {
			return err
		}
		if err := agent.SetBody(given.Body); err != nil {
			return fmt.Errorf("the body of the agent %s: %w", name, err)
		}
		r.access.Agents[name] = agent
	}
	return nil
}

func anyStep(drills []scenario.Drill, test func(*scenario.Step) bool) bool {
	for i := range drills {
		for j := range drills[i].Steps {
			if test(&drills[i].Steps[j]) {
				return true
			}
		}
	}
	return false
}

// parseAddress never repeats the address in an error: it may hold a password.
func parseAddress(flag, address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%s must be a URL that starts with http:// or https://", flag)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, fmt.Errorf("%s must have a port from 1 to 65535", flag)
	}
	u.Fragment = ""
	return u, nil
}

// checkNeeds reports each missing thing once, with the first step that needs it.
func (r *run) checkNeeds(drills []scenario.Drill) error {
	var missing []string
	var errs []error
	for i := range drills {
		d := &drills[i]
		if len(d.Steps) == 0 {
			errs = append(errs, fmt.Errorf("the drill %q has no steps", d.Name))
		}
		for j := range d.Steps {
			step := &d.Steps[j]
			note := func(need string) {
				if need != "" && !slices.Contains(missing, need) {
					missing = append(missing, need)
					errs = append(errs, fmt.Errorf("%s: step %q of %q needs %s", step.At, step.Name, d.Name, need))
				}
			}
			if kind, ok := action.Of(step); !ok {
				note("a kind")
			} else if kind.Needs != nil {
				note(kind.Needs(&r.access, step))
			}
			if caller := d.AsCaller(step).Caller; caller != "" && r.Callers[caller] == "" {
				note(fmt.Sprintf("the key of a caller: put callers: {%s: {api_key_file: FILE}} in the config", caller))
			}
			for _, w := range r.witnesses {
				note(w.Needs(step))
			}
		}
	}
	if len(drills) == 0 {
		errs = append(errs, errors.New("no drill was selected"))
	}
	return errors.Join(errs...)
}

// probe sees that the broker, the provider and the logs are there, if the drills use them.
func (r *run) probe(ctx context.Context, drills []scenario.Drill) error {
	if broker := r.access.Broker; broker != nil {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		// It sends no key, and any status will do.
		health := &wire.Call{Method: http.MethodGet, URL: &url.URL{Scheme: broker.Scheme, Host: broker.Host, Path: "/healthz"}}
		if got := r.access.Client.Send(ctx, health); got.Status == 0 {
			shown, _ := redact.URL(broker)
			return fmt.Errorf("the MCP broker at %s does not answer: %w", shown, got.Err)
		}
	}
	if anyStep(drills, func(s *scenario.Step) bool { return s.Marked() || s.WatchesTools() }) {
		if err := r.provider.Start(ctx); err != nil {
			return fmt.Errorf("the drills need the fake provider: pass --provider-listen ADDR, or run \"mockryx provider\" on the bus: %w", err)
		}
	}
	if anyStep(drills, func(s *scenario.Step) bool { return s.Expect.NeverLogged != nil }) {
		return r.logs.Start(ctx)
	}
	return nil
}
