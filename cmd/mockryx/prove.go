package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/prove"
	"mockryx/config"
)

// proveOptions are the flags of prove that are not settings.
type proveOptions struct {
	plan                          prove.Plan
	start, test, fixtures, expect string
	output                        config.Settings
	subs                          []string // OLD, NEW, OLD, NEW…
	selfTest                      bool
}

func proveCommand() *cobra.Command {
	var o proveOptions
	cmd := &cobra.Command{
		Use:   "prove [--file PATH] (--start COMMAND [PATH...] | --test COMMAND | --fixtures FILE)",
		Short: "Delete each guard in a copy, and show that a drill or a test notices",
		Long: `Delete each guard in a copy of the repository, and show that drills, a test or fixtures notice.
A guard is the block between the comment lines "FAIL-CLOSED label" and "END-FAIL-CLOSED".
It becomes nothing, or pass, :; or ; where a statement must stand. The language comes from the file's ending or its #! line.

--fixtures first gives the untouched guard its fixtures, and damaged copies of the hostile ones. That needs no --file and no markers.

Commands run through /bin/sh in the copy, and what they started is ended afterwards. {root} is the copy, and {port} a free loopback port.
Under --start and --test, Python compiles its imports on every start, since stale bytecode would hide an edit. For Go, set GOFLAGS=-trimpath, or each copy misses the build cache.
On Windows commands run through cmd, what a finished command left behind is not ended, and --selftest needs sh.

Exit codes: 0 PROVEN, 1 NOT PROVEN (a mutant survived, or a hostile input got through), 2 INDETERMINATE.`,
		Example: `  mockryx prove --file policy.yaml --start 'gateway --config policy.yaml --port {port}' scenarios
  mockryx prove --file guard.py --test 'python3 -m unittest' --expect AssertionError
  mockryx prove --fixtures fixtures.yaml
  mockryx prove --file gate.sh --fixtures fixtures.yaml --report proof.md`,
		Annotations:        gate,
		DisableFlagParsing: true, // see parseWithPairs
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := parseWithPairs(cmd); err != nil {
				return reportProofMisuse(cmd, err)
			}
			if helped, _ := cmd.Flags().GetBool("help"); helped {
				return cmd.Help()
			}
			return o.run(cmd, cmd.Flags().Args())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.plan.Repo, "repo", ".", "`DIR` to copy for each run")
	flags.StringArrayVar(&o.plan.Files, "file", nil, "`PATH`, in that folder, of a file that holds guards (repeatable)")
	flags.StringVar(&o.start, "start", "", "`COMMAND` that runs the gateway on {port}, in the foreground; the drills are the test")
	flags.StringVar(&o.test, "test", "", "`COMMAND` that exits 0 while the guards hold")
	flags.StringVar(&o.fixtures, "fixtures", "", "YAML `FILE` with a guard's command, what stops its caller, and allowed and hostile inputs")
	flags.StringVar(&o.expect, "expect", "", "count a failure of --test as a kill only if its output matches `REGEX`; without it, a common test runner's failed assertion")
	flags.StringArrayVar(&o.subs, "sub", nil, "one more mutant, as `OLD NEW`; OLD must match exactly once (repeatable)")
	flags.StringArrayVar(&o.plan.Ignore, "ignore", nil, "leave what fits `GLOB` out of the copies (repeatable)")
	flags.StringVar(&o.plan.Check, "check", "", "`COMMAND` that checks the syntax of a mutant, which is {file}")
	flags.DurationVar(&o.plan.Timeout, "mutant-timeout", prove.DefaultTimeout, "`DURATION` that one run may take")
	bindProofOutput(flags, &o.output)
	flags.BoolVar(&o.selfTest, "selftest", false, "check that prove itself works on this machine")
	config.Bind(flags, config.Target, config.Selection, config.Bus)
	config.BindFile(flags)
	return cmd
}

func (o *proveOptions) run(cmd *cobra.Command, paths []string) error {
	if o.selfTest {
		// It exits 0 too, which must not pass for the proof that the other flags ask for.
		if cmd.Flags().NFlag() > 1 || len(paths) > 0 {
			return errors.New("--selftest takes no other argument")
		}
		return prove.SelfTest(cmd.Context(), cmd.OutOrStdout())
	}
	out, err := newOutput(cmd, prove.Formats, o.output)
	if err := errors.Join(o.check(paths), err); err != nil {
		return out.failProof(err)
	}
	prove.Failure(errUnfinished).Save(holdingResults(out.files))
	proof, err := o.prove(cmd, paths)
	if err != nil {
		return out.failProof(err)
	}
	return out.finishProof(proof)
}

func (o *proveOptions) prove(cmd *cobra.Command, paths []string) (*prove.Proof, error) {
	settings, err := loadSettings(cmd)
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("gateway") && !strings.Contains(settings.Gateway, "{port}") {
		return nil, errors.New("prove drills only the gateway that it starts: leave --gateway out, or put {port} in it")
	}
	if o.start == "" {
		settings.ProviderListen = "" // no drill will ask it, and the test may want its port
		for _, flag := range []string{"only", "tag", "var", "watch-log"} {
			if cmd.Flags().Changed(flag) {
				return nil, fmt.Errorf("--%s has no effect: only --start runs drills", flag)
			}
		}
	}
	session, err := app.Open(cmd.Context(), settings)
	if err != nil {
		return nil, err
	}
	defer session.Close()

	plan := o.plan
	if plan.Trial, err = o.trial(session, settings, paths); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(o.subs, 2) {
		plan.Subs = append(plan.Subs, prove.Sub{Old: pair[0], New: pair[1]})
	}
	plan.Publisher, plan.Secrets = session, settings.Secrets()
	return runProof(cmd, plan), nil
}

func (o *proveOptions) check(paths []string) error {
	trials := slices.DeleteFunc([]string{o.start, o.test, o.fixtures}, func(flag string) bool { return flag == "" })
	switch {
	case len(o.plan.Files) == 0 && (o.fixtures == "" || len(o.subs) > 0 || o.plan.Check != ""):
		return errors.New("pass --file PATH, the file that holds the guards")
	case len(trials) != 1:
		return errors.New("pass either --start 'COMMAND {port}' to drill a gateway, or --test 'COMMAND', or --fixtures FILE")
	case o.test != "" && len(paths) > 0:
		return fmt.Errorf("--test runs no drills, so %q is not used; quote the whole command", paths[0])
	case o.fixtures != "" && len(paths) > 0:
		return fmt.Errorf("--fixtures takes one file and runs no drills, so %q is not used", paths[0])
	case o.test == "" && o.expect != "":
		return errors.New("--expect goes with --test; drills and fixtures say themselves what to expect")
	case o.plan.Timeout <= 0:
		return errors.New("--mutant-timeout must be more than zero")
	}
	return nil
}

func (o *proveOptions) trial(session *app.Session, settings config.Settings, paths []string) (_ prove.Trial, err error) {
	if o.start != "" {
		job := app.Job{Settings: settings}
		err := job.Load(paths)
		return prove.Gateway{Start: o.start, Session: session, Job: job}, err
	}
	if o.fixtures != "" {
		return &prove.Fixtures{Path: o.fixtures}, nil
	}
	command := prove.Command{Test: o.test}
	if o.expect != "" {
		if command.Expect, err = regexp.Compile("(?m)" + o.expect); err != nil {
			return nil, fmt.Errorf("--expect: %w", err)
		}
	}
	return command, nil
}
