package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/scan"
	"mockryx/cmd/internal/scan/policy"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

// A scanJob is one "mockryx scan".
type scanJob struct {
	app.Job
	dir, policy, start, accept, until string
	only, samples                     []string
	noProvider, evasions              bool
	startTimeout                      time.Duration
	lockText                          []byte // of the file that --write will replace
}

func scanCommand() *cobra.Command {
	var job scanJob
	cmd := &cobra.Command{
		Use:   "scan [URL]",
		Short: "Find a gateway's guards and their holes, with no drill to write",
		Long: `Find which guards a gateway has, and where they leak. Point its models' upstream at http://127.0.0.1:4199 first,
or give --policy and --start to run the gateway on a copy of its config that has no real address or key.
It exits 1 for an open hole or a promised guard that is off, and 2 for what it could not test.
--write leaves a lock, which names the guards that must hold and the holes that are known.`,
		Example: `  mockryx scan http://127.0.0.1:4000 --write drills
  mockryx scan --policy config.yaml --start 'litellm --config {policy} --port {port}'`,
		Annotations: gateWith("policy start write accept api-key-file report config"),
		RunE: func(cmd *cobra.Command, args []string) error {
			out, settings, err := prepare(cmd)
			var found *drill.Report
			if job.Settings = settings; err == nil {
				err = job.check(cmd, args)
			}
			if err == nil {
				out.begin(app.Job{Settings: settings})
				found, err = job.run(cmd, out)
			}
			if err != nil {
				return out.fail(app.Job{Settings: settings}, err)
			}
			if out.format != "human" {
				return out.print(found)
			}
			if err := report.Summary(out.stdout, found, inColor(out.stdout)); err != nil {
				return err
			}
			return exitWith(found.ExitCode)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&job.Scan.Models, "model", nil, "scan only the model of this `NAME` (repeatable; default: those of the lock, the policy and /v1/models)")
	flags.StringArrayVar(&job.samples, "sample", nil, "also try a made-up secret of your own, as `NAME=TEXT` (repeatable)")
	flags.BoolVar(&job.noProvider, "no-provider", false, "leave the gateway's upstream as it is, and see only refusals; what gets through reaches that upstream")
	flags.BoolVar(&job.evasions, "evasions", false, "try evasive spellings too")
	flags.StringArrayVar(&job.only, "only", nil, "repeat one `HOLE`, by its name or its id (repeatable)")
	flags.StringVar(&job.dir, "write", "", "write or renew the lock in `DIR`, with a mockryx.yaml for run and serve")
	flags.StringVar(&job.accept, "accept", "", "with --write, accept each open hole and untested part for this `REASON`")
	flags.StringVar(&job.until, "until", "", "the last `DATE` of what --accept accepts (default: in 90 days)")
	flags.StringVar(&job.policy, "policy", "", "drill the rules of this LiteLLM or Portkey config `FILE`")
	flags.StringVar(&job.start, "start", "", "start the gateway by this `COMMAND`, with {policy} for a safe copy of that file and {port} for its port")
	flags.DurationVar(&job.startTimeout, "start-timeout", 3*time.Minute, "`DURATION` that the gateway may take to listen")
	config.Bind(flags, config.Target, config.Output)
	config.BindFile(flags)
	flags.Lookup("require").Usage = "make it a hole if this `GUARD` is off, such as email or email_in_answer (repeatable)"
	flags.Lookup("timeout").DefValue = scanTimeout.String()
	cmd.SetFlagErrorFunc(reportMisuse)
	return cmd
}

// run searches, writes any lock, and saves and publishes the report.
func (job *scanJob) run(cmd *cobra.Command, out *output) (*drill.Report, error) {
	ctx, line := cmd.Context(), newProgress(cmd.ErrOrStderr(), "calls")
	defer line.clear()
	job.Progress = line.show
	job.Scan.Stage = func(text string) {
		line.clear()
		fmt.Fprintln(cmd.ErrOrStderr(), prose.Printable(text))
	}
	// A lock is for the user's own gateway, which outlives the one that we start.
	lasting, s := job.Settings, &job.Settings
	if job.start != "" && !cmd.Flags().Changed("provider-listen") {
		s.ProviderListen = "127.0.0.1:0"
	}
	session, err := app.Open(ctx, *s)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	session.Command = repeatable(cmd)
	job.Scan.Pin = view.Command(append(slices.Clone(session.Command), "--write", "drills"))
	found, err := job.search(cmd, session)
	if err != nil {
		return nil, err
	}
	if r := job.Scan.Renewal; r != nil && r.Lock != nil && ctx.Err() == nil && found.Errors == nil {
		if err := scan.Write(job.dir, job.lockText, r.Lock, lasting); err != nil {
			found.AddError(fmt.Errorf("write the lock: %w", err))
		} else {
			job.Scan.Stage("wrote " + scan.LockPath(job.dir))
			found.Locate(scan.LockPath(job.dir))
		}
	}
	acceptable := func(h drill.Hole) bool { return h.Open() && !h.Off() }
	if job.dir == "" && job.only == nil && job.Drills[0].Lock.Guards == nil && slices.ContainsFunc(found.Holes, acceptable) {
		job.Scan.Stage("to accept the holes that you cannot close yet, and fail only on new ones, add: --write drills --accept REASON")
	}
	out.saveAndPublish(ctx, session, found)
	return found, nil
}

// search reads any policy, starts the gateway if it is ours to start, and searches it.
func (job *scanJob) search(cmd *cobra.Command, session *app.Session) (_ *drill.Report, err error) {
	ctx, s := cmd.Context(), &job.Settings
	if job.policy == "" {
		return session.Run(ctx, job.Job)
	}
	p, err := policy.Read(job.policy, policy.Options{Provider: session.ProviderURL, Start: job.start != ""})
	if err != nil {
		return nil, err
	}
	var gateway *scan.Started
	if job.Scan.Policy = p; job.start != "" {
		job.Scan.Stage("starting the gateway on a copy of the policy")
		if gateway, err = scan.Start(ctx, job.start, job.startTimeout, p); err != nil {
			return nil, err
		}
		defer gateway.Stop()
		*s, job.Scan.Skipped = gateway.Settings(*s), gateway.Skipped
	}
	if p.Copy != nil && p.Copy.Header != "" {
		name, _, _ := strings.Cut(p.Copy.Header, " ")
		own := func(line string) bool { return strings.HasPrefix(strings.ToLower(line), name) }
		s.Headers = append(slices.DeleteFunc(slices.Clone(s.Headers), own), p.Copy.Header)
	}
	found, err := session.Run(ctx, job.Job)
	if err != nil || gateway == nil {
		return found, err
	}
	if err := gateway.Ended(); err != nil && ctx.Err() == nil {
		found.AddError(err)
	}
	found.GatewayGone, found.Warnings = true, append(found.Warnings, gateway.Warnings()...)
	return found, nil
}
