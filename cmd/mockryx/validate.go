package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/prose"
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
			for _, warning := range expiredEntries(job, time.Now()) {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", prose.Printable(warning))
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "DRILL\tSTEPS\tREQUIRES\tTAGS\tFILE")
			for _, d := range job.Drills {
				steps := fmt.Sprint(len(d.Steps))
				if d.Lock != nil {
					steps = "a search"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", prose.Printable(d.Name), steps,
					prose.Printable(d.Requires), prose.Printable(strings.Join(d.Tags, ",")), prose.Printable(d.At.File))
			}
			fmt.Fprintf(table, "\nValid drills: %d.\n", len(job.Drills))
			return table.Flush()
		},
	}
	config.Bind(cmd.Flags(), config.Selection)
	config.BindFile(cmd.Flags())
	return cmd
}

// expiredEntries names the accept entries of the config and the locks that no longer apply.
// They are no error, since a run passes if their holes have been closed.
func expiredEntries(job app.Job, now time.Time) (lines []string) {
	note := func(entry string, a scenario.Acceptance) {
		if a.Expired(now) {
			lines = append(lines, entry+" expired on "+a.Until.Format(time.DateOnly))
		}
	}
	for _, a := range job.Settings.Accept {
		note(fmt.Sprintf("the acceptance of %s in %s", a.Cause, a.Drill), scenario.Acceptance{Until: a.Until})
	}
	for _, d := range job.Drills {
		if d.Lock == nil {
			continue
		}
		for _, a := range d.Lock.Accept {
			note(d.At.File+": the acceptance of "+scenario.HoleName(d.Name, cmp.Or(a.Guard, a.Untested), a.When), a)
		}
	}
	return lines
}
