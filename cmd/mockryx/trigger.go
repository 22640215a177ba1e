package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/agent"
	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/web"
)

const defaultWaitTimeout = 10 * time.Minute

type triggerOptions struct {
	service, environment, version string
	namespace, url                string
	wait                          bool
	waitTimeout                   time.Duration
}

func triggerCommand() *cobra.Command {
	var o triggerOptions
	cmd := &cobra.Command{
		Use:   "trigger",
		Short: "Announce a deploy to the agent",
		Long: `Announce a deploy to the agent, and print the id of the run that will answer it.
With --wait, print that run's report and exit as it did: 0, 1 or 2. No answer in time is 2.
With --url it asks the agent over HTTP. With neither that nor --bus it uses the agent's embedded bus, nats://127.0.0.1:4222.`,
		Example:     "  mockryx trigger --service gateway --environment staging --version 1.4.2 --wait",
		Annotations: gate,
		RunE: func(cmd *cobra.Command, _ []string) error {
			deploy := agent.NewDeploy(o.service, o.environment, o.version)
			deploy.Namespace = strings.TrimSpace(o.namespace)
			job := app.Job{RunID: agent.RunID(deploy), Trigger: deploy}
			if o.wait {
				return o.printReport(cmd, job)
			}
			return o.printRunID(cmd, job)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.service, "service", "", "`NAME` of the service that was deployed")
	flags.StringVar(&o.namespace, "namespace", "", "`NAME` of its namespace, if another service has the same name")
	flags.StringVar(&o.environment, "environment", "", "`NAME` of the environment that it went to")
	flags.StringVar(&o.version, "version", "", "the `VERSION` that was deployed")
	flags.StringVar(&o.url, "url", "", "`URL` of the agent's --http listener, to use in place of the bus")
	flags.BoolVar(&o.wait, "wait", false, "wait for the report, and exit as its run did")
	flags.DurationVar(&o.waitTimeout, "wait-timeout", defaultWaitTimeout, "`DURATION` to wait for it")
	config.Bind(flags, config.Output, config.Bus, config.Deploys)
	config.BindFile(flags)
	cmd.SetFlagErrorFunc(reportMisuse)
	return cmd
}

func (o triggerOptions) printRunID(cmd *cobra.Command, job app.Job) (err error) {
	if job.Settings, err = loadSettings(cmd); err != nil {
		return err
	}
	if _, err := o.send(cmd, &job); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), job.RunID)
	return err
}

func (o triggerOptions) printReport(cmd *cobra.Command, job app.Job) error {
	out, settings, err := prepare(cmd)
	if job.Settings = settings; err != nil {
		return out.fail(job, err)
	}
	out.begin(job)
	result, err := o.send(cmd, &job)
	if err != nil {
		return out.fail(job, err)
	}
	return out.finish(result)
}

func (o triggerOptions) check(cmd *cobra.Command) error {
	if cmd.Flags().NArg() > 0 {
		return errors.New("trigger takes only flags; quote a value that holds a space")
	}
	if o.service == "" || o.environment == "" || o.version == "" {
		return errors.New("a deploy needs --service, --environment and --version")
	}
	// An unset shell variable must not send the deploy to whatever bus is at hand.
	if cmd.Flags().Changed("url") && (o.url == "" || cmd.Flags().Changed("bus")) {
		return errors.New("--url needs an address, and goes in place of --bus")
	}
	if o.waitTimeout <= 0 {
		return errors.New("--wait-timeout must be above zero")
	}
	// Exit 0 would be taken for a verdict.
	if !cmd.Flags().Changed("wait") && os.Getenv("MOCKRYX_WAIT") != "" {
		return errors.New("MOCKRYX_WAIT is no setting; pass --wait")
	}
	for _, name := range []string{"wait-timeout", "format", "save", "report"} {
		if !o.wait && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s needs --wait", name)
		}
	}
	return nil
}

// send announces the job's deploy, and returns its report if that is waited for.
func (o triggerOptions) send(cmd *cobra.Command, job *app.Job) (*drill.Report, error) {
	if err := o.check(cmd); err != nil {
		return nil, err
	}
	if o.url == "" {
		return o.sendOnBus(cmd, job.Settings, job.Trigger)
	}
	remote, err := agent.NewRemote(o.url, job.Settings.GateToken)
	if err != nil {
		return nil, err
	}
	runID, err := remote.Announce(cmd.Context(), job.Trigger)
	if err != nil {
		return nil, err
	}
	// The agent has given the deploy its identity.
	job.RunID, job.Trigger.ID = runID, ""
	if !o.wait {
		return nil, nil
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "announced the deploy; waiting for run", runID)
	return remote.Await(cmd.Context(), runID, o.waitTimeout)
}

func (o triggerOptions) sendOnBus(cmd *cobra.Command, settings config.Settings, deploy drill.Trigger) (*drill.Report, error) {
	embedded, err := web.Address(settings.BusListen)
	if err != nil {
		return nil, fmt.Errorf("bus_listen: %w", err)
	}
	settings.Bus = cmp.Or(settings.Bus, "nats://"+embedded)
	conn, err := app.Connect(cmd.Context(), settings)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := agent.Announce(cmd.Context(), conn, settings, deploy); err != nil {
		return nil, err
	}
	if reason := agent.Unattended(cmd.Context(), conn, settings, deploy); reason != "" {
		printError(cmd.ErrOrStderr(), errors.New("warning: "+reason))
	}
	if !o.wait {
		return nil, nil
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "announced the deploy; waiting for run", agent.RunID(deploy))
	return agent.Await(cmd.Context(), conn, settings, deploy, o.waitTimeout)
}
