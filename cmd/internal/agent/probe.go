package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/transport"
	"mockryx/config"
	"mockryx/internal/decode"
	"mockryx/internal/redact"
	"mockryx/internal/wait"
)

const (
	probeTimeout     = 5 * time.Second
	maxVersionAnswer = 1 << 20
	versionAnswers   = 10
)

var errOtherVersion = errors.New("the gateway reports")

func ask(ctx context.Context, s config.Settings, q transport.Question) (transport.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return transport.Ask(ctx, s, q)
}

// checkReady returns why the gateway does not seem to be up. It sends no key.
func checkReady(ctx context.Context, s config.Settings) error {
	if s.ReadyPath != "" {
		got, err := ask(ctx, s, transport.Question{Path: s.ReadyPath})
		if err == nil && got.Status/100 != 2 {
			err = fmt.Errorf("--ready-path gave %d", got.Status)
		}
		return err
	}
	base, err := transport.Base(s)
	if err != nil {
		return err
	}
	// Gateways differ, so any status will do but those with which a load balancer says that nothing is behind it yet.
	// Under a prefix that includes 404, unless the gateway shows itself on another path.
	for _, path := range []string{"/healthz", "/health/liveliness", "/v1/models"} {
		got, err := ask(ctx, s, transport.Question{Path: path})
		switch {
		case err != nil:
			return err
		case got.Status >= http.StatusBadGateway && got.Status <= http.StatusGatewayTimeout:
			return fmt.Errorf("%s gave %d", path, got.Status)
		case got.Status != http.StatusNotFound || base.Path == "":
			return nil
		}
	}
	return errors.New("/healthz gave 404; set --ready-path")
}

// checkVersion returns nil if the gateway says that it runs that version. It asks again and again, since old and new replicas may take turns.
func checkVersion(ctx context.Context, s config.Settings, version string) (err error) {
	for i := 0; i < versionAnswers && err == nil; i++ {
		err = askVersion(ctx, s, version)
	}
	return err
}

// confirmVersion rides out a call that fails, as the drills may have used up a rate limit, but not another version.
func confirmVersion(ctx context.Context, s config.Settings, version string) error {
	for try := 1; ; try++ {
		err := checkVersion(ctx, s, version)
		if err == nil || errors.Is(err, errOtherVersion) || try == 3 || !wait.For(ctx, time.Second) {
			return err
		}
	}
}

func askVersion(ctx context.Context, s config.Settings, version string) error {
	from := s.VersionFrom
	got, err := ask(ctx, s, transport.Question{Path: from.Path, WithKeys: true, Limit: maxVersionAnswer + 1})
	switch {
	case err != nil:
		return err
	case got.Status/100 != 2:
		return fmt.Errorf("the path of version_from gave %d", got.Status)
	case len(got.Body) > maxVersionAnswer:
		return errors.New("the answer for version_from is larger than the limit of 1 MiB")
	}
	var reported string
	switch body := decode.Text(got.Body); {
	case from.Header != "":
		reported = strings.Join(slices.Compact(got.Header.Values(from.Header)), ", ")
	case from.Body == ".":
		reported = string(body)
	case json.Valid(body):
		reported = text(gjson.ParseBytes(body), strings.TrimPrefix(from.Body, "."))
	}
	reported = strings.TrimSpace(reported)
	switch reported {
	case "":
		return fmt.Errorf("the answer for version_from has nothing at %q", from.Header+from.Body)
	case version:
		return nil
	}
	return fmt.Errorf("%w %q", errOtherVersion, showable(reported, s))
}

// showable keeps an answer that repeats our request from putting its keys into the report.
func showable(reported string, s config.Settings) string {
	secrets := slices.DeleteFunc(s.Secrets(), func(secret string) bool { return len(secret) <= 3 })
	masked := redact.Redactor{}.With(secrets...).Text(reported)
	if masked != reported || len(reported) > 128 || strings.ContainsAny(reported, "\n{<") {
		return "a text that is no version"
	}
	return reported
}
