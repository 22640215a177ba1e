package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/cmd/internal/prove"
	"mockryx/cmd/internal/sandbox"
	"mockryx/config"
	shell "mockryx/internal/process"
)

const demoPolicy = "policy.yaml"

// proveDemo is "demo --prove".
func proveDemo(cmd *cobra.Command) error {
	var misfit error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		// The demo's other flags are about one run of the drills.
		if !slices.Contains([]string{"prove", "format", "save", "report", "var", "tag", "only", "skip"}, flag.Name) {
			misfit = fmt.Errorf("--%s does not go with --prove", flag.Name)
		}
	})
	settings, err := config.LoadFlags(cmd.Flags())
	out, outErr := newOutput(cmd, prove.Formats, settings)
	if err := cmp.Or(misfit, err, outErr); err != nil {
		return out.failProof(err)
	}
	stage := &demoStage{settings: settings}
	defer stage.opened.close()
	gateway, err := demoGateway(cmd.Context(), stage)
	if err != nil {
		return out.failProof(err)
	}
	repo, err := os.MkdirTemp("", "mockryx-demo-")
	if err != nil {
		return out.failProof(err)
	}
	defer os.RemoveAll(repo)
	if err := os.WriteFile(filepath.Join(repo, demoPolicy), sandbox.DefaultPolicy, 0o600); err != nil {
		return out.failProof(err)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "The demo proves the guards of a sandbox: a practice target, which says nothing about a real gateway.")
	return out.finishProof(runProof(cmd, prove.Plan{Repo: repo, Files: []string{demoPolicy}, Trial: gateway}))
}

// demoGateway starts the bus and the provider but no sandbox: each mutant is its own,
// and the services of another would react on the bus in its place.
func demoGateway(ctx context.Context, stage *demoStage) (g prove.Gateway, err error) {
	self, err := os.Executable()
	if err != nil {
		return g, err
	}
	upstream, err := stage.startBusAndProvider(ctx)
	if err != nil {
		return g, err
	}
	if err := stage.aimAt("http://127.0.0.1:{port}"); err != nil {
		return g, err
	}
	g.Start = fmt.Sprintf("%s sandbox --listen 127.0.0.1:{port} --policy %s --bus %s --upstream %s --access-log %s",
		shell.Quote(self), demoPolicy, stage.settings.Bus, upstream, shell.Quote(stage.settings.WatchLogs[0]))
	g.Session, g.Job.Settings = stage.session, stage.settings
	g.Job.Drills, err = stage.drills()
	return g, err
}
