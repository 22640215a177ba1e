package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/cmd/internal/app"
	"mockryx/config"
)

// explainMisuse words an error in the command line.
func explainMisuse(cmd *cobra.Command, err error) error {
	message, _, _ := strings.Cut(err.Error(), "=") // what follows may be a key
	return fmt.Errorf("%s; see \"mockryx help %s\"", message, cmd.Name())
}

// reportMisuse also writes the error to the report files, so that no earlier pass is left in them.
// Parsing stopped at the error, so it reads the command line again for those files alone.
func reportMisuse(cmd *cobra.Command, err error) error {
	err = explainMisuse(cmd, err)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	config.Bind(flags, config.Output, config.Baseline)
	config.BindFile(flags)
	// A command that has --wait reports only with it.
	reports := flags.Bool("wait", cmd.Flags().Lookup("wait") == nil, "")
	// Further errors can wait until the first is mended.
	_ = flags.Parse(withTwoDashes(cmd.Root(), os.Args[1:]))
	if !*reports {
		return err
	}
	settings, _ := config.Load(flags, "")
	out, _ := newOutput(cmd, settings)
	return out.fail(app.Job{Settings: settings}, err)
}
