package main

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/natsd"
	"mockryx/internal/rehearsal"
	"mockryx/scenarios"
)

// A demoStage is the demo's world on loopback: a bus, the fake provider and the sandbox.
type demoStage struct {
	settings config.Settings // points at them once they run
	closers  []func()
}

func (d *demoStage) start(ctx context.Context, broken []string) error {
	upstream, err := d.startBusAndProvider(ctx)
	if err != nil {
		return err
	}
	options := sandboxOptions{listen: "127.0.0.1:0", upstream: upstream, broken: broken}
	url, stop, err := startSandbox(ctx, options, d.settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	d.closers = append(d.closers, stop)
	d.settings.Gateway, d.settings.Targets, d.settings.FailOnSkip = url, map[string]string{"wardryx": url}, true
	return nil
}

func (d *demoStage) startBusAndProvider(ctx context.Context) (providerURL string, err error) {
	nats, err := natsd.Start(natsd.Options{})
	if err != nil {
		return "", err
	}
	d.closers, d.settings.Bus = append(d.closers, nats.Close), nats.URL()
	d.settings.Settle = 50 * time.Millisecond // the sandbox never forwards late

	providerURL, stop, err := startProvider(ctx, "127.0.0.1:0", d.settings)
	if err != nil {
		return "", err
	}
	d.closers = append(d.closers, stop)
	return providerURL, nil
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
	return rehearsal.Select(d.settings, drills)
}

func (d *demoStage) close() {
	for _, release := range slices.Backward(d.closers) {
		release()
	}
}
