package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill/report"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Load and list the drills, and send nothing",
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			job := app.Job{Settings: settings}
			if err := job.Load(paths); err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "DRILL\tSTEPS\tREQUIRES\tTAGS\tFILE")
			for _, d := range job.Drills {
				steps := fmt.Sprint(len(d.Steps))
				if d.Lock != nil {
					steps = "a search"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", report.Printable(d.Name), steps,
					report.Printable(d.Requires), report.Printable(strings.Join(d.Tags, ",")), report.Printable(d.At.File))
			}
			fmt.Fprintf(table, "\nValid drills: %d.\n", len(job.Drills))
			return table.Flush()
		},
	}
	config.Bind(cmd.Flags(), config.Selection)
	config.BindFile(cmd.Flags())
	return cmd
}
