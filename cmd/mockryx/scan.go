package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mockryx/config"
	"mockryx/drill/report"
	"mockryx/internal/rehearsal"
	"mockryx/internal/scan"
)

func scanCommand() *cobra.Command {
	var scanner scan.Scanner
	var dir string
	cmd := &cobra.Command{
		Use:   "scan URL",
		Short: "Find a gateway's guards and their holes, with no drill to write",
		Long: `Find which guards a gateway has, and where they leak. Point one model's upstream at http://127.0.0.1:4199 first.
It exits 1 for a hole in a guard that is on, for a --require KIND that is absent, and for no guard at all.`,
		Example:     "  mockryx scan http://127.0.0.1:4000 --write drills",
		Annotations: gate,
		RunE: func(cmd *cobra.Command, args []string) error {
			out, settings, err := prepare(cmd)
			var found *scan.Scan
			if scanner.Settings = settings; err == nil {
				found, err = runScan(cmd, &scanner, args, dir)
			}
			if err != nil {
				return out.fail(rehearsal.Job{Settings: settings}, err)
			}
			if out.save(found.Report); out.format != "human" {
				return out.print(found.Report)
			}
			for _, line := range found.Summary() {
				fmt.Fprintln(out.stdout, report.Printable(line))
			}
			if code := found.Report.ExitCode; code != 0 {
				return exitCode(code)
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&scanner.Models, "model", nil, "scan the model of this `NAME` (repeatable; default: up to 20 of /v1/models)")
	cmd.Flags().BoolVar(&scanner.NoProvider, "no-provider", false, "leave the gateway's upstream as it is, and see only refusals; what gets through reaches that upstream")
	cmd.Flags().BoolVar(&scanner.Evasions, "evasions", false, "try evasive spellings too")
	cmd.Flags().StringVar(&dir, "write", "", "leave the drills and a mockryx.yaml in `DIR`, for run and serve")
	config.Bind(cmd.Flags(), config.Target, config.Output)
	config.BindFile(cmd.Flags())
	cmd.SetFlagErrorFunc(reportMisuse)
	return cmd
}

func runScan(cmd *cobra.Command, scanner *scan.Scanner, args []string, dir string) (*scan.Scan, error) {
	s := &scanner.Settings
	if len(args) == 1 {
		s.Gateway = args[0]
	}
	switch {
	case len(args) > 1 || s.Gateway == "":
		return nil, errors.New("scan takes the URL of one gateway")
	case scanner.NoProvider && cmd.Flags().Changed("provider-listen"):
		return nil, errors.New("--no-provider does not go with --provider-listen")
	case scanner.NoProvider:
		s.ProviderListen = ""
	default:
		s.ProviderListen = cmp.Or(s.ProviderListen, "127.0.0.1:4199")
	}
	if dir != "" {
		if err := scan.CheckEmpty(dir); err != nil {
			return nil, err
		}
	}
	s.Bus, s.Events = "", "" // a scan publishes nothing
	var err error
	if scanner.Rig, err = rehearsal.Open(cmd.Context(), *s); err != nil {
		return nil, err
	}
	defer scanner.Rig.Close()

	line := newProgress(cmd.ErrOrStderr())
	defer line.clear()
	scanner.Progress = line.show
	scanner.Stage = func(text string) {
		line.clear()
		fmt.Fprintln(cmd.ErrOrStderr(), text)
	}
	found, err := scanner.Run(cmd.Context())
	if err == nil && dir != "" {
		if err := found.Suite.Write(dir, *s); err != nil {
			found.Report.AddError(fmt.Errorf("write the suite: %w", err))
		}
	}
	return found, err
}
