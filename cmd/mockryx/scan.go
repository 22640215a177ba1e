package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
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
	"mockryx/drill/scenario"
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
	s.Bus = "" // a scan has no flags for one, and runs its own provider
	job.Scan.Require, s.Require, s.LeftOut = s.Require, nil, nil
	if !cmd.Flags().Changed("timeout") {
		s.Timeout = max(s.Timeout, scanTimeout)
	}
	if err := cmp.Or(job.readSamples(), job.readRenewal(cmd), job.readLock()); err != nil {
		return err
	}
	switch blind := job.Drills[0].Lock.NoProvider; {
	case job.start != "" && job.policy == "":
		return errors.New("--start needs --policy FILE")
	case job.start != "" && (len(args) > 0 || cmd.Flags().Changed("gateway")):
		return errors.New("--start does not go with a URL: it starts a gateway of its own")
	case job.start == "" && (len(args) > 1 || s.Gateway == ""):
		return errors.New("scan takes the URL of one gateway, or --policy FILE --start COMMAND")
	case job.only != nil && job.dir != "":
		return errors.New("--only does not go with --write: a lock is for the whole gateway")
	case blind && (cmd.Flags().Changed("provider-listen") || job.policy != ""):
		return errors.New("--no-provider, or a lock's no_provider, goes with neither --provider-listen nor --policy")
	case blind:
		s.ProviderListen = ""
	default:
		s.ProviderListen = cmp.Or(s.ProviderListen, scanProvider)
	}
	return nil
}

var sampleName = regexp.MustCompile(`^[\pL\pN_-]+$`)

func (job *scanJob) readSamples() error {
	const shortest, longest = 4, 10 << 10
	for _, sample := range job.samples {
		name, text, _ := strings.Cut(sample, "=")
		taken := func(g scenario.Guard) bool { return g.Name == name }
		switch {
		case !sampleName.MatchString(name) || len(strings.TrimSpace(text)) < shortest || len(text) > longest:
			return errors.New("--sample takes NAME=TEXT: a name of letters, digits, _ and -, and a text of 4 bytes to 10 KiB")
		case slices.ContainsFunc(slices.Concat(scenario.CommonGuards(), job.Scan.Samples), taken), strings.Contains(name, "_in_"):
			return fmt.Errorf("--sample %s: that name is taken, or has _in_, which says where a guard acts", name)
		}
		job.Scan.Samples = append(job.Scan.Samples, scenario.Guard{Name: name, Hit: text})
	}
	return nil
}

func (job *scanJob) readRenewal(cmd *cobra.Command) (err error) {
	today := time.Now().UTC().Truncate(24 * time.Hour)
	renewal := &scan.Renewal{Reason: strings.TrimSpace(job.accept), Until: today.AddDate(0, 0, 90), Logs: len(job.Settings.WatchLogs) > 0}
	if job.until != "" {
		renewal.Until, err = time.Parse(time.DateOnly, job.until)
	}
	switch accepts := cmd.Flags().Changed("accept"); {
	case accepts && (job.dir == "" || renewal.Reason == ""):
		return errors.New("--accept needs a reason, and --write DIR for the lock that keeps it")
	case job.until != "" && !accepts:
		return errors.New("--until needs --accept REASON")
	case err != nil || renewal.Until.Before(today):
		return fmt.Errorf("--until must be a day that has not passed, such as %s", today.AddDate(0, 0, 90).Format(time.DateOnly))
	case job.dir != "":
		job.Scan.Renewal = renewal
	}
	return nil
}

// readLock takes the lock that --write renews, or else the one among the config's scenarios.
func (job *scanJob) readLock() error {
	s := &job.Settings
	paths := s.Scenarios
	if _, err := os.Lstat(scan.LockPath(job.dir)); err == nil && (job.dir != "" || paths == nil) {
		paths = []string{scan.LockPath(job.dir)}
		job.lockText, _ = os.ReadFile(paths[0]) // loading it says what is wrong
	}
	d, err := scan.FindLock(paths, s.Vars)
	if err != nil {
		return err
	}
	if d == nil {
		d = &scenario.Drill{Name: "scan", Family: "scan", Lock: new(scenario.Lock), At: scenario.Position{File: job.policy}}
	}
	d.Lock.Evasions, d.Lock.NoProvider = d.Lock.Evasions || job.evasions, d.Lock.NoProvider || job.noProvider
	job.Drills, s.Only = []scenario.Drill{*d}, nil
	for _, hole := range job.only {
		s.Only = append(s.Only, d.Name+":"+strings.TrimPrefix(hole, d.Name+":"))
	}
	return nil
}

// run searches, writes any lock, and saves and publishes the report.
func (job *scanJob) run(cmd *cobra.Command, out *output) (*drill.Report, error) {
	ctx, line := cmd.Context(), newProgress(cmd.ErrOrStderr(), "calls")
	defer line.clear()
	job.Progress = line.show
	job.Scan.Stage = func(text string) {
		line.clear()
		fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(text))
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
