package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/agent"
	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/prove"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "report FILE | latest | RUN_ID",
		Short:       "Show a saved report or proof, and exit as its run did",
		Long:        "Show a saved report or proof, and exit as its run did. With --bus, fetch one that the agent stored.",
		Example:     "  mockryx report run.json\n  mockryx report --format markdown proof.json\n  mockryx report --bus nats://127.0.0.1:4222 latest",
		Args:        cobra.ExactArgs(1),
		Annotations: gate,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			// Only flags name files here: looking at an old report must not replace the latest run's.
			typed, _ := config.LoadFlags(cmd.Flags()) // its errors were among those above
			settings.Save, settings.Reports = typed.Save, typed.Reports
			if proof, err := prove.Read(args[0]); !errors.Is(err, prove.ErrNoProof) {
				return showProof(cmd, settings, proof, err)
			}
			out, err := newOutput(cmd, report.AllFormats, settings)
			if err != nil {
				return err
			}
			result, err := findReport(cmd, settings, args[0])
			if err != nil {
				// As a baseline, the file that could not be read is safe from being replaced.
				return out.fail(app.Job{Settings: config.Settings{Baseline: args[0]}}, err)
			}
			return out.finish(result)
		},
	}
	cmd.Flags().String("service", "", "with latest, the `NAME` of the service, if there are several")
	cmd.Flags().String("namespace", "", "with latest, the `NAME` of the service's namespace, if there are several; empty for none")
	cmd.Flags().String("environment", "", "with latest, the `NAME` of the environment, if there are several")
	config.Bind(cmd.Flags(), config.Output, config.Bus, config.Deploys)
	config.BindFile(cmd.Flags())
	return cmd
}

// showProof is given what came of reading the proof.
func showProof(cmd *cobra.Command, settings config.Settings, proof *prove.Proof, readErr error) error {
	out, err := newOutput(cmd, prove.Formats, settings)
	if err := errors.Join(readErr, err); err != nil {
		return err // the files stay as they are: one of them may be the proof itself
	}
	return out.finishProof(proof)
}

// findReport takes name for a run id if there is a bus, unless it looks like a path or, with no --bus typed, is a file.
func findReport(cmd *cobra.Command, settings config.Settings, name string) (*drill.Report, error) {
	if name != "latest" && slices.ContainsFunc([]string{"service", "environment", "namespace"}, cmd.Flags().Changed) {
		return nil, errors.New("--namespace, --service and --environment go only with latest")
	}
	_, missing := os.Stat(name)
	isFile := strings.ContainsAny(name, `./\`) || missing == nil && !cmd.Flags().Changed("bus")
	if isFile || settings.Bus == "" && name != "latest" {
		return app.ReadReport(name)
	}
	conn, err := app.Connect(cmd.Context(), settings)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if name == "latest" {
		return agent.ReadLatest(cmd.Context(), conn, settings, func(t drill.Trigger) bool {
			fits := func(flag, value string) bool {
				given, _ := cmd.Flags().GetString(flag)
				return !cmd.Flags().Changed(flag) || given == value
			}
			return (fits("service", t.Service) || fits("service", t.FullName())) && fits("namespace", t.Namespace) && fits("environment", t.Environment)
		})
	}
	return agent.ReadReport(cmd.Context(), conn, name)
}
