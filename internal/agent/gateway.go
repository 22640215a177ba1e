package agent

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const probeTimeout = 5 * time.Second

// awaitGateway reports whether the gateway answered within the limit.
func awaitGateway(ctx context.Context, gateway string, limit time.Duration) bool {
	u, err := url.Parse(strings.TrimSpace(gateway))
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !answers(ctx, &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/healthz"}) {
		if !sleep(ctx, retryPause) {
			return false
		}
	}
	return true
}

// answers sends no key, uses no proxy and follows no redirect. Any status will
// do but those with which a load balancer says that nothing is behind it yet.
func answers(ctx context.Context, u *url.URL) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"mockryx"}}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request.WithContext(ctx))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadGateway || response.StatusCode > http.StatusGatewayTimeout
}
