package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/sandbox"
	"mockryx/config"
	"mockryx/envelope"
	"mockryx/internal/web"
)

// sandboxOptions say how to start a practice gateway.
type sandboxOptions struct {
	listen, policyFile, upstream, accessLog string
	broken                                  []string
	keepAlive                               bool
}

func sandboxCommand() *cobra.Command {
	var options sandboxOptions
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run the practice gateway alone",
		Long: `Run a practice gateway that speaks TokenFuse's wire, with stand-ins for the services that react to it.
It protects nothing, and agreeing with it proves nothing about a real gateway.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Flags only: a practice target must not join the bus of a mockryx.yaml that happens to be here.
			settings, err := config.LoadFlags(cmd.Flags())
			if err != nil {
				return err
			}
			settings.Events, _ = cmd.Flags().GetString("events")
			log := logger(cmd)
			url, stop, err := startSandbox(cmd.Context(), options, settings, log)
			if err != nil {
				return err
			}
			defer stop()
			log.Info("the sandbox, a practice target, is listening", "url", url, "broken", options.broken)
			<-cmd.Context().Done()
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.listen, "listen", "127.0.0.1:4100", "`ADDR` to listen on")
	flags.StringVar(&options.policyFile, "policy", "", "read the guards from `FILE`, not from the built-in policy")
	flags.StringVar(&options.upstream, "upstream", "", "base `URL` of a provider (default: a built-in answer)")
	flags.StringVar(&options.accessLog, "access-log", "", "append a line for each call to `FILE`")
	flags.String("events", "", "append its events to this NDJSON `FILE`")
	bindBreak(cmd, &options.broken)
	config.Bind(flags, config.Bus)
	return cmd
}

func bindBreak(cmd *cobra.Command, broken *[]string) {
	cmd.Flags().StringSliceVar(broken, "break", nil, "switch off this `GUARD` (repeatable): "+strings.Join(sandbox.Guards(), ", "))
}

// startSandbox starts the practice gateway and its services, on the bus and the event log that settings name.
func startSandbox(ctx context.Context, o sandboxOptions, settings config.Settings, log *slog.Logger) (url string, stop func(), err error) {
	policy, err := sandbox.LoadPolicy(o.policyFile, o.broken)
	if err != nil {
		return "", nil, err
	}
	session, err := app.Open(ctx, settings)
	if err != nil {
		return "", nil, err
	}
	opened := closers{session.Close}
	defer opened.closeIf(&err)
	var nc *nats.Conn
	if session.Bus != nil {
		nc = session.Bus.NATS()
	}
	outlet := func(ctx context.Context, e envelope.Event) error { return session.Publish(ctx, e) }
	publish, stopServices, err := sandbox.StartServices(policy, outlet, nc, settings.EventSubject)
	if err != nil {
		return "", nil, err
	}
	opened.add(stopServices)
	options := sandbox.Options{Policy: policy, Upstream: o.upstream, KeepAlive: o.keepAlive, Publish: publish, Log: log}
	if o.accessLog != "" {
		file, err := os.OpenFile(o.accessLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return "", nil, fmt.Errorf("--access-log: %w", err)
		}
		options.AccessLog = slog.New(slog.NewJSONHandler(file, nil))
		opened.add(func() { _ = file.Close() })
	}
	server, err := web.Listen(o.listen, sandbox.New(options))
	if err != nil {
		return "", nil, err
	}
	opened.add(server.Close)
	return server.URL(), opened.close, nil
}
