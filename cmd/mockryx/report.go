package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "report FILE",
		Short:       "Show a saved report, and exit as its run did",
		Args:        cobra.ExactArgs(1),
		Annotations: gate,
		RunE: func(cmd *cobra.Command, args []string) error {
			out, _, err := prepare(cmd)
			if err != nil {
				return err
			}
			result, err := readReport(args[0])
			if err != nil {
				return err
			}
			return out.finish(result)
		},
	}
	config.Bind(cmd.Flags(), config.Output)
	config.BindFile(cmd.Flags())
	return cmd
}

func readReport(path string) (*drill.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the report: %w", err)
	}
	defer file.Close()
	result, err := report.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}
