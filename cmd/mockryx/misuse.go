package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/prove"
	"mockryx/config"
	"mockryx/drill/report"
)

// explainMisuse words an error in the command line.
func explainMisuse(cmd *cobra.Command, err error) error {
	message, _, _ := strings.Cut(err.Error(), "=") // what follows may be a key
	return fmt.Errorf("%s; see \"mockryx help %s\"", message, cmd.Name())
}

// reportMisuse also writes the error to the report files, so that no earlier pass is left in them.
func reportMisuse(cmd *cobra.Command, err error) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.Bind(flags, config.Output, config.Baseline)
	config.BindFile(flags)
	// A command that has --wait reports only with it.
	reports := flags.Bool("wait", cmd.Flags().Lookup("wait") == nil, "")
	parseAgain(cmd, flags)
	if !*reports {
		return explainMisuse(cmd, err)
	}
	settings, _ := config.Load(flags, "")
	out, _ := newOutput(cmd, report.AllFormats, settings)
	return out.fail(app.Job{Settings: settings}, explainMisuse(cmd, err))
}

// reportProofMisuse is reportMisuse for the files of a proof.
func reportProofMisuse(cmd *cobra.Command, err error) error {
	var typed config.Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindProofOutput(flags, &typed)
	parseAgain(cmd, flags)
	out, _ := newOutput(cmd, prove.Formats, typed)
	return out.failProof(explainMisuse(cmd, err))
}

// parseAgain reads the command line for some flags alone, since parsing stopped at the error.
func parseAgain(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	_ = flags.Parse(withTwoDashes(cmd.Root(), os.Args[1:])) // further errors can wait until the first is mended
}
