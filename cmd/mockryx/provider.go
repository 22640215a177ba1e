package main

import (
	"context"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/provider"
	"mockryx/config"
	"mockryx/internal/web"
)

func providerCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "provider",
		Short: "Run the fake model provider alone",
		Long: `Run the fake model provider, for a gateway to use as its upstream.
Runs on the same --bus give it their scripts, and ask it what it received.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			url, stop, err := startProvider(cmd.Context(), listen, settings)
			if err != nil {
				return err
			}
			defer stop()
			log := logger(cmd)
			if settings.Bus == "" {
				log.Warn("without --bus, no run can script this provider or read its record")
			}
			log.Info("the fake provider is listening", "url", url)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4199", "`ADDR` to listen on")
	config.Bind(cmd.Flags(), config.Bus)
	config.BindFile(cmd.Flags())
	return cmd
}

// startProvider starts the fake provider, and answers runs on the bus if settings name one.
func startProvider(ctx context.Context, listen string, settings config.Settings) (url string, stop func(), err error) {
	fake := provider.New()
	opened := closers{fake.Close}
	defer opened.closeIf(&err)
	// Listening comes first, so that no run is told of a provider that the gateway cannot reach.
	server, err := web.Listen(listen, fake)
	if err != nil {
		return "", nil, err
	}
	opened.add(server.Close)
	if settings.Bus == "" {
		return server.URL(), opened.close, nil
	}
	conn, err := app.Connect(ctx, settings)
	if err != nil {
		return "", nil, err
	}
	opened.add(conn.Close)
	stopAnswering, err := provider.Serve(conn.NATS(), settings.ProviderSubject, fake)
	if err != nil {
		return "", nil, err
	}
	opened.add(stopAnswering)
	return server.URL(), opened.close, nil
}
