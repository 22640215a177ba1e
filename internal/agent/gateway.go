package agent

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mockryx/config"
	"mockryx/internal/transport"
)

const probeTimeout = 5 * time.Second

// awaitGateway reports whether the gateway answered within --gateway-wait.
func awaitGateway(ctx context.Context, s config.Settings) bool {
	u, err := url.Parse(strings.TrimSpace(s.Gateway))
	way, wayErr := transport.New(s)
	if err != nil || wayErr != nil {
		return false
	}
	way.DisableKeepAlives = true
	ctx, cancel := context.WithTimeout(ctx, s.GatewayWait)
	defer cancel()
	for !answers(ctx, way, &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/healthz"}) {
		if !sleep(ctx, retryPause) {
			return false
		}
	}
	return true
}

// answers sends no key and follows no redirect. Any status will
// do but those with which a load balancer says that nothing is behind it yet.
func answers(ctx context.Context, way *http.Transport, u *url.URL) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"mockryx"}}}
	response, err := way.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadGateway || response.StatusCode > http.StatusGatewayTimeout
}
