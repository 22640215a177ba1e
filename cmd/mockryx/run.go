package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/config"
)

const manyDrills = 20_000

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PATH...]",
		Short: "Run the drills once against a gateway",
		Long: `Run the drills once against a gateway, and exit 0 (tested and held), 1 (a gap) or 2 (could not tell).
PATH is a file, a folder, or folder/... for its subfolders too. The default is "scenarios".`,
		Example:     "  mockryx run --gateway http://127.0.0.1:4100 --fail-on-skip",
		Annotations: gateWith("gateway api-key-file provider-listen only report config"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			usual := debug.SetGCPercent(40) // a large suite is most of the heap, and the default would double it
			out, settings, err := prepare(cmd)
			job := app.Job{Settings: settings}
			if err == nil {
				job.Baseline, err = app.ReadBaseline(settings)
			}
			if err == nil {
				out.begin(job)
				err = job.Load(paths)
			}
			if err != nil {
				return out.fail(job, err)
			}
			if len(job.Drills) <= manyDrills {
				debug.SetGCPercent(usual)
			}
			return runOnce(cmd, out, job)
		},
	}
	config.Bind(cmd.Flags(), config.Target, config.Selection, config.Baseline, config.Output, config.Bus)
	config.BindFile(cmd.Flags())
	cmd.SetFlagErrorFunc(reportMisuse)
	return cmd
}

// loadSettings reads the settings of a command that has called config.Bind.
func loadSettings(cmd *cobra.Command) (config.Settings, error) {
	if cmd.Flags().Changed("api-key") {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: --api-key shows the key to every user of this machine; use --api-key-file or MOCKRYX_API_KEY")
	}
	return config.Load(cmd.Flags(), "")
}

func runOnce(cmd *cobra.Command, out *output, job app.Job) error {
	session, err := app.Open(cmd.Context(), job.Settings)
	if err != nil {
		return out.fail(job, err)
	}
	defer session.Close()
	session.Command = repeatable(cmd)

	line := newProgress(cmd.ErrOrStderr(), "drilling")
	job.Progress = line.show
	result, err := session.Run(cmd.Context(), job)
	line.clear()
	if err != nil {
		return out.fail(job, err)
	}
	out.saveAndPublish(cmd.Context(), session, result)
	return out.print(result)
}
