package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/cmd/internal/app"
	"mockryx/drill"
)

const demoService, demoEnvironment = "sandbox", "demo"

// perform announces a deploy to an agent on the stage, and prints its answer.
func (d *demoStage) perform(cmd *cobra.Command, out *output) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	conn, dashboardURL, err := d.startAgent(ctx)
	if err != nil {
		return out.fail(app.Job{}, err)
	}
	fmt.Fprintln(stderr, "The demo drills a sandbox: a practice target, which says nothing about a real gateway.")
	result, path, err := d.deploy(ctx, conn)
	if err != nil {
		return out.fail(app.Job{}, err)
	}
	result.GatewayGone = dashboardURL == ""
	verdict := out.finish(result)
	fmt.Fprint(stderr, "\nWhat crossed the bus:\n", path)
	if dashboardURL == "" {
		return verdict
	}
	fmt.Fprintf(stderr, "\nThe dashboard is at %s until Ctrl-C. Announce another deploy:\n  mockryx trigger --bus %s --service %s --environment %s --version 2 --wait\n",
		dashboardURL, d.settings.Bus, demoService, demoEnvironment)
	<-ctx.Done()
	return nil
}

// startAgent also starts the dashboard, if the settings give it an address.
func (d *demoStage) startAgent(ctx context.Context) (conn *bus.Conn, dashboardURL string, err error) {
	d.settings.DrainTimeout, d.settings.VersionFrom.None = 0, true
	route := agent.Route{Filter: agent.Filter{Service: "*", Environment: "*"}, Job: app.Job{Settings: d.settings}}
	if route.Drills, err = d.drills(); err != nil {
		return nil, "", err
	}
	log := slog.New(slog.DiscardHandler)
	replica, err := agent.New(ctx, d.session, d.settings, &agent.Plan{Routes: []agent.Route{route}, Made: time.Now()}, log)
	if err != nil {
		return nil, "", err
	}
	// It fails only for a permission or a credential, and this bus has neither.
	d.opened.add(inBackground(func(ctx context.Context) { _ = replica.Run(ctx) }))
	if d.settings.HTTP == "" {
		return d.session.Bus, "", nil
	}
	dashboardURL, stop, err := startAgentHTTP(replica, d.session.Bus, d.settings, log)
	if err != nil {
		return nil, "", err
	}
	d.opened.add(stop)
	return d.session.Bus, dashboardURL, nil
}

func (d *demoStage) deploy(ctx context.Context, conn *bus.Conn) (*drill.Report, *demoPath, error) {
	path := new(demoPath)
	stop, err := path.listen(conn.NATS(), d.settings.DeploySubject+".>", d.settings.EventSubject+".>")
	if err != nil {
		return nil, nil, err
	}
	defer stop()
	deploy := agent.NewDeploy(demoService, demoEnvironment, "1")
	if err := agent.Announce(ctx, conn, d.settings, deploy); err != nil {
		return nil, nil, err
	}
	result, err := agent.Await(ctx, conn, d.settings, deploy, defaultWaitTimeout)
	return result, path, err
}
