package main

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/sandbox"
	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/natsd"
	"mockryx/scenarios"
)

// A demoStage is the demo's world on loopback: a bus, the fake provider and the sandbox.
type demoStage struct {
	settings config.Settings // points at them once they run
	session  *app.Session
	opened   closers
}

func (d *demoStage) start(ctx context.Context, broken []string) error {
	upstream, err := d.startBusAndProvider(ctx)
	if err != nil {
		return err
	}
	options := sandboxOptions{listen: "127.0.0.1:0", upstream: upstream, accessLog: d.settings.WatchLogs[0], broken: broken, keepAlive: true}
	busOnly := d.settings
	busOnly.ProviderListen = ""
	url, stop, err := startSandbox(ctx, options, busOnly, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	d.opened.add(stop)
	d.settings.Gateway, d.settings.FailOnSkip = url, true
	return d.aimAt(url)
}

// aimAt gives the drills the other addresses of the sandbox at url, and its tenants' keys.
func (d *demoStage) aimAt(url string) error {
	policy, err := sandbox.LoadPolicy("", nil)
	if err != nil {
		return err
	}
	s := &d.settings
	s.Targets, s.MCPBroker, s.Callers = map[string]string{"wardryx": url}, url+"/mcp", map[string]config.Caller{}
	s.Agents = map[string]config.AgentEndpoint{"support": {URL: url + "/agent", Reply: "reply"}}
	for name, key := range policy.TenantKeys() {
		s.Callers[name] = config.Caller{APIKey: key}
	}
	return nil
}

// startBusAndProvider has the session run the provider: over the bus, each record would wait for a rival provider.
func (d *demoStage) startBusAndProvider(ctx context.Context) (providerURL string, err error) {
	nats, err := natsd.Start(natsd.Options{})
	if err != nil {
		return "", err
	}
	d.opened.add(nats.Close)
	d.settings.Bus = nats.URL()
	d.settings.Settle, d.settings.LogWait = 50*time.Millisecond, 50*time.Millisecond // the sandbox is never late
	d.settings.NoPromptLog = true

	accessLog, err := os.CreateTemp("", "mockryx-demo-*.log")
	if err != nil {
		return "", err
	}
	d.opened.add(func() { _, _ = accessLog.Close(), os.Remove(accessLog.Name()) })
	d.settings.WatchLogs, d.settings.ProviderListen = []string{accessLog.Name()}, "127.0.0.1:0"
	if d.session, err = app.Open(ctx, d.settings); err != nil {
		return "", err
	}
	d.opened.add(d.session.Close)
	return d.session.ProviderURL, nil
}

// drills loads the whole pack.
func (d *demoStage) drills() ([]scenario.Drill, error) {
	// The sandbox reacts at once, so a broken service need not be waited for long.
	vars := map[string]string{"window": "3s"}
	maps.Copy(vars, d.settings.Vars)
	drills, err := scenario.LoadFS(scenarios.Pack, "scenarios/", vars)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(drills, func(a, b scenario.Drill) int { return startOrder(&a) - startOrder(&b) })
	return app.Select(d.settings, drills)
}

// startOrder lets the few drills that wait, for a timeout or an event, do so while the many
// portable ones keep the processors busy. A serial drill in between would hold those back.
func startOrder(d *scenario.Drill) int {
	switch {
	case d.Serial:
		return 2
	case slices.Contains(d.Tags, "portable"):
		return 1
	}
	return 0
}
