package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/scan"
	"mockryx/cmd/internal/scan/policy"
	"mockryx/config"
	"mockryx/drill/report"
)

// A scanJob is one "mockryx scan".
type scanJob struct {
	scan.Scanner
	dir, policy, start string
	startTimeout       time.Duration
}

func scanCommand() *cobra.Command {
	var job scanJob
	cmd := &cobra.Command{
		Use:   "scan [URL]",
		Short: "Find a gateway's guards and their holes, with no drill to write",
		Long: `Find which guards a gateway has, and where they leak. Point one model's upstream at http://127.0.0.1:4199 first,
or give --policy and --start to run the gateway on a copy of its config that reaches nothing outside.
It exits 1 for a hole in a guard that is on, for a guard that is declared or required and is absent, and for no guard at all.`,
		Example: `  mockryx scan http://127.0.0.1:4000 --write drills
  mockryx scan --policy config.yaml --start 'litellm --config {policy} --port {port}'`,
		Annotations: gate,
		RunE: func(cmd *cobra.Command, args []string) error {
			out, settings, err := prepare(cmd)
			var found *scan.Scan
			job.Settings = settings
			if err == nil {
				err = job.check(cmd, args)
			}
			if err == nil {
				out.begin(app.Job{Settings: settings})
				found, err = job.run(cmd)
			}
			if err != nil {
				return out.fail(app.Job{Settings: settings}, err)
			}
			out.save(found.Report)
			if out.format != "human" {
				return out.print(found.Report)
			}
			if err := report.Summary(out.stdout, found.Report, inColor(out.stdout)); err != nil {
				return err
			}
			if code := found.Report.ExitCode; code != 0 {
				return exitCode(code)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&job.Models, "model", nil, "scan the model of this `NAME` (repeatable; default: up to 20 of the policy or of /v1/models)")
	flags.BoolVar(&job.NoProvider, "no-provider", false, "leave the gateway's upstream as it is, and see only refusals; what gets through reaches that upstream")
	flags.BoolVar(&job.Evasions, "evasions", false, "try evasive spellings too")
	flags.StringArrayVar(&job.Only, "only", nil, "look for holes only with the drills whose name fits `GLOB` (repeatable)")
	flags.StringVar(&job.dir, "write", "", "leave the drills and a mockryx.yaml in `DIR`, for run and serve")
	flags.StringVar(&job.policy, "policy", "", "drill the rules of this LiteLLM or Portkey config `FILE`")
	flags.StringVar(&job.start, "start", "", "start the gateway by this `COMMAND`, with {policy} for a safe copy of that file and {port} for its port")
	flags.DurationVar(&job.startTimeout, "start-timeout", 3*time.Minute, "`DURATION` that the gateway may take to listen")
	config.Bind(flags, config.Target, config.Output)
	config.BindFile(flags)
	flags.Lookup("timeout").DefValue = scanTimeout.String()
	cmd.SetFlagErrorFunc(reportMisuse)
	return cmd
}

const (
	scanProvider = "127.0.0.1:4199"
	scanTimeout  = time.Minute // a scan keeps a gateway of one thread busy, and its own load must not be a finding
)

// check refuses flags that do not go together, and completes the settings.
func (job *scanJob) check(cmd *cobra.Command, args []string) error {
	s := &job.Settings
	if len(args) == 1 {
		s.Gateway = args[0]
	}
	s.Bus, s.Events = "", "" // a scan publishes nothing
	if !cmd.Flags().Changed("timeout") {
		s.Timeout = max(s.Timeout, scanTimeout)
	}
	switch {
	case job.start != "" && job.policy == "":
		return errors.New("--start needs --policy FILE")
	case job.start != "" && (len(args) > 0 || cmd.Flags().Changed("gateway")):
		return errors.New("--start does not go with a URL: it starts a gateway of its own")
	case job.start == "" && (len(args) > 1 || s.Gateway == ""):
		return errors.New("scan takes the URL of one gateway, or --policy FILE --start COMMAND")
	case job.Only != nil && job.dir != "":
		return errors.New("--only does not go with --write: a suite is for the whole gateway")
	case job.NoProvider && (cmd.Flags().Changed("provider-listen") || job.policy != ""):
		return errors.New("--no-provider goes with neither --provider-listen nor --policy")
	case job.NoProvider:
		s.ProviderListen = ""
	case job.start == "":
		s.ProviderListen = cmp.Or(s.ProviderListen, scanProvider)
	}
	if job.dir != "" {
		return scan.CheckEmpty(job.dir)
	}
	return nil
}

func (job *scanJob) run(cmd *cobra.Command) (found *scan.Scan, err error) {
	line := newProgress(cmd.ErrOrStderr())
	defer line.clear()
	job.Progress = line.show
	job.Stage = func(text string) {
		line.clear()
		fmt.Fprintln(cmd.ErrOrStderr(), text)
	}
	// A written suite is for the user's own gateway, which outlives the one that we start.
	lasting, s := job.Settings, &job.Settings
	if job.start != "" {
		lasting.ProviderListen = cmp.Or(s.ProviderListen, scanProvider)
	}
	if job.start != "" && !cmd.Flags().Changed("provider-listen") {
		s.ProviderListen = "127.0.0.1:0"
	}
	if job.Session, err = app.Open(cmd.Context(), *s); err != nil {
		return nil, err
	}
	defer job.Session.Close()
	job.Session.Command = repeatable(cmd)
	if job.policy != "" {
		if job.Policy, err = policy.Read(job.policy, policy.Options{Provider: job.Session.ProviderURL, Start: job.start != ""}); err != nil {
			return nil, err
		}
	}
	if job.start != "" {
		found, err = job.RunStarted(cmd.Context(), job.start, job.startTimeout)
	} else {
		found, err = job.Run(cmd.Context())
	}
	if err != nil {
		return nil, err
	}
	written := job.dir
	if written != "" {
		if err := found.Write(written, lasting); err != nil {
			found.Report.AddError(fmt.Errorf("write the suite: %w", err))
			written = ""
		}
	}
	found.Locate(written, job.policy)
	return found, nil
}
