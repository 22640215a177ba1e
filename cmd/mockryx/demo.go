package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/natsd"
	"mockryx/internal/provider"
	"mockryx/internal/rehearsal"
	"mockryx/internal/web"
	"mockryx/scenarios"
)

func demoCommand() *cobra.Command {
	var broken []string
	var stay bool
	var listen string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run every shipped drill against a practice gateway, all in this process",
		Example: "  mockryx demo\n  mockryx demo --break dlp\n  mockryx demo --serve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Flags only: no mockryx.yaml or variable may point the demo at something real.
			settings, err := config.LoadFlags(cmd.Flags())
			if err != nil {
				return err
			}
			out, err := newOutput(cmd, settings)
			if err != nil {
				return err
			}
			switch {
			case !stay && cmd.Flags().Changed("listen"):
				return errors.New("--listen needs --serve")
			case beyondLoopback(listen):
				return errors.New("the demo listens only on loopback")
			case stay:
				settings.HTTP = cmp.Or(listen, "0")
			}
			stage := &demoStage{settings: settings}
			defer stage.close()
			if err := stage.start(cmd.Context(), broken); err != nil {
				return out.fail(rehearsal.Job{}, err)
			}
			return stage.perform(cmd, out)
		},
	}
	bindBreak(cmd, &broken)
	cmd.Flags().BoolVar(&stay, "serve", false, "leave everything running, with the dashboard, until Ctrl-C")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4180", "`ADDR` of that dashboard")
	config.Bind(cmd.Flags(), config.Output, config.Selection)
	return cmd
}

// A demoStage is the demo's world on loopback: a bus, the fake provider and the sandbox.
type demoStage struct {
	settings config.Settings // points at them once they run
	closers  []func()
}

func (d *demoStage) start(ctx context.Context, broken []string) error {
	nats, err := natsd.Start(natsd.Options{})
	if err != nil {
		return err
	}
	d.closers, d.settings.Bus = append(d.closers, nats.Close), nats.URL()

	upstream, err := d.startProvider(ctx)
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
	d.settings.Settle = 50 * time.Millisecond // the sandbox never forwards late
	return nil
}

func (d *demoStage) startProvider(ctx context.Context) (url string, err error) {
	conn, err := rehearsal.Connect(ctx, d.settings)
	if err != nil {
		return "", err
	}
	fake := provider.New()
	d.closers = append(d.closers, conn.Close, fake.Close)
	stop, err := provider.Serve(conn.NATS(), d.settings.ProviderSubject, fake)
	if err != nil {
		return "", err
	}
	d.closers = append(d.closers, stop)
	server, err := web.Listen("127.0.0.1:0", fake)
	if err != nil {
		return "", err
	}
	d.closers = append(d.closers, server.Close)
	return server.URL(), nil
}

// drills loads the whole pack. The sandbox reacts at once, so a broken service need not be waited for long.
func (d *demoStage) drills() ([]scenario.Drill, error) {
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
