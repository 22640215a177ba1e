package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// ErrSetup marks a call that failed because of how we were told to reach the server.
var ErrSetup = errors.New("cannot drill")

// A server is what the calls to one host have shown of it.
type server struct {
	url              *url.URL
	proxied          bool
	answered         atomic.Bool
	wantsCertificate atomic.Bool

	probe     sync.Once
	speaksTLS bool
}

type serverKey struct{}

func (c *Client) server(u *url.URL) *server {
	known, ok := c.servers.Load(u.Host)
	if !ok {
		known, _ = c.servers.LoadOrStore(u.Host, &server{url: u, proxied: c.pooled.Proxy != nil})
	}
	return known.(*server)
}

func (s *server) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, serverKey{}, s)
}

// clientCertificate gives our certificate to the gateway alone. It notes each request for one,
// because TLS 1.3 may report a missing certificate as no more than a reset.
func clientCertificate(certificates []tls.Certificate, gateway string) func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if s, ok := request.Context().Value(serverKey{}).(*server); ok {
			s.wantsCertificate.Store(true)
			if s.url.Host == gateway && len(certificates) > 0 {
				return &certificates[0], nil
			}
		}
		return new(tls.Certificate), nil
	}
}

var errTunnel = errors.New("the proxy refused to connect to it")

func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode/100 == 4 {
		return errTunnel
	}
	return nil
}

// These are how Go's server and nginx, among others, say the same in a 400.
var (
	saysUseHTTPS    = regexp.MustCompile(`^[^{]*(?:HTTP request.* HTTPS|plain HTTP to an SSL)`)
	saysCertificate = regexp.MustCompile(`^[^{]*No required SSL certificate`)
)

// diagnose returns an error if the answer shows that our side is set up wrongly for this server.
func (s *server) diagnose(ctx context.Context, got *Answer) error {
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](got.Err)
	netErr, isNet := errors.AsType[*net.OpError](got.Err)
	_, isPlain := errors.AsType[tls.RecordHeaderError](got.Err)
	dropped := got.Status == 0 && got.GaveUp() && !s.answered.Load()
	rejected := got.Status == http.StatusBadRequest
	var cause string
	switch {
	case isNet && netErr.Op == "proxyconnect":
		cause = "the proxy cannot be reached: " + netErr.Err.Error()
	case errors.Is(got.Err, errTunnel), s.proxied && got.Status == http.StatusProxyAuthRequired:
		cause = "the proxy refuses us; check --proxy and its password"
	case isUntrusted:
		cause = "we do not trust its certificate (" + untrusted.Err.Error() + "); pass --gateway-ca FILE"
	case isPlain:
		cause = "it does not speak TLS; use http://"
	case dropped && s.wantsCertificate.Load(), rejected && saysCertificate.Match(got.Body):
		cause = "it demands a client certificate that it trusts; pass --gateway-cert FILE and --gateway-key FILE"
	case s.url.Scheme == "http" && (rejected && saysUseHTTPS.Match(got.Body) || dropped && !s.proxied && s.probeTLS(ctx)):
		cause = "it speaks TLS; use https://"
	default:
		if got.Status != 0 && !s.answered.Load() {
			s.answered.Store(true)
		}
		return nil
	}
	return fmt.Errorf("%w %s://%s: %s", ErrSetup, s.url.Scheme, s.url.Host, cause)
}

// probeTLS tries one handshake, since many TLS servers hang up on plain HTTP without a word.
func (s *server) probeTLS(ctx context.Context) bool {
	s.probe.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		conn, err := new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(s.url.Hostname(), cmp.Or(s.url.Port(), "80")))
		if err == nil {
			_ = conn.Close()
		}
		_, showedCertificate := errors.AsType[*tls.CertificateVerificationError](err)
		s.speaksTLS = err == nil || showedCertificate
	})
	return s.speaksTLS
}
