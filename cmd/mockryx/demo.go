package main

import (
	"cmp"
	"errors"
	"runtime/debug"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill/report"
	"mockryx/internal/web"
)

func demoCommand() *cobra.Command {
	var broken []string
	var stay, proving bool
	var listen string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run every shipped drill against a practice gateway, all in this process",
		Example: "  mockryx demo\n  mockryx demo --break dlp\n  mockryx demo --serve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The demo keeps little and allocates much, so by default it would spend a seventh of its time collecting.
			debug.SetGCPercent(400)
			if proving {
				return proveDemo(cmd)
			}
			// Flags only: no mockryx.yaml or variable may point the demo at something real.
			settings, err := config.LoadFlags(cmd.Flags())
			if err != nil {
				return err
			}
			out, err := newOutput(cmd, report.AllFormats, settings)
			if err != nil {
				return err
			}
			switch {
			case !stay && cmd.Flags().Changed("listen"):
				return errors.New("--listen needs --serve")
			case web.BeyondLoopback(listen):
				return errors.New("the demo listens only on loopback")
			case stay:
				settings.HTTP = cmp.Or(listen, "0")
			}
			out.begin(app.Job{})
			stage := &demoStage{settings: settings}
			defer stage.opened.close()
			if err := stage.start(cmd.Context(), broken); err != nil {
				return out.fail(app.Job{}, err)
			}
			stage.session.Command = repeatable(cmd)
			return stage.perform(cmd, out)
		},
	}
	bindBreak(cmd, &broken)
	cmd.Flags().BoolVar(&stay, "serve", false, "leave everything running, with the dashboard, until Ctrl-C")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4180", "`ADDR` of that dashboard")
	cmd.Flags().BoolVar(&proving, "prove", false, "delete each guard of the sandbox's policy in turn, and show that the drills notice")
	config.Bind(cmd.Flags(), config.Output, config.Selection)
	return cmd
}
